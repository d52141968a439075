"""Translation to and from OpenAI's Decisions API, whose shapes are those of the `openai` SDK's types."""

from typing import Any

from judgevet.answers import SystemOneResponse
from judgevet.errors import JevResponseError
from judgevet.media import ImageEvidence
from judgevet.providers.contract import Call
from judgevet.questions import Choice, Noul, Question, Questions
from judgevet.remote import replies
from judgevet.remote.dialect import DEFAULT_INSTRUCTIONS, OneRequest, Request
from judgevet.remote.images import data_url
from judgevet.state import state_text

_MEANINGS = {"true": "True means", "false": "False means"}


class Decisions(OneRequest, frozen=True):
    path: str = "/v1/decisions"

    def request(self, call: Call) -> Request:
        questions = [{"name": name, **_question(question)} for name, question in call.questions.items()]
        if call.item.evidence is not None:
            _attach_images(questions, call.item.evidence)
        return Request({"model": call.model, "input": state_text(call.item.state), "questions": questions}, {})

    def response(self, body: bytes, questions: Questions, request_id: str | None) -> SystemOneResponse:
        reply = replies.decoded(body)
        return replies.checked(reply, _answers(reply.get("answers"), questions), questions, request_id)


def _attach_images(questions: list[dict[str, Any]], evidence: ImageEvidence) -> None:
    """Images go into each question's own instructions, since the input is shared by all of them."""
    for question in questions:
        if images := evidence.images_for(question["name"]):
            parts = [{"type": "input_image", "image_url": data_url(image)} for image in images]
            question["instructions"] = [{"type": "input_text", "text": question["instructions"]}, *parts]


def _answers(sent: Any, questions: Questions) -> dict[str, Any]:
    """Answers come in the questions' order, and may or may not repeat their names."""
    try:
        paired = list(zip(questions, sent, strict=True))
        if all(answer.get("name") in (name, None) for name, answer in paired):
            return {name: _answer(answer, questions[name]) for name, answer in paired}
    except AttributeError, KeyError, TypeError, ValueError:
        pass
    raise JevResponseError("the reply does not hold one well-formed answer to each question, so there is no verdict")


def _question(question: Question) -> dict[str, Any]:
    instructions = state_text(question.instructions) if question.instructions else ""
    if isinstance(question, Noul):
        described = {side: text for side, text in (question.criteria or {}).items() if text}
        lines = [instructions, *(f"{_MEANINGS[side]}: {state_text(text)}" for side, text in described.items())]
        return {"type": "predicate", "instructions": "\n".join(filter(None, lines))}
    instructions = instructions or DEFAULT_INSTRUCTIONS[type(question)]
    if isinstance(question, Choice):
        choices = [
            {"value": label, **({"description": state_text(text)} if text else {})}
            for label, text in question.criteria.items()
        ]
        return {"type": "choice", "instructions": instructions, "choices": choices}
    levels = [{"label": state_text(level)} for level in question.criteria]
    return {"type": "score", "instructions": instructions, "levels": levels}


def _answer(sent: dict[str, Any], question: Question) -> dict[str, Any]:
    if sent["type"] == "predicate":
        return {"type": "noul", "noul": sent["probability"]}
    if sent["type"] not in ("choice", "score"):
        return {"type": sent["type"]}
    entries = sent["probabilities"]
    scored = sent["type"] == "score"
    shares = {str(entry["value"]) if scored else entry["value"]: entry["probability"] for entry in entries}
    if len(shares) != len(entries):
        raise ValueError("a value is listed twice")
    legend = {str(level): text for level, text in enumerate(question.criteria or ())} if scored else None
    return {**sent, "probabilities": shares, "legend": legend}
