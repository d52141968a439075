"""What `judgevet tune` proved about a policy, and the conditions under which that holds."""

from msgspec import Struct

from judgevet.errors import PolicyAnswerError

STALE = "so its error bound no longer holds; run judgevet tune again, or remove the certificate"


class Fingerprints(Struct, frozen=True, forbid_unknown_fields=True):
    rules: str
    questions: str
    data: str


class Certificate(Struct, frozen=True, kw_only=True, omit_defaults=True, forbid_unknown_fields=True):
    """`bounds` holds "error", and "miss" and "leak" where they were asked for; `counts` the rows behind them."""

    model: str
    provider: str | None = None
    confidence: float
    bounds: dict[str, float]
    counts: dict[str, int]
    fingerprints: Fingerprints

    def check_model(self, model: str | None) -> None:
        if model is None:
            raise PolicyAnswerError(
                "the policy is certified for one model; pass model=response.model to evaluate_policy",
                kind="certificate",
            )
        if model != self.model:
            raise PolicyAnswerError(
                f"the answers come from {model!r}, but the policy was certified for another model, {STALE}; "
                "or pin the certificate's model with --model",
                kind="certificate",
            )
