"""What `judgevet tune` proved about a policy, and the conditions under which that holds."""

from typing import Annotated, Literal

from msgspec import Meta, Struct

from judgevet.errors import PolicyAnswerError, PolicyDefinitionError

Bound = Literal["error", "miss", "leak"]
_Share = Annotated[float, Meta(gt=0, lt=1)]
STALE = "its error bound no longer holds; run judgevet tune again, or remove the certificate"


class Fingerprints(Struct, frozen=True, forbid_unknown_fields=True):
    rules: str
    questions: str
    data: str
    witnesses: str


class Certificate(Struct, frozen=True, kw_only=True, omit_defaults=True, forbid_unknown_fields=True):
    """`bounds` holds "error", and "miss" and "leak" where they were asked for; `counts` the rows behind them."""

    model: str
    provider: str | None = None
    confidence: _Share
    bounds: dict[Bound, _Share]
    counts: dict[str, int]
    fingerprints: Fingerprints

    def __post_init__(self) -> None:
        if "error" not in self.bounds:
            raise PolicyDefinitionError("certificate: it has no error bound", kind="certificate")

    def check_model(self, model: str | None) -> None:
        if model is None:
            raise PolicyAnswerError(
                "the policy is certified for one model; pass model=response.model to evaluate_policy",
                kind="certificate",
            )
        if model != self.model:
            raise PolicyAnswerError(
                f"the answers come from {model!r}, but the policy was certified for another model. "
                f"Give --model the certificate's model, or its folder; with this one, {STALE}",
                kind="certificate",
            )
