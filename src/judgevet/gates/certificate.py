"""What `tune` proved about a cascade as a whole. No tier's policy has a certificate of its own."""

from collections.abc import Sequence
from typing import Annotated, Literal

from msgspec import Meta, Struct, to_builtins
from msgspec.structs import replace

from judgevet.documents import fingerprint
from judgevet.errors import ErrorKind, PolicyDefinitionError
from judgevet.judge import Gate
from judgevet.policy.certificate import STALE, Answerer, Reference
from judgevet.policy.validation import rules_fingerprint, wording_fingerprint

_Share = Annotated[float, Meta(gt=0, lt=1)]


class CascadeCertificate(Struct, frozen=True, kw_only=True, forbid_unknown_fields=True):
    """It bounds either `error`, against labels, or `disagreement` with the last tier, which says nothing of error.

    `rules` is a fingerprint of every tier's rules and questions, in order. `checksum` covers all the rest.
    """

    bounds: Annotated[dict[Literal["error", "disagreement"], _Share], Meta(min_length=1, max_length=1)]
    confidence: _Share
    counts: dict[str, int]
    tiers: list[Answerer]
    rules: str
    reference: Reference
    checksum: str = ""

    def sealed(self) -> CascadeCertificate:
        """The checksum does not go by the order of keys, which a formatter of JSON may change."""
        return replace(self, checksum=fingerprint(to_builtins(replace(self, checksum=""), order="sorted")))

    def check(self, gates: Sequence[Gate]) -> None:
        # Stored certificates may have a checksum of the keys in the order that they were written.
        if self.checksum not in (self.sealed().checksum, fingerprint(replace(self, checksum=""))):
            raise PolicyDefinitionError(f"certificate: it was edited, so {STALE}", kind=ErrorKind.CERTIFICATE)
        if self.rules != tiers_fingerprint(gates):
            message = f"certificate: the tiers, their rules or the questions have changed, so {STALE}"
            raise PolicyDefinitionError(message, kind=ErrorKind.CERTIFICATE)

    @property
    def promise(self) -> str:
        [(name, bound)] = self.bounds.items()
        claim = "of the rows that pass are wrong"
        if name == "disagreement":
            claim = "of the rows end otherwise than with the last tier alone. That says nothing of who is right"
        return f"with {self.confidence * 100:.4g}% confidence, at most {bound * 100:.4g}% {claim}"


def tiers_fingerprint(gates: Sequence[Gate]) -> str:
    by_tier = ((gate.policy.rules if gate.policy else (), gate.questions) for gate in gates)
    return fingerprint([(rules_fingerprint(rules), wording_fingerprint(rules, asked)) for rules, asked in by_tier])
