"""A wire format. A dialect owns its whole request and reply, images included; a service only says which it speaks."""

from typing import Any, NamedTuple, Protocol

from judgevet.answers import SystemOneResponse
from judgevet.providers.contract import Call
from judgevet.questions import Choice, Noul, Questions, Score

# For servers that need instructions in every question.
DEFAULT_INSTRUCTIONS = {
    Noul: "Is this true or false, as the criteria describe them?",
    Choice: "Which option fits best?",
    Score: "Which level fits best?",
}


class Request(NamedTuple):
    body: dict[str, Any]
    headers: dict[str, str]


class Dialect(Protocol):
    @property
    def path(self) -> str: ...

    def request(self, call: Call) -> Request: ...

    def response(self, body: bytes, questions: Questions, request_id: str | None) -> SystemOneResponse:
        """A successful reply, with one checked answer to each question."""
