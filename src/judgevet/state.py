"""The state: the content that questions are asked about."""

from collections.abc import Mapping
from contextlib import suppress
from typing import Any, Literal

import msgspec

from judgevet.documents import check_json, encode, load_json
from judgevet.errors import ErrorKind, InputError

State = str | dict[str, Any] | list[Any]
StateFormat = Literal["text", "json"]

_raw_members = msgspec.json.Decoder(dict[str, msgspec.Raw]).decode


def parse_state(text: str, form: StateFormat | None = None) -> State:
    """A JSON object or array becomes JSON, and anything else stays text, unless `form` decides."""
    if form == "text" or (form is None and not text.lstrip().startswith(("{", "["))):
        return text
    try:
        state = load_json(text)
        if not isinstance(state, dict | list):
            return text  # valid JSON, but a service takes only an object or an array as such
        check_state(state)
    except InputError as error:
        # Any JSON reader would drop one value of a repeated key. As text, the model sees both.
        if error.kind == ErrorKind.REPEATED_KEY or (
            form is None and error.kind not in (ErrorKind.TOO_DEEP, ErrorKind.TOO_LONG)
        ):
            return text
        raise
    return state


def load_with_state(text: str) -> Any:
    """JSON in which a structured "state" is read from its own text, so that a repeated key loses nothing."""
    document = load_json(text)
    if type(document) is dict and isinstance(document.get("state"), dict | list):
        with suppress(msgspec.DecodeError, RecursionError, ValueError):  # the state's own check names the fault
            document["state"] = parse_state(bytes(_raw_members(text.removeprefix("\ufeff"))["state"]).decode(), "json")
    return document


def check_state(state: object) -> None:
    if not isinstance(state, str | Mapping | list):
        raise InputError("the state must be text, a JSON object or a JSON array")
    check_json(state, "state")


def require_content[Content: State](state: Content) -> Content:
    """Refuse blank text: a verdict on it would hide that the real content never arrived."""
    check_state(state)
    if isinstance(state, str) and (not state or state.isspace()):
        raise InputError("the state is empty; there is nothing to judge")
    return state


def state_text(state: State) -> str:
    return state if isinstance(state, str) else encode(state).decode()


def estimate_tokens(content: object) -> int:
    """A rough count for budgets, at four bytes of JSON a token."""
    return len(encode(content)) // 4 + 1
