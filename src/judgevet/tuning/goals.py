"""What tuning aims at, and how far off it was when it could not get there."""

import math

from msgspec import Struct

from judgevet.errors import UsageError
from judgevet.policy.certificate import Bound


class Targets(Struct, frozen=True):
    """Upper bounds that must all hold together, with `confidence`.

    `error` is wrong passes over passes, `miss` wrong fails over deserving rows, and `leak` wrong passes over bad rows.
    """

    error: float
    miss: float | None = None
    leak: float | None = None
    confidence: float = 0.95

    def __post_init__(self) -> None:
        shares = {f"max_{name}": bound for name, bound in self.bounds.items()}
        for name, share in {**shares, "confidence": self.confidence}.items():
            if not 0 < share < 1:
                raise UsageError(f"`{name}` must be a share above 0 and below 1; write 5% as 0.05")

    @property
    def bounds(self) -> dict[Bound, float]:
        given: dict[Bound, float | None] = {"error": self.error, "miss": self.miss, "leak": self.leak}
        return {name: bound for name, bound in given.items() if bound is not None}

    @property
    def risk(self) -> float:
        """The chance of being wrong that each search may spend: one finds the pass floors, one the review floors."""
        return (1 - self.confidence) / (1 if self.miss is None else 2)


class Costs(Struct, frozen=True):
    """In any one unit. Without `review`, no review predicates are added."""

    wrong_pass: float
    wrong_fail: float
    review: float | None = None

    def __post_init__(self) -> None:
        if not all(0 <= cost < math.inf for cost in (self.wrong_pass, self.wrong_fail, self.review or 0)):
            raise UsageError("a cost must be a finite number, and not negative")


class Shortfall(Struct, frozen=True):
    """`bound` could not be certified. `best` is what could; `more_labels` is None where no number would do."""

    bound: str
    best: float | None
    more_labels: int | None


MEANINGS = {
    "error": "of the rows that pass are wrong",
    "miss": "of the rows that deserve to pass fail",
    "leak": "of the bad rows pass",
}


def percent(share: float) -> str:
    return f"{share * 100:.4g}%"


def promise(bounds: dict[Bound, float], confidence: float) -> str:
    claims = (f"at most {percent(bound)} {MEANINGS[name]}" for name, bound in bounds.items())
    return f"with {percent(confidence)} confidence, {', and '.join(claims)}"
