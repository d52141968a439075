"""Checking a reply that is in the System One shape, or that a dialect has put into it."""

import json
from typing import Any

import msgspec

from judgevet.answers import (
    Answer,
    ChoiceAnswer,
    NoulAnswer,
    ScoreAnswer,
    SystemOneResponse,
    Usage,
    misfit,
    no_verdict,
    self_contradiction,
)
from judgevet.documents import encode
from judgevet.errors import JevMaxTokensExceededError, JevResponseError
from judgevet.questions import Question, Questions

_ANSWER_TYPES: dict[str, type[Answer]] = {"noul": NoulAnswer, "choice": ChoiceAnswer, "score": ScoreAnswer}


def json_object(body: bytes) -> dict[str, Any]:
    try:
        reply = _decoder.decode(body.decode("utf-8-sig"))
        if b"\\u" in body:
            encode(reply)  # an escape can spell half a character, which nothing could write out again
    except ValueError, RecursionError:
        raise JevResponseError("the reply is not JSON; check the base URL") from None
    return reply if isinstance(reply, dict) else {}


def decoded(body: bytes) -> dict[str, Any]:
    """A reply as a JSON object that names its model."""
    reply = json_object(body)
    if not isinstance(reply.get("model"), str) or not reply["model"].isprintable():
        raise JevResponseError("the reply does not name its model; check the base URL")
    return reply


def checked(reply: dict[str, Any], sent: object, questions: Questions, request_id: str | None) -> SystemOneResponse:
    """The response, if `sent` has one fitting answer to each question."""
    model, usage = reply["model"], _usage(reply.get("usage") or {})
    if not isinstance(sent, dict) or not model:
        raise JevResponseError("the reply holds no answers, so there is no verdict")
    answers = {name: _answer(name, question, sent.get(name)) for name, question in questions.items()}
    return SystemOneResponse(model, usage, answers, reply.get("x_seen_in_training") is True, request_id)


def _unique(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    members = dict(pairs)
    if len(members) != len(pairs):
        raise JevResponseError("the reply repeats a key, so it can be read in two ways")
    return members


_decoder = json.JSONDecoder(object_pairs_hook=_unique)


def _usage(usage: Any) -> Usage:
    if isinstance(usage, dict) and usage.get("truncated"):
        raise JevMaxTokensExceededError("the service cut the state short, so its answers are not about all of it")
    try:
        return msgspec.convert(usage, Usage, strict=False)
    except msgspec.ValidationError:
        raise JevResponseError("the reply's token counts are not whole numbers") from None


def _answer(name: str, question: Question, sent: Any) -> Answer:
    kind = sent.get("type") if isinstance(sent, dict) else None
    if not isinstance(kind, str) or kind not in _ANSWER_TYPES:
        fault = "is missing" if sent is None else "is a refusal" if kind == "refusal" else "is of no known type"
        raise _unfit(name, fault)
    try:
        answer: Answer = msgspec.convert(sent, _ANSWER_TYPES[kind], str_keys=True)
    except msgspec.ValidationError as error:
        raise _unfit(name, f"is not valid ({error})") from None
    if reason := misfit(question, answer) or self_contradiction(question, answer):
        raise _unfit(name, reason)
    return answer


def _unfit(name: str, fault: str) -> JevResponseError:
    return JevResponseError(no_verdict(name, fault))
