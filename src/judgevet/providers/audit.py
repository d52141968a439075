"""A record of each judgment that holds no content: no state, no wording, no images and no error text."""

import os
from datetime import UTC, datetime
from typing import Any, Literal, Protocol

from msgspec import Struct, to_builtins
from msgspec.structs import replace

from judgevet.answers import Answer, ScoreAnswer, Usage
from judgevet.documents import encode
from judgevet.errors import JevError, JudgevetError
from judgevet.files import PathLike
from judgevet.outputs import FileKind, append_line, require_own_kind, starts_with
from judgevet.providers.contract import Call
from judgevet.providers.steps import Proceed, Steps
from judgevet.questions import type_name

AUDIT_LOG = FileKind("an audit log", starts_with(rb'\s*\{[^\n]*"requested_model"'))


class JudgmentRecord(Struct, frozen=True):
    """`questions` maps each question's id to its type."""

    timestamp: datetime
    outcome: Literal["success", "error"]
    requested_model: str
    questions: dict[str, str]
    error_type: str | None = None
    status_code: int | None = None
    resolved_model: str | None = None
    answers: dict[str, Answer] | None = None
    usage: Usage | None = None
    request_id: str | None = None
    schema_version: int = 1
    error_kind: str | None = None
    cached: bool = False


class AuditSink(Protocol):
    def record(self, record: JudgmentRecord) -> None: ...


class JsonlAuditSink:
    """Appends one line a judgment to `path`, which only its owner can read. Processes may share the file.

    With `fsync`, a line is on the disk before its verdict is given.
    """

    def __init__(self, path: PathLike, *, fsync: bool = False) -> None:
        require_own_kind(path, AUDIT_LOG)
        self._path = os.path.abspath(path)
        self._fsync = fsync
        self._append(b"")  # a log that cannot be written should fail before money is spent

    def record(self, record: JudgmentRecord) -> None:
        self._append(encode(to_builtins(record)) + b"\n")

    def _append(self, line: bytes) -> None:
        append_line(self._path, line, "the audit log", fsync=self._fsync)


def audit_layer(sink: AuditSink, proceed: Proceed, call: Call) -> Steps:
    def record(outcome: Literal["success", "error"], **facts: Any) -> None:
        types = {name: type_name(question) for name, question in call.questions.items()}
        sink.record(JudgmentRecord(datetime.now(UTC), outcome, call.model, types, **facts))

    try:
        response = yield from proceed(call)
    except GeneratorExit:
        raise
    except BaseException as error:
        ours = error if isinstance(error, JudgevetError) else None
        record(
            "error",
            error_type=type(error).__name__,
            error_kind=ours and ours.kind.value,
            status_code=error.status_code if isinstance(error, JevError) else None,
            request_id=ours and ours.request_id,
        )
        raise
    record(
        "success",
        resolved_model=response.model,
        answers={name: _without_wording(answer) for name, answer in response.answers.items()},
        usage=response.usage,
        request_id=response.request_id,
        cached=response.cached,
    )
    return response


def _without_wording(answer: Answer) -> Answer:
    return replace(answer, legend=None) if isinstance(answer, ScoreAnswer) else answer
