"""TypeSafe's System One format, which other servers speak with small differences."""

from collections.abc import Callable
from typing import Any

from msgspec.structs import replace

from judgevet.answers import SystemOneResponse
from judgevet.providers.contract import Call
from judgevet.questions import Noul, Question, Questions, is_blank
from judgevet.remote import images, replies
from judgevet.remote.dialect import DEFAULT_INSTRUCTIONS, OneRequest, Request


class SystemOne(OneRequest, frozen=True):
    """`attach` adds images to a request's body, and returns the headers that they need.

    A `strict` server needs instructions in every question, and takes no null among a Noul's criteria.
    """

    attach: Callable[[dict[str, Any], Call], dict[str, str]] = images.as_assets
    strict: bool = False
    path: str = "/v1/systemone"

    def request(self, call: Call) -> Request:
        if self.strict:
            call = replace(call, questions={name: _completed(question) for name, question in call.questions.items()})
        body = {"model": call.model, "state": call.item.state, "questions": call.questions}
        return Request(body, self.attach(body, call) if call.item.has_images else {})

    def response(self, body: bytes, questions: Questions, request_id: str | None) -> SystemOneResponse:
        reply = replies.decoded(body)
        return replies.checked(reply, reply.get("answers"), questions, request_id)


def _completed(question: Question) -> Question:
    if is_blank(question.instructions):
        question = replace(question, instructions=DEFAULT_INSTRUCTIONS[type(question)])
    if isinstance(question, Noul) and question.criteria:
        described = {side: text for side, text in question.criteria.items() if text is not None}
        question = replace(question, criteria=described or None)
    return question
