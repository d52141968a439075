"""Tests that any provider should pass. Subclass one in a pytest module, and override a fixture to supply yours."""

import asyncio
import struct
import zlib
from collections.abc import Iterator
from contextlib import nullcontext
from copy import deepcopy
from typing import Any

from judgevet.answers import SystemOneResponse, check_response
from judgevet.errors import JudgevetError, ProviderCapabilityError, ProviderError, needs_extra
from judgevet.media import ImageAttachment, ImageEvidence, call_port, capabilities_of
from judgevet.providers import BatchPort, ProviderFactory, provider_scope
from judgevet.providers.contract import adapt
from judgevet.questions import Choice, Noul, Questions, Score
from judgevet.state import State

with needs_extra("conformance"):
    import pytest

__all__ = ["BaseAsyncProviderConformance", "BaseProviderConformance"]

STATE = "The parcel arrived two weeks late, and the lamp in it was broken."
QUESTIONS: Questions = {
    "damaged": Noul(instructions="Was anything damaged?"),
    "team": Choice(instructions="Who should handle this?", criteria={"Zustellung ü": "delivery", "billing": None}),
    "an id with spaces": Score(instructions="How upset is the customer?", criteria=["calm", "annoyed", "furious"]),
}


class BaseProviderConformance:
    """Override `provider_factory` or `provider_port`; also `failing_port`, to test how yours fails."""

    asynchronous = False

    @pytest.fixture
    def provider_factory(self, request: pytest.FixtureRequest) -> ProviderFactory:
        if type(self).provider_port is BaseProviderConformance.provider_port:
            pytest.fail("override the provider_factory or provider_port fixture")
        port = request.getfixturevalue("provider_port")
        return lambda: nullcontext(port)

    @pytest.fixture
    def provider_port(self, provider_factory: ProviderFactory) -> Iterator[Any]:
        with provider_scope(factory=provider_factory) as port:
            yield port

    @pytest.fixture
    def provider_model(self, provider_port: Any) -> str:
        return adapt(provider_port).identity.model

    @pytest.fixture
    def media_port(self, provider_port: Any) -> Any:
        return provider_port

    @pytest.fixture
    def failing_port(self) -> Any:
        pytest.skip("override failing_port with a provider whose backend is down")

    def test_has_the_right_kind_of_method(self, provider_port: Any) -> None:
        assert adapt(provider_port).is_async == self.asynchronous

    @pytest.mark.parametrize("state", [STATE, {"note": STATE, "items": [1, 2.5, None]}, [STATE, "Grüße, 你好"]])
    def test_answers_every_question_on_its_scale(self, provider_port: Any, provider_model: str, state: State) -> None:
        response = self._ask(provider_port, state, QUESTIONS, provider_model)
        check_response(response, QUESTIONS)
        assert response.answers.keys() == QUESTIONS.keys()

    @pytest.mark.parametrize("name", list(QUESTIONS))
    def test_answers_a_lone_question(self, provider_port: Any, provider_model: str, name: str) -> None:
        alone = {name: QUESTIONS[name]}
        check_response(self._ask(provider_port, STATE, alone, provider_model), alone)

    def test_leaves_its_input_unchanged(self, provider_port: Any, provider_model: str) -> None:
        state, questions = {"note": STATE}, deepcopy(QUESTIONS)
        self._ask(provider_port, state, questions, provider_model)
        assert (state, list(questions.items())) == ({"note": STATE}, list(QUESTIONS.items()))

    def test_a_batch_has_a_reply_for_each_state(self, provider_port: Any, provider_model: str) -> None:
        if not isinstance(provider_port, BatchPort):
            pytest.skip("the provider takes no batches")
        replies = provider_port.system_one_batch([STATE, "Thanks!", STATE], QUESTIONS, provider_model)
        assert len([check_response(reply, QUESTIONS) for reply in replies]) == 3

    def test_images_are_judged_or_refused(self, media_port: Any, provider_model: str) -> None:
        evidence = ImageEvidence([ImageAttachment("photo", _png(), "image/png")], dict.fromkeys(QUESTIONS, ("photo",)))
        if "image/png" in capabilities_of(media_port, provider_model).image_types:
            check_response(self._ask(media_port, STATE, QUESTIONS, provider_model, evidence), QUESTIONS)
        else:
            with pytest.raises(ProviderCapabilityError):
                self._ask(media_port, STATE, QUESTIONS, provider_model, evidence)

    def test_a_failure_is_declared_and_keeps_the_state_private(self, failing_port: Any, provider_model: str) -> None:
        with pytest.raises(ProviderError) as failure:
            self._ask(failing_port, STATE, QUESTIONS, provider_model)
        error: JudgevetError = failure.value
        assert STATE not in f"{error} {error!r}"

    def _ask(
        self, port: Any, state: State, questions: Questions, model: str, evidence: ImageEvidence | None = None
    ) -> SystemOneResponse:
        reply = call_port(port, state, questions, model, evidence)
        response: SystemOneResponse = asyncio.run(reply) if self.asynchronous else reply
        return response


class BaseAsyncProviderConformance(BaseProviderConformance):
    """The same for a provider whose `system_one` is async. Override `provider_port`."""

    asynchronous = True


def _png(side: int = 320) -> bytes:
    """A black square, of a size that every service takes."""
    header = struct.pack(">IIBBBBB", side, side, 8, 0, 0, 0, 0)
    chunks = (b"IHDR" + header, b"IDAT" + zlib.compress(bytes(side * (side + 1))), b"IEND")
    return b"\x89PNG\r\n\x1a\n" + b"".join((len(c) - 4).to_bytes(4) + c + zlib.crc32(c).to_bytes(4) for c in chunks)
