"""Every check of the conformance suite fails a provider that breaks it, and none fails a merely odd one."""

import asyncio
from itertools import cycle
from random import Random

import pytest

from judgevet import NoulAnswer, SystemOneResponse
from judgevet.providers import ProviderRequestError, ProviderTransportError
from judgevet.testing import FakeMediaSystemOnePort, FakeSystemOnePort, conformance

REFUSED = "a state that is too long"


class Batching(FakeMediaSystemOnePort):
    def system_one_batch(self, states, questions, model):
        refusal = ProviderRequestError("too long")
        return [refusal if state == REFUSED else self.system_one(state, questions, model) for state in states]


class Async:
    def __init__(self, port):
        self.port = port
        self.loop = None

    async def system_one(self, *request):
        self.loop = self.loop or asyncio.get_running_loop()
        assert self.loop is asyncio.get_running_loop()
        return self.port.system_one(*request)

    async def system_one_batch(self, *request):
        return self.port.system_one_batch(*request)


class Erratic(Batching):
    """Its answers have nothing to do with the state."""

    def __init__(self, draw):
        super().__init__()
        self.draw = draw

    def system_one(self, state, questions, model):
        return FakeSystemOnePort(answers={"damaged": NoulAnswer(self.draw())}).system_one("any", questions, model)


def erratic_ports():
    chance = Random(1)
    draws = [lambda: 0.5, chance.random, lambda: chance.choice([0, 1]), cycle([0, 1]).__next__]
    return [Erratic(draw) for draw in [*draws, cycle([0, 0.5, 1]).__next__]]


class TestOddProviders(conformance.BaseProviderConformance):
    @pytest.fixture(params=range(5))
    def provider_port(self, request):
        return erratic_ports()[request.param]

    @pytest.fixture
    def refused_state(self):
        return REFUSED


class TestAsyncBatches(conformance.BaseAsyncProviderConformance):
    @pytest.fixture(params=["async", "blocking"])
    def provider_port(self, request):
        port = Async(Batching())
        if request.param == "blocking":
            port.system_one_batch = port.port.system_one_batch
        return port

    @pytest.fixture
    def refused_state(self):
        return REFUSED

    @pytest.fixture
    def failing_port(self):
        return Async(Batching(error=ProviderTransportError("down")))


def with_replies(change):
    class Broken(Batching):
        def system_one_batch(self, *request):
            return change(super().system_one_batch(*request))

    return Broken()


def raise_any_error(replies):
    raise next(reply for reply in replies if isinstance(reply, Exception))


class Mutating(Batching):
    def system_one(self, state, questions, model):
        state.clear()
        return super().system_one(state, questions, model)


class Blind(Batching):
    def system_one_media(self, state, questions, model, *, evidence):
        return SystemOneResponse(model)


WRONG_TYPE = Batching(answers={"team": NoulAnswer(1)})
QUOTING = Batching(error=ProviderTransportError(f"cannot send {conformance.STATE}"))
SHUFFLE = Random(2)
# Each check, with its arguments besides the provider and the model, and the providers that must fail it.
BROKEN = {
    "test_answers_every_question_on_its_scale": (["text"], [WRONG_TYPE]),
    "test_answers_a_lone_question": (["team"], [WRONG_TYPE]),
    "test_leaves_its_input_unchanged": ([], [Mutating()]),
    "test_a_batch_has_a_reply_for_each_state": ([], [with_replies(lambda replies: replies[1:]), WRONG_TYPE]),
    "test_a_batch_keeps_its_order": (
        [],
        [
            with_replies(lambda replies: replies[::-1]),
            with_replies(lambda replies: replies[:1] * len(replies)),
            with_replies(lambda replies: SHUFFLE.sample(replies, len(replies))),
        ],
    ),
    "test_a_refused_state_gets_its_error_in_its_place": (
        [REFUSED],
        [
            with_replies(raise_any_error),
            with_replies(lambda replies: replies[::-1]),
            with_replies(lambda replies: [replies[1]] * len(replies)),
        ],
    ),
    "test_a_failed_batch_keeps_the_states_private": ([], [QUOTING]),
    "test_a_failure_is_declared_and_keeps_the_state_private": ([], [QUOTING, Batching()]),
}
FAILURES = (AssertionError, conformance.ProviderError, pytest.fail.Exception)


@pytest.mark.parametrize("asynchronous", [False, True])
@pytest.mark.parametrize("check", BROKEN)
def test_a_broken_provider_fails(check, asynchronous):
    suite = conformance.BaseAsyncProviderConformance() if asynchronous else conformance.BaseProviderConformance()
    arguments, ports = BROKEN[check]
    with asyncio.Runner() as suite._runner:
        for port in ports:
            with pytest.raises(FAILURES):
                getattr(suite, check)(Async(port) if asynchronous else port, "model", *arguments)


def test_the_wrong_kind_of_method_fails():
    mixed = Batching()
    mixed.system_one_batch = Async(Batching()).system_one_batch
    for port in (Async(Batching()), mixed):
        with pytest.raises(AssertionError):
            conformance.BaseProviderConformance().test_has_the_right_kind_of_method(port)


def test_an_unanswered_image_fails():
    with pytest.raises(FAILURES, match="is missing"):
        conformance.BaseProviderConformance().test_judges_the_images_that_it_offers_to(Blind(), "model")


def test_every_check_is_shown_to_fail():
    checks = {name for name in vars(conformance.BaseProviderConformance) if name.startswith("test_")}
    assert checks == {*BROKEN, "test_has_the_right_kind_of_method", "test_judges_the_images_that_it_offers_to"}
