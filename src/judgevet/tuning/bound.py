"""Which cut can be certified: Learn-then-Test (Angelopoulos et al. 2021), with e-values in place of p-values.

A cut keeps the rows that the model trusts most. The stake is shared between several starting cuts. From each start, the
cuts are taken from strict to loose, and a start supports a cut with the least e-value on the way there. A cut is
certified when its support from all starts reaches 1 / risk.

Why that holds whenever the user stops: on the way from a start to a cut that breaks the bound, there is a first such
cut, and the start's support is at most that one's e-value. So the support of every cut that breaks the bound is at most
one fixed average of fair bets, which reaches 1 / risk with a chance of at most the risk.

The starts and their bets are planned from the model's answers alone, and never from a label that is tested.
"""

from collections.abc import Callable

import numpy as np
from msgspec import Struct
from numpy.typing import NDArray

from judgevet.tuning.evalues import Floats, e_value_below, growth_rate, winnings
from judgevet.tuning.plan import Plan

Flags = NDArray[np.bool_]

_MOST_CUTS = 2000


class Curve(Struct, frozen=True):
    """Cuts from strict to loose: the least trust that each keeps, its rows, and the wrong ones among them.

    `kept`, `wrong` and `bad` have one line for each way to count rows. The bound has to hold under all of them.
    """

    floors: Floats
    kept: Floats
    wrong: Floats
    bad: Floats

    @classmethod
    def of(cls, trust: Floats, wrong: Flags, weights: Floats) -> Curve:
        """Tied rows stay together. A trust of minus infinity marks a row that no cut keeps."""
        order = np.argsort(-trust)[: np.isfinite(trust).sum()]
        ranked = trust[order]
        ends = np.flatnonzero(np.diff(ranked, append=-np.inf))
        if len(ends) > _MOST_CUTS:
            ends = ends[np.unique(np.searchsorted(ends, np.linspace(0, ends[-1], _MOST_CUTS)))]
        mistakes = weights * wrong
        return cls(
            floors=ranked[ends],
            kept=weights[:, order].cumsum(axis=1)[:, ends],
            wrong=mistakes[:, order].cumsum(axis=1)[:, ends],
            bad=mistakes.sum(axis=1, keepdims=True),
        )

    def grown(self, factor: float) -> Curve:
        """The curve that `factor` times the labels would likely show.

        A thin cut with no mistakes is far from a perfect one, so each cut's error leans to the mean.
        """
        mean = self.wrong[:, -1:] / self.kept[:, -1:]
        error = (self.wrong + 5 * mean) / (self.kept + 5)
        return Curve(self.floors, self.kept * factor, error * self.kept * factor, self.bad * factor)


def loosest_pass_cut(curve: Curve, plan: Plan, error: float, leak: float | None, risk: float) -> int | None:
    """The index of the loosest cut that is certified, if any is."""
    # No bet wins more than one on the very share that was seen. Most cuts that fail are known by this, and quickly.
    best_log = curve.kept * growth_rate(np.minimum(curve.wrong / curve.kept, error), error)
    if not (best_log.min(axis=0) >= -np.log(risk)).any():
        return None
    # A cut has several claims to prove, and is as strong as the weakest.
    on_leaks = np.inf if leak is None else e_value_below(curve.wrong, curve.bad, leak).min(axis=0)
    shares = plan.shares_kept(curve.floors)
    support = np.zeros(len(shares))
    for bet in plan.bets(error):
        on_errors = winnings(curve.wrong, curve.kept, error, bet.labels * shares).min(axis=0)
        e_values = np.minimum(on_errors, on_leaks)
        for first in np.minimum(np.searchsorted(-curve.floors, -bet.starts), len(shares) - 1):
            support[first:] += bet.stake / len(bet.starts) * np.minimum.accumulate(e_values[first:])
    certified = np.flatnonzero(support >= 1 / risk)
    return int(certified[-1]) if len(certified) else None


def tightest_review_floor(trust: Floats, weights: Floats, miss: float, risk: float) -> float | None:
    """The highest trust below which these deserving rows may fail, or None where there are too few to tell.

    Misses only grow with the floor, so one start is enough: the loosest floor.
    """
    order = np.argsort(trust)
    ranked = weights[:, order]
    missed = ranked.cumsum(axis=1) - ranked
    e_values = e_value_below(missed, ranked.sum(axis=1, keepdims=True), miss).min(axis=0)
    certified = np.flatnonzero(e_values >= 1 / risk)
    return float(trust[order[certified[-1]]]) if len(certified) else None


def best_bound(start: float, certifies: Callable[[float], bool]) -> float | None:
    """The lowest two-digit bound above `start` that is certified."""
    bounds = [digits / 10**places for places in (5, 4, 3, 2) for digits in range(10, 100)]
    return next((bound for bound in bounds if bound > start and certifies(bound)), None)


def growth_needed(certifies: Callable[[float], bool]) -> float | None:
    """By what factor the labels would have to grow, up to a thousand."""
    return next((float(factor) for factor in np.geomspace(1.05, 1000, 120) if certifies(float(factor))), None)
