"""Tiers, cheapest first. A row goes on to the next tier when this one would send it to review."""

from collections.abc import Sequence
from typing import NamedTuple

from judgevet.gates.certificate import CascadeCertificate
from judgevet.identity import Source
from judgevet.judge import Gate
from judgevet.providers.registry import ProviderSettings
from judgevet.questions import Questions


class Tier(NamedTuple):
    """`cost` is that of asking about one row."""

    name: str
    gate: Gate
    provider: ProviderSettings
    cost: float


class Cascade:
    """One tier is a cascade too. Its policy then holds any certificate. `version` is that of its gate folder."""

    def __init__(self, tiers: Sequence[Tier], certificate: CascadeCertificate | None = None, version: int = 0) -> None:
        self.tiers, self.certificate, self.version = tuple(tiers), certificate, version
        self.positions = {tier.name: position for position, tier in enumerate(tiers)}
        if certificate is not None:
            certificate.check([tier.gate for tier in tiers])

    @classmethod
    def of(cls, gate: Gate) -> Cascade:
        """For rules that are given without a gate folder. Their one tier has no name, so no verdict names it."""
        return cls([Tier("", gate, ProviderSettings(), 0)])

    @property
    def questions(self) -> Questions:
        return self.tiers[0].gate.questions

    def check_answerer(self, position: int, source: Source | None = None, model: str | None = None) -> None:
        """Refuse a provider or a resolved model that this tier was not certified on."""
        self.tiers[position].gate.check_certificate(source, model)
        if self.certificate is not None:
            self.certificate.tiers[position].check(source, model)

    def goes_on(self, position: int, outcome: str | None) -> bool:
        return outcome == "review" and position < len(self.tiers) - 1

    def cost_up_to(self, position: int) -> float:
        return sum(tier.cost for tier in self.tiers[: position + 1])
