"""The wire formats of chat services. Each makes a request's body from a prompt, and reads what the model said."""

from collections.abc import Mapping
from typing import Any, Protocol

from msgspec import Struct

from judgevet.answers import Usage
from judgevet.errors import JevMaxTokensExceededError, JevServiceError
from judgevet.remote.chat.prompts import SYSTEM, Prompt
from judgevet.remote.chat.shares import Said
from judgevet.remote.images import as_base64, data_url

CANDIDATES = 20
STATED_TOKENS = 8192  # for a service that needs a cap, with room to think

Body = dict[str, Any]


class ServedByOllama(Exception):
    """On its compatible route, Ollama cuts a long prompt and drops images without saying so."""


class Format(Protocol):
    @property
    def path(self) -> str: ...

    def body(self, model: str, prompt: Prompt) -> Body: ...

    def said(self, reply: Body) -> Said:
        """A reply of another shape raises whatever Python does for that."""


class Completions(Struct, frozen=True):
    """OpenAI's chat completions. A service adds `for_logprobs` or `for_stated` to each request in that mode."""

    for_logprobs: Mapping[str, Any]
    for_stated: Mapping[str, Any]
    path: str = "/v1/chat/completions"

    def body(self, model: str, prompt: Prompt) -> Body:
        content: Any = prompt.state + prompt.question
        if prompt.images:
            images = [{"type": "image_url", "image_url": {"url": data_url(image)}} for image in prompt.images]
            content = [_text(prompt.state), *images, _text(prompt.question)]
        body = {"model": model, "messages": _messages(content)}
        if prompt.schema is None:
            return {**body, "logprobs": True, "top_logprobs": CANDIDATES, **self.for_logprobs}
        schema = {"name": "probabilities", "strict": True, "schema": prompt.schema}
        return {**body, "response_format": {"type": "json_schema", "json_schema": schema}, **self.for_stated}

    def said(self, reply: Body) -> Said:
        if reply.get("system_fingerprint") == "fp_ollama":
            raise ServedByOllama
        choice, usage = reply["choices"][0], reply.get("usage") or {}
        if choice.get("finish_reason") == "error" or choice.get("error"):
            raise JevServiceError("the service failed while the model was answering")
        message = choice["message"]
        thinking_tokens = (usage.get("completion_tokens_details") or {}).get("reasoning_tokens")
        return Said(
            model=reply["model"],
            usage=Usage(usage.get("prompt_tokens"), usage.get("completion_tokens")),
            text=_joined(message.get("content")),
            candidates=_candidates((choice.get("logprobs") or {}).get("content")),
            refused=bool(message.get("refusal")) or choice.get("finish_reason") == "content_filter",
            thought=bool(thinking_tokens or message.get("reasoning_content") or message.get("reasoning")),
        )


class OllamaChat:
    """Only this route of Ollama's can be told not to cut a prompt."""

    path = "/api/chat"

    def body(self, model: str, prompt: Prompt) -> Body:
        messages = _messages(prompt.state + prompt.question)
        if prompt.images:
            messages[-1]["images"] = [as_base64(image) for image in prompt.images]
        body = {"model": model, "messages": messages, "stream": False, "truncate": False, "shift": False}
        if prompt.schema is None:
            options = {"num_predict": 1, "temperature": 1}
            return {**body, "think": False, "logprobs": True, "top_logprobs": CANDIDATES, "options": options}
        return {**body, "format": prompt.schema, "options": {"num_predict": STATED_TOKENS, "temperature": 0}}

    def said(self, reply: Body) -> Said:
        return Said(
            model=reply["model"],
            usage=Usage(reply.get("prompt_eval_count"), reply.get("eval_count")),
            text=_joined(reply["message"].get("content")),
            candidates=_candidates(reply.get("logprobs")),
            thought=bool(reply["message"].get("thinking")),
        )


class Messages:
    """Anthropic's own route. Its OpenAI-compatible one ignores a schema."""

    path = "/v1/messages"

    def body(self, model: str, prompt: Prompt) -> Body:
        images = [
            {"type": "image", "source": {"type": "base64", "media_type": image.media_type, "data": as_base64(image)}}
            for image in prompt.images
        ]
        return {
            "model": model,
            "max_tokens": STATED_TOKENS,
            "system": SYSTEM,
            "messages": [{"role": "user", "content": [_text(prompt.state), *images, _text(prompt.question)]}],
            "thinking": {"type": "disabled"},
            "output_config": {"format": {"type": "json_schema", "schema": prompt.schema}},
        }

    def said(self, reply: Body) -> Said:
        usage, stop = reply["usage"], reply.get("stop_reason")
        if stop == "model_context_window_exceeded":
            raise JevMaxTokensExceededError("the request leaves the model no room to answer; split the state")
        cached = sum(usage.get(f"cache_{kind}_input_tokens") or 0 for kind in ("creation", "read"))
        return Said(
            model=reply["model"],
            usage=Usage(usage["input_tokens"] + cached, usage["output_tokens"]),
            text=_joined(reply["content"]) if stop == "end_turn" else "",
            refused=stop == "refusal",
        )


def _messages(content: Any) -> list[dict[str, Any]]:
    return [{"role": "system", "content": SYSTEM}, {"role": "user", "content": content}]


def _text(text: str) -> dict[str, str]:
    return {"type": "text", "text": text}


def _joined(content: Any) -> str:
    if isinstance(content, str):
        return content
    return "".join(part["text"] for part in content or () if part["type"] == "text")


def _candidates(positions: Any) -> list[tuple[str, float]]:
    """JSON has no way to write the logarithm of 0, so it may come as null."""
    listed = (positions[0].get("top_logprobs") or []) if positions else []
    return [("".join(each["token"]), float(each["logprob"])) for each in listed if each["logprob"] is not None]
