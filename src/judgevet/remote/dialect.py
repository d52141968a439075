"""A wire format. A dialect owns its whole request and reply, images included; a service only says which it speaks."""

from collections.abc import Callable, Generator
from typing import Any, NamedTuple, Protocol

from msgspec import Struct

from judgevet.answers import SystemOneResponse
from judgevet.providers.contract import Call
from judgevet.providers.steps import Proceed, Steps
from judgevet.questions import Choice, Noul, Questions, Score

# For servers that need instructions in every question.
DEFAULT_INSTRUCTIONS = {
    Noul: "Is this true or false, as the criteria describe them?",
    Choice: "Which option fits best?",
    Score: "Which level fits best?",
}


class Request(NamedTuple):
    """`path` is for a request to another route than the dialect's own."""

    body: dict[str, Any]
    headers: dict[str, str]
    path: str | None = None


# From a successful reply's body and request id to something that has a `usage`.
Read = Callable[[bytes, str | None], Any]
# Sends one request for a call, with its retries, and returns what was read.
Send = Callable[[Call, Request, Read], Generator[Any, Any, Any]]


class Dialect(Protocol):
    @property
    def path(self) -> str: ...

    @property
    def version(self) -> str | None:
        """Of any wording of ours that sways the answers."""

    def model_id(self, model: str) -> str:
        """The name that a user gave, in full."""

    def requests_per_state(self, questions: Questions, model: str) -> int:
        """The most that one judgment takes, if none fails."""

    def preview(self, call: Call) -> object: ...

    def asker(self, send: Send) -> Proceed:
        """For one client: the steps from a call to its checked answers."""


class OneRequest(Struct, frozen=True):
    """The base of a dialect that asks all the questions at once."""

    def request(self, call: Call) -> Request:
        raise NotImplementedError

    def response(self, body: bytes, questions: Questions, request_id: str | None) -> SystemOneResponse:
        """A successful reply, with one checked answer to each question."""
        raise NotImplementedError

    @property
    def version(self) -> None:
        return None

    def model_id(self, model: str) -> str:
        return model

    def requests_per_state(self, questions: Questions, model: str) -> int:
        return 1

    def preview(self, call: Call) -> object:
        return self.request(call).body

    def asker(self, send: Send) -> Proceed:
        def steps(call: Call) -> Steps:
            return send(call, self.request(call), lambda body, id_: self.response(body, call.questions, id_))

        return steps
