"""Tests that any provider should pass. Subclass one in a pytest module, and override a fixture to supply yours."""

import asyncio
import struct
import zlib
from collections.abc import Iterator, Sequence
from contextlib import nullcontext
from copy import deepcopy
from functools import partial
from inspect import iscoroutinefunction
from typing import Any

from judgevet.answers import SystemOneResponse, check_response
from judgevet.errors import JudgevetError, ProviderError, needs_extra
from judgevet.media import ImageAttachment, ImageEvidence, call_port, capabilities_of
from judgevet.providers import ProviderFactory, provider_scope
from judgevet.providers.contract import adapt
from judgevet.questions import Choice, Noul, Questions, Score
from judgevet.state import State
from judgevet.testing.batch_order import misplaced_replies

with needs_extra("conformance"):
    import pytest

__all__ = ["BaseAsyncProviderConformance", "BaseProviderConformance"]

STATE = "The parcel arrived two weeks late, and the lamp in it was broken."
QUESTIONS: Questions = {
    "damaged": Noul(instructions="Was anything damaged?"),
    "team": Choice(instructions="Who should handle this?", criteria={"Zustellung ü": "delivery", "billing": None}),
    "an id with spaces": Score(instructions="How upset is the customer?", criteria=["calm", "annoyed", "furious"]),
}
# They call for different answers, and are in no order of length or of the alphabet.
BATCH = (
    STATE,
    "Thanks, all is well!",
    "You charged my card three times and nobody answers. This is an outrage, and I want my money back today!",
    "Could you send me a copy of my invoice?",
)


class BaseProviderConformance:
    """Override `provider_factory` or `provider_port`; also `failing_port` and `refused_state`, to test failures."""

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

    @pytest.fixture
    def refused_state(self) -> State:
        pytest.skip("override refused_state with a state that the provider cannot judge")

    @pytest.fixture(autouse=True)
    def _one_event_loop(self) -> Iterator[None]:
        """An async client may be tied to the loop of its first call. The loop is made only if it is used."""
        self._runner = asyncio.Runner()
        yield
        self._runner.close()

    def test_has_the_right_kind_of_method(self, provider_port: Any) -> None:
        assert adapt(provider_port).is_async == self.asynchronous
        if not self.asynchronous:
            batch = getattr(provider_port, "system_one_batch", None)
            assert not iscoroutinefunction(batch), "an async system_one_batch needs an async system_one"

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
        self._batch_responses(provider_port, [STATE, "Thanks!", STATE], provider_model)

    def test_a_batch_keeps_its_order(self, provider_port: Any, provider_model: str) -> None:
        _skip_without_batches(provider_port)

        def ask_alone(state: State) -> SystemOneResponse:
            return check_response(self._ask(provider_port, state, QUESTIONS, provider_model), QUESTIONS)

        ask_together = partial(self._batch_responses, provider_port, model=provider_model)
        misplaced = misplaced_replies(BATCH, QUESTIONS, ask_alone, ask_together)
        assert not misplaced, f"the replies at {misplaced} are those of other states"

    def test_a_refused_state_gets_its_error_in_its_place(
        self, provider_port: Any, provider_model: str, refused_state: State
    ) -> None:
        # Off the middle, so that a reversed batch shows too.
        replies = self._ask_batch(provider_port, [BATCH[0], refused_state, *BATCH[1:3]], provider_model)
        assert isinstance(replies.pop(1), JudgevetError), "the refused state needs a judgevet error in its place"
        for reply in replies:
            assert not isinstance(reply, Exception), "one refused state failed another"
            check_response(reply, QUESTIONS)

    def test_a_failed_batch_keeps_the_states_private(self, failing_port: Any, provider_model: str) -> None:
        try:
            replies = self._ask_batch(failing_port, BATCH, provider_model)
        except JudgevetError as error:
            replies = [error]
        shown = " ".join(f"{reply} {reply!r}" for reply in replies if isinstance(reply, JudgevetError))
        assert not [state for state in BATCH if state in shown]

    def test_judges_the_images_that_it_offers_to(self, media_port: Any, provider_model: str) -> None:
        if "image/png" not in capabilities_of(media_port, provider_model).image_types:
            pytest.skip("the provider takes no PNG images")
        evidence = ImageEvidence([ImageAttachment("photo", _png(), "image/png")], dict.fromkeys(QUESTIONS, ("photo",)))
        check_response(self._ask(media_port, STATE, QUESTIONS, provider_model, evidence), QUESTIONS)

    def test_a_failure_is_declared_and_keeps_the_state_private(self, failing_port: Any, provider_model: str) -> None:
        with pytest.raises(ProviderError) as failure:
            self._ask(failing_port, STATE, QUESTIONS, provider_model)
        error: JudgevetError = failure.value
        assert STATE not in f"{error} {error!r}"

    def _ask(
        self, port: Any, state: State, questions: Questions, model: str, evidence: ImageEvidence | None = None
    ) -> SystemOneResponse:
        response: SystemOneResponse = self._awaited(call_port(port, state, questions, model, evidence))
        return response

    def _ask_batch(self, port: Any, states: Sequence[State], model: str) -> list[object]:
        """In batches no larger than the provider takes."""
        _skip_without_batches(port)
        provider = adapt(port)
        assert provider.ask_batch is not None
        replies: list[object] = []
        for start in range(0, len(states), provider.batch_size):
            batch = list(states[start : start + provider.batch_size])
            size = len(batch)
            sent = self._awaited(provider.ask_batch(batch, QUESTIONS, model))
            assert len(sent) == size, "a batch needs one reply for each state"
            replies += sent
        return replies

    def _batch_responses(self, port: Any, states: Sequence[State], model: str) -> list[SystemOneResponse]:
        return [check_response(reply, QUESTIONS) for reply in self._ask_batch(port, states, model)]

    def _awaited(self, reply: Any) -> Any:
        return self._runner.run(reply) if self.asynchronous else reply


class BaseAsyncProviderConformance(BaseProviderConformance):
    """The same for a provider whose `system_one` is async. Override `provider_port`."""

    asynchronous = True


def _skip_without_batches(port: Any) -> None:
    if adapt(port).ask_batch is None:
        pytest.skip("the provider takes no batches")


def _png(side: int = 320) -> bytes:
    """A black square, of a size that every service takes."""
    header = struct.pack(">IIBBBBB", side, side, 8, 0, 0, 0, 0)
    chunks = (b"IHDR" + header, b"IDAT" + zlib.compress(bytes(side * (side + 1))), b"IEND")
    return b"\x89PNG\r\n\x1a\n" + b"".join((len(c) - 4).to_bytes(4) + c + zlib.crc32(c).to_bytes(4) for c in chunks)
