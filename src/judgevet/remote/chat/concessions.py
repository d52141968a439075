"""What to send instead when a service refuses a parameter. Models differ in what they take, even within one service."""

from typing import Any

from judgevet.errors import ErrorKind, JevError, JevRequestError
from judgevet.remote.chat.formats import CANDIDATES, Body
from judgevet.remote.chat.shares import NO_LOGPROBS

# No answer is trusted because of one of these: thinking, and a reply of the wrong shape, are noticed anyway.
_OPTIONAL = ("temperature", "chat_template_kwargs", "reasoning_effort", "reasoning", "thinking", "think")
_SCHEMAS = ("response_format", "output_config")
_FEWEST_CANDIDATES = 5
_FEWEST_TOKENS = 16
_OLLAMA_CONTEXT = 32_768


def concession(body: Body, error: JevError) -> dict[str, Any]:
    """Parameters to change, where None leaves one out. It raises if there is nothing more to give up."""
    if error.kind == ErrorKind.TOO_LONG and "options" in body and "num_ctx" not in body["options"]:
        return {"options": {**body["options"], "num_ctx": _OLLAMA_CONTEXT}}
    if error.kind not in (ErrorKind.REQUEST, ErrorKind.AUTH, ErrorKind.ENDPOINT):  # OpenAI refuses logprobs with a 403
        raise error
    named = error.parameters
    if "the requested parameters" in str(error):  # OpenRouter does not say which
        named = frozenset(body) & {*_OPTIONAL, *_SCHEMAS, "logprobs"}
    for name in (*_OPTIONAL, *_SCHEMAS):
        if name in named:
            return {name: None}
    if "top_logprobs" in named and body["top_logprobs"] == CANDIDATES:
        return {"top_logprobs": _FEWEST_CANDIDATES}
    if named & {"logprobs", "top_logprobs"}:
        raise JevRequestError(NO_LOGPROBS, error.status_code, kind=ErrorKind.CAPABILITY) from error
    if "max_tokens" in named and "logprobs" in body:
        renamed = {"max_tokens": None, "max_completion_tokens": _FEWEST_TOKENS}
        return {"max_tokens": _FEWEST_TOKENS} if body["max_tokens"] < _FEWEST_TOKENS else renamed
    raise error
