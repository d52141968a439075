"""A gate folder with its providers open."""

from collections.abc import Callable, Sequence
from contextlib import AbstractContextManager, ExitStack, nullcontext
from functools import cached_property
from typing import Self

from msgspec.structs import replace

from judgevet.errors import located
from judgevet.files import PathLike
from judgevet.gates.cascade import Cascade
from judgevet.gates.keeping import KEEP_SHARE, Keeper
from judgevet.identity import names_its_weights
from judgevet.items import Item
from judgevet.judge import Judgment
from judgevet.media import ImageEvidence
from judgevet.providers.assembly import Guards, ProviderPlan
from judgevet.providers.contract import Provider
from judgevet.state import State


class OpenGate:
    """It judges any number of states, from any number of threads. A tier that breaks raises, and is never skipped."""

    def __init__(
        self,
        cascade: Cascade,
        providers: Sequence[Provider],
        close: Callable[[], object] = lambda: None,
        keeper: Keeper | None = None,
    ) -> None:
        self.cascade, self.providers, self._close, self._keeper = cascade, providers, close, keeper
        for position, provider in enumerate(providers):  # before a wrong provider sees a state
            cascade.check_answerer(position, provider.identity.source)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()

    def close(self) -> None:
        self._close()

    def loaded(self) -> Self:
        """With its local models in memory, and known to be the certified ones, so that no request finds that out."""
        for position, provider in enumerate(self.providers):
            if names_its_weights(provider.identity.model):
                self.cascade.check_answerer(position, model=provider.identity.model)
                provider.load(self.cascade.questions)
        return self

    def judge(self, state: State, *, evidence: ImageEvidence | None = None) -> Judgment:
        """The verdict on `state` and any images in `evidence`, with the tier that gave it."""
        for position, tier in enumerate(self.cascade.tiers):
            with self._asking(position):
                judgment = self._from(position, tier.gate.judge(self.providers[position], state, evidence=evidence))
            if not self.cascade.goes_on(position, judgment.result):
                break
        return self._kept(Item(state, evidence), judgment)

    async def async_judge(self, state: State, *, evidence: ImageEvidence | None = None) -> Judgment:
        """`judge`, for asyncio. Calls that are in flight together share batches."""
        for position, tier in enumerate(self.cascade.tiers):
            with self._asking(position):
                asked = await tier.gate.async_judge(self._shared[position], state, evidence=evidence)
                judgment = self._from(position, asked)
            if not self.cascade.goes_on(position, judgment.result):
                break
        return self._kept(Item(state, evidence), judgment)

    @cached_property
    def _shared(self) -> list[Provider]:
        from judgevet.providers.sharing import shared

        return list(map(shared, self.providers))

    def _asking(self, position: int) -> AbstractContextManager[None]:
        return located(f"the tier {self.cascade.tiers[position].name!r}") if position else nullcontext()

    def _from(self, position: int, judgment: Judgment) -> Judgment:
        self.cascade.check_answerer(position, model=judgment.response.model)
        name = self.cascade.tiers[position].name
        return replace(judgment, tier=name, cost=self.cascade.cost_up_to(position)) if name else judgment

    def _kept(self, item: Item, judgment: Judgment) -> Judgment:
        if self._keeper is not None:
            self._keeper.consider(item, judgment.result)
        return judgment


def open_gate(folder: PathLike, *, keep: PathLike | None = None, keep_share: float = KEEP_SHARE) -> OpenGate:
    """The gate in `folder`, ready to judge. Close it, or use it in a `with` block.

    With `keep`, the rows for review and a random `keep_share` of all rows are added to that private file.
    """
    from judgevet.gates.folder import read_cascade

    cascade = read_cascade(folder)
    plans = [ProviderPlan(tier.provider, Guards().or_from_environment()) for tier in cascade.tiers]
    return open_cascade(cascade, plans, None if keep is None else Keeper(keep, keep_share))


def open_cascade(
    cascade: Cascade, plans: Sequence[ProviderPlan], keeper: Keeper | None = None, *, asynchronous: bool = False
) -> OpenGate:
    with ExitStack() as stack:
        providers = [stack.enter_context(plan.open(asynchronous=asynchronous)) for plan in plans]
        opened = OpenGate(cascade, providers, (closing := ExitStack()).close, keeper)
        closing.push(stack.pop_all())
    return opened
