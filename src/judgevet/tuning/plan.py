"""Where the tests start, and how boldly they bet. The plan reads the model's answers, and never a label.

No one bet suits every sample: with few labels only a bold one can win, and with many a timid one certifies more rows.
So the stake is shared between bets that are each made for one number of labels. Most of it goes to the sizes that
people label first, since with thousands of rows a smaller stake costs little.
"""

import math
from typing import NamedTuple

import numpy as np

from judgevet.tuning.evalues import WINNING, Floats, growth_rate

_MOST_RANKS = 2000
# As shares of the rows that the model expects to be right. The range limits the harm of a timid or a boastful model.
_MAIN_START_RANGE = (0.25, 0.55)
_NARROW, _WIDE = np.linspace(0.94, 1.06, 7), np.linspace(0.6, 1.2, 7)
_EVERYWHERE = np.linspace(0.025, 1, 20)
# For each bet: its number of labels, its stake, and its starts as multiples of the main one. The last bets start
# everywhere, so that with enough labels a misplaced main start does not matter.
_BETS = (
    (100, 0.15, _NARROW),
    (300, 0.59, _NARROW),
    (750, 0.2, _WIDE),
    (2500, 0.035, _WIDE),
    (5000, 0.02, None),
    (100_000, 0.005, None),
)


class Bet(NamedTuple):
    """`starts` are floors, which share the `stake` equally."""

    labels: int
    stake: float
    starts: Floats


class Plan:
    """`trust` is that of all the answers at hand, whether or not they have a label."""

    def __init__(self, trust: Floats) -> None:
        ranked = np.sort(trust[np.isfinite(trust)])[::-1]
        step = max(1, len(ranked) // _MOST_RANKS)
        self._ranked = ranked[::step]
        self._share_of_a_rank = step / max(1, len(trust))

    def shares_kept(self, floors: Floats) -> Floats:
        return np.asarray(np.searchsorted(-self._ranked, -floors, "right") * self._share_of_a_rank, float)

    def bets(self, error: float) -> list[Bet]:
        ranked, main = self._ranked, self._main_start(error)
        bets = []
        for labels, stake, spread in _BETS:
            if spread is None:
                ranks = _EVERYWHERE * len(ranked)
            elif spread is _NARROW:
                ranks = spread * max(main, self._flawless_start(error, labels))
            else:
                ranks = spread * main
            bets.append(Bet(labels, stake, ranked[np.minimum(ranks.astype(int), len(ranked) - 1)]))
        return bets

    def _main_start(self, error: float) -> float:
        """The rank of the cut that the model expects to be proved soonest."""
        kept = np.arange(1, len(self._ranked) + 1)
        expected_error = np.minimum(np.cumsum(1 - self._ranked) / kept, error)
        soonest = kept[np.argmax(kept * growth_rate(expected_error, error))]
        least, most = np.multiply(_MAIN_START_RANGE, self._ranked.sum())
        return float(np.clip(soonest, least, most))

    def _flawless_start(self, error: float, labels: int) -> float:
        """The rank before which even flawless rows would be too few among so many labels, with a little to spare."""
        share = 1.12 * math.log(WINNING) / (error * labels)
        if share > 1:  # no start would do for so few labels, so this bet joins the next
            share /= 3
        return min(share / self._share_of_a_rank, 0.95 * len(self._ranked))
