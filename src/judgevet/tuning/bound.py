"""The statistics: Learn-then-Test (Angelopoulos et al. 2021) with exact binomial tests.

A cut keeps the rows that the model trusts most. Cuts are tested from strict to loose, and each test asks whether the
cut's true share of wrong rows could be above the bound. Which cuts are tested, in what order and at what level never
depends on the labels that the tests see.

A plain fixed sequence stops at its first failure, and its first cuts are too thin to pass reliably. So the risk is
released step by step over the first cuts (Wiens's fallback procedure): a test that succeeds hands its level on, and a
test that fails forfeits only what had been released so far. The chance of any false success stays within the risk.
"""

import math
from collections.abc import Callable

import numpy as np
from msgspec import Struct
from numpy.typing import NDArray
from scipy.stats import binom

Floats = NDArray[np.float64]
Flags = NDArray[np.bool_]
Counts = NDArray[np.int64]

# The risk is fully released at this share of the rows that the model itself expects to be right.
_RELEASE_SPAN = 2 / 3
_MOST_CUTS = 2000


class Curve(Struct, frozen=True):
    """Cuts from strict to loose: the least trust that each keeps, its rows, and the wrong ones among them."""

    floors: Floats
    kept: Counts
    wrong: Counts
    bad_rows: int
    expected_right: float

    @classmethod
    def of(cls, trust: Floats, wrong: Flags) -> "Curve":
        """Tied rows stay together. A trust of minus infinity marks a row that no cut keeps."""
        order = np.argsort(-trust)[: np.isfinite(trust).sum()]
        ranked = trust[order]
        ends = np.flatnonzero(np.diff(ranked, append=-np.inf))
        if len(ends) > _MOST_CUTS:
            ends = ends[np.unique(np.searchsorted(ends, np.linspace(0, ends[-1], _MOST_CUTS)))]
        return cls(
            ranked[ends],
            ends + 1,
            np.cumsum(wrong[order].astype(np.int64))[ends],
            int(wrong.sum()),
            float(ranked.sum()),
        )


def loosest_pass_cut(curve: Curve, error: float, leak: float | None, risk: float) -> int | None:
    """The index of the loosest cut that is certified, if any is."""
    released = risk * np.minimum(1, curve.kept / max(1, _RELEASE_SPAN * curve.expected_right))
    allowed = allowed_mistakes(curve.kept, error, released)
    # While risk is being released, a cut that allows no more mistakes than the last is only a further way to fail.
    allows_more = np.diff(np.maximum.accumulate(allowed), prepend=-1) > 0
    tested = np.flatnonzero(allows_more | ((released == risk) & (allowed >= 0)))
    p_values = binom.cdf(curve.wrong[tested], curve.kept[tested], error)
    if leak is not None:  # both claims must be proved, so the larger p-value is one for the pair
        p_values = np.maximum(p_values, binom.cdf(curve.wrong[tested], curve.bad_rows, leak))
    loosest, forfeited = None, 0.0
    for cut, p_value, so_far in zip(tested.tolist(), p_values.tolist(), released[tested].tolist(), strict=True):
        if p_value <= so_far - forfeited and so_far > forfeited:
            loosest = cut
        else:
            forfeited = so_far
    return loosest


def tightest_review_floor(deserving_trust: Floats, miss: float, risk: float) -> float | None:
    """The highest trust below which deserving rows may fail, or None where there are too few to tell.

    Misses only grow with the floor, so this is a fixed sequence from the loosest floor up.
    """
    allowed = int(allowed_mistakes(len(deserving_trust), miss, risk))
    return None if allowed < 0 else float(np.sort(deserving_trust)[allowed])


def allowed_mistakes(rows: Counts | int, bound: float, level: Floats | float) -> Floats:
    """The most mistakes in `rows` with which the exact test still proves the bound; -1 where even none would not."""
    mistakes: Floats = binom.ppf(level, rows, bound)
    mistakes -= binom.cdf(mistakes, rows, bound) > level
    return mistakes


def exceeds(mistakes: int, rows: int, bound: float) -> float:
    """The exact p-value against the claim that the true share is within the bound."""
    return float(binom.sf(mistakes - 1, rows, bound))


def best_bound(start: float, certifies: Callable[[float], bool]) -> float | None:
    """The lowest two-digit bound above `start` that is certified."""
    bounds = [digits / 10**places for places in (5, 4, 3, 2) for digits in range(10, 100)]
    return next((bound for bound in bounds if bound > start and certifies(bound)), None)


def growth_needed(certifies: Callable[[float], bool]) -> float | None:
    """By what factor the labels would have to grow, up to a thousand."""
    return next((float(factor) for factor in np.geomspace(1.05, 1000, 120) if certifies(float(factor))), None)


def grown(curve: Curve, factor: float) -> Curve:
    """The curve that `factor` times the labels would likely show.

    A thin cut with no mistakes is weak evidence of a perfect one, so it is left out, and the rest lean to the mean.
    """
    if not len(curve.kept):
        return curve
    solid = curve.kept >= min(curve.kept[-1], max(20, curve.kept[-1] / 10))
    rate = (curve.wrong + 5 * curve.wrong[-1] / curve.kept[-1]) / (curve.kept + 5)
    kept = np.ceil(curve.kept * factor).astype(np.int64)
    wrong = np.ceil(rate * kept).astype(np.int64)
    bad_rows = math.ceil(curve.bad_rows * factor)
    return Curve(curve.floors[solid], kept[solid], wrong[solid], bad_rows, curve.expected_right * factor)
