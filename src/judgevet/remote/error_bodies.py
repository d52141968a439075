"""Reading the body of an error, in any service's shape."""

import json
import re
from collections.abc import Iterator
from typing import Any

from msgspec import Struct

from judgevet.state import State, state_text

_READ_BYTES = 1_000_000
_EXPLAINING_FIELDS = ("detail", "error", "message", "msg", "error_type", "code")
_CODE_FIELDS = ("error_type", "type", "code", "limit_source", "reason", "param")
# OpenRouter marks a moderation flag or a guardrail by having one of these.
_MARKER_FIELDS = ("flagged_input", "reasons", "patterns")


class ErrorBody(Struct, frozen=True):
    """`explanation` is for people, and may echo the state. `codes` are the names by which programs know the error."""

    explanation: str = ""
    codes: frozenset[str] = frozenset()
    is_page: bool = False
    status: int | None = None


def read_error(body: bytes, state: State) -> ErrorBody:
    try:
        document = json.loads(body[:_READ_BYTES])
        sentences = list(dict.fromkeys(_sentences(document)))
        codes = set(_codes(document))
    except ValueError, RecursionError:
        return ErrorBody(is_page=body.lstrip().startswith(b"<"))
    explanation = "; ".join(sentences)
    # A gateway may quote the service's whole body in its message. But so may an echo quote the state.
    mentioned = {*sentences, *re.findall(r'"(\w+)"', explanation[:10_000])}
    if mentioned:
        sent = state_text(state)
        codes.update(word for word in mentioned if word not in sent)
    return ErrorBody(explanation, frozenset(codes), status=_status(document))


def _sentences(detail: Any) -> Iterator[str]:
    """Other fields are left alone: `input` echoes the state."""
    if isinstance(detail, str):
        yield detail
    elif isinstance(detail, list):
        for entry in detail[:5]:
            yield from _sentences(entry)
    elif isinstance(detail, dict):
        if isinstance(detail.get("loc"), list):
            yield f"{'.'.join(map(str, detail['loc']))}: {detail.get('msg')}"
        else:
            for field in _EXPLAINING_FIELDS:
                yield from _sentences(detail.get(field))


def _codes(detail: Any) -> Iterator[str]:
    if isinstance(detail, dict):
        yield from (detail[field] for field in _CODE_FIELDS if isinstance(detail.get(field), str))
        yield from (field for field in _MARKER_FIELDS if field in detail)
        for field in ("detail", "error", "metadata"):
            yield from _codes(detail.get(field))


def _status(document: Any) -> int | None:
    match document:
        case {"error": {"code": int(status)}} if 400 <= status < 600:
            return status
    return None
