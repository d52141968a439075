"""The methods that users call, in front of whatever performs a `Call`."""

from collections.abc import Sequence

from judgevet.answers import SystemOneResponse, check_response
from judgevet.items import Item
from judgevet.media import ImageEvidence, MediaCapabilities
from judgevet.providers.asking import ask_many, async_ask_many
from judgevet.providers.contract import AdaptedPort, Call, Provider, Reply
from judgevet.questions import AnyQuestions, as_questions
from judgevet.state import State, check_state


class _Port:
    default_model: str

    def _call(self, state: State, questions: AnyQuestions, model: str | None, evidence: ImageEvidence | None) -> Call:
        check_state(state)
        return Call(Item(state, evidence), as_questions(questions), model or self.default_model)


class SyncPort(_Port):
    def _ask(self, call: Call) -> SystemOneResponse:
        raise NotImplementedError

    def system_one(self, state: State, questions: AnyQuestions, model: str | None = None) -> SystemOneResponse:
        """Checked answers to `questions` about `state`, from `model` or else the default one."""
        return self._ask(self._call(state, questions, model, None))

    def system_one_media(
        self, state: State, questions: AnyQuestions, model: str | None = None, *, evidence: ImageEvidence
    ) -> SystemOneResponse:
        """`system_one`, with the images in `evidence`."""
        return self._ask(self._call(state, questions, model, evidence))


class AsyncPort(_Port):
    async def _ask(self, call: Call) -> SystemOneResponse:
        raise NotImplementedError

    async def system_one(self, state: State, questions: AnyQuestions, model: str | None = None) -> SystemOneResponse:
        """Checked answers to `questions` about `state`, from `model` or else the default one."""
        return await self._ask(self._call(state, questions, model, None))

    async def system_one_media(
        self, state: State, questions: AnyQuestions, model: str | None = None, *, evidence: ImageEvidence
    ) -> SystemOneResponse:
        """`system_one`, with the images in `evidence`."""
        return await self._ask(self._call(state, questions, model, evidence))


class _ProviderPort(AdaptedPort):
    """It has the optional members of a port too, for an application that puts a port of its own in front."""

    def __init__(self, provider: Provider) -> None:
        self.provider = provider
        self.identity = provider.identity
        self.default_model = provider.identity.model
        self.cache_identity = provider.identity.cache_key
        self.concurrency = provider.concurrency
        self.batch_size = provider.batch_size
        self.requests_per_state = provider.requests_per_state

    def capabilities(self, model: str) -> MediaCapabilities:
        return self.provider.capabilities(model)


class ProviderPort(_ProviderPort, SyncPort):
    def _ask(self, call: Call) -> SystemOneResponse:
        return check_response(self.provider.ask(call), call.questions)

    def system_one_batch(
        self, states: Sequence[State], questions: AnyQuestions, model: str | None = None
    ) -> list[Reply]:
        return ask_many(self.provider, list(map(Item, states)), as_questions(questions), model or self.default_model)


class AsyncProviderPort(_ProviderPort, AsyncPort):
    async def _ask(self, call: Call) -> SystemOneResponse:
        return check_response(await self.provider.ask(call), call.questions)

    async def system_one_batch(
        self, states: Sequence[State], questions: AnyQuestions, model: str | None = None
    ) -> list[Reply]:
        items = list(map(Item, states))
        return await async_ask_many(self.provider, items, as_questions(questions), model or self.default_model)
