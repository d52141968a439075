"""What `tune` proved about a policy, and the conditions under which that holds."""

import math
from collections.abc import Mapping
from typing import Annotated, Literal

from msgspec import Meta, Struct, field

from judgevet.documents import fingerprint
from judgevet.errors import ErrorKind, PolicyAnswerError, PolicyDefinitionError
from judgevet.identity import Source, names_its_weights

Bound = Literal["error", "miss", "leak"]
_Share = Annotated[float, Meta(gt=0, lt=1)]
_Count = Annotated[int, Meta(ge=0, le=10**9)]
Reference = dict[str, dict[str, _Count]]
STALE = "its error bound no longer holds; tune again, or remove the certificate"

# The mistakes that each bound is about, and the rows that they are counted among.
_COUNTS: dict[Bound, tuple[str, str]] = {
    "error": ("wrong_pass", "pass"),
    "miss": ("wrong_fail", "deserving"),
    "leak": ("wrong_pass", "bad"),
}


class Fingerprints(Struct, frozen=True, omit_defaults=True, forbid_unknown_fields=True):
    """`lowest_states` are a handful of the tuning data's states. `claims` covers the bounds and the counts."""

    rules: str
    questions: str
    data: str
    lowest_states: str = field(name="witnesses")
    claims: str | None = None


class Answerer(Struct, frozen=True, omit_defaults=True, forbid_unknown_fields=True):
    """Who gave the answers behind a certificate, as far as the records said."""

    model: str
    provider: str | None = None
    endpoint: str | None = None
    settings: str | None = None

    def check(self, source: Source | None, model: str | None) -> None:
        """Refuse another provider or another resolved model. Either may not be known yet."""
        if model is not None and model != self.model:
            raise PolicyAnswerError(
                f"the answers come from {model!r}, but the policy was certified for another model. "
                f"Set `model` to the certificate's model, or its folder; with this one, {STALE}",
                kind=ErrorKind.CERTIFICATE,
            )
        certified = Source(self.provider, self.endpoint, self.settings)
        if source is not None and not names_its_weights(self.model) and not certified.matches(source):
            raise PolicyAnswerError(
                f"the policy was certified on another provider than {source}, where the same name may mean another "
                f"model. Use the certificate's `provider` and `base_url`; with this one, {STALE}",
                kind=ErrorKind.CERTIFICATE,
            )


class Certificate(Struct, frozen=True, kw_only=True, omit_defaults=True, forbid_unknown_fields=True):
    """`bounds` holds "error", and "miss" and "leak" where they were asked for; `counts` the rows behind them.

    `provider`, `endpoint` and `settings` say who answered, as far as the records did. `reference` counts what could be
    seen of the tuning rows without their labels, by aspect and value, for `monitor` to compare with.
    """

    model: str
    provider: str | None = None
    endpoint: str | None = None
    settings: str | None = None
    confidence: _Share
    bounds: dict[Bound, _Share]
    counts: dict[str, _Count]
    fingerprints: Fingerprints
    reference: Reference | None = None

    def __post_init__(self) -> None:
        if "error" not in self.bounds:
            raise PolicyDefinitionError("certificate: it has no error bound", kind=ErrorKind.CERTIFICATE)

    def check_claims(self, *, can_fail: bool) -> None:
        """Refuse a bound that was edited. Under a policy that cannot fail a row, any bound on misses is true."""
        for name, bound in self.bounds.items():
            mistakes, rows = (self.counts.get(key, 0) for key in _COUNTS[name])
            if (can_fail or name != "miss") and not _could_prove(mistakes, rows, bound, 1 - self.confidence):
                raise _edited(f"its counts do not support its {name} bound at its confidence")
        if self.fingerprints.claims not in (None, claims_fingerprint(self.confidence, self.bounds, self.counts)):
            raise _edited("its bounds, confidence or counts are not those that tune wrote")

    def check_answerer(self, source: Source | None, model: str | None) -> None:
        Answerer(self.model, self.provider, self.endpoint, self.settings).check(source, model)


def claims_fingerprint(confidence: float, bounds: Mapping[Bound, float], counts: Mapping[str, int]) -> str:
    return fingerprint((confidence, sorted(bounds.items()), sorted(counts.items())))


def _could_prove(mistakes: int, rows: int, bound: float, risk: float) -> bool:
    """No valid test proves more from these counts than the exact binomial one, so every true certificate passes it."""
    if mistakes >= bound * rows:
        return risk >= 0.5 and rows > 0
    ways = math.lgamma(rows + 1) - math.lgamma(mistakes + 1) - math.lgamma(rows - mistakes + 1)
    chance = math.exp(ways + mistakes * math.log(bound) + (rows - mistakes) * math.log1p(-bound))
    total = 0.0
    while chance > 1e-15 * risk:  # of exactly this many mistakes, which falls quickly
        total += chance
        chance *= mistakes * (1 - bound) / ((rows - mistakes + 1) * bound)
        mistakes -= 1
    return total <= risk * (1 + 1e-6)


def _edited(fault: str) -> PolicyDefinitionError:
    message = f"certificate: {fault}; tune again, or remove the certificate"
    return PolicyDefinitionError(message, kind=ErrorKind.CERTIFICATE)
