"""The one statistical test: an e-value that a share is below, or above, a bound.

Each label settles a bet against the bound, and the e-value is what a stake of 1 has grown to. Where the bound is not
truly met, the bets are at best fair, so the chance that the e-value *ever* reaches 1 / risk is at most the risk
(Ville's inequality). That holds however often a user adds labels and looks again, unlike a binomial test.

A bet is a likelihood ratio for one guess at the true share. Bold guesses win soonest on a good model, and timid ones
win in the end on a model that is only just good enough, so the stake is spread over both. The e-value depends on the
counts alone, not on the order of the rows. Counts may be fractions, as when copies of a state share one row's weight.
"""

import math

import numpy as np
from numpy.typing import ArrayLike, NDArray
from scipy.special import rel_entr

Floats = NDArray[np.float64]

WINNING = 20  # the e-value that 95% confidence takes, for which the bets are made
# Each guess is the one that needs this many rows to win, and gets this share of the stake.
_STAKES_BELOW = {45: 0.08, 180: 0.78, 720: 0.1, 3000: 0.025, 12_000: 0.01, 100_000: 0.005}
# A bound that is badly broken should show within a few rows.
_STAKES_ABOVE = {10: 0.15, 45: 0.25, 180: 0.4, 720: 0.12, 3000: 0.06, 30_000: 0.02}
_GUESSES = 1 - np.geomspace(0.98, 1e-4, 200)  # as shares of the bound, from bold to timid
_LARGEST_LOG = 60.0


def e_value_below(count: ArrayLike, total: ArrayLike, bound: float) -> Floats:
    """How strongly `count` of `total` shows that the true share is below `bound`."""
    return _spread_winnings(count, total, bound, _STAKES_BELOW)


def e_value_above(count: ArrayLike, total: ArrayLike, bound: float) -> Floats:
    """How strongly `count` of `total` shows that the true share is above `bound`."""
    return _spread_winnings(np.asarray(total) - np.asarray(count), total, 1 - bound, _STAKES_ABOVE)


def winnings(count: ArrayLike, total: ArrayLike, bound: float, rows_to_win: ArrayLike) -> Floats:
    """The e-value of one bet: that the true share is the one below `bound` that takes `rows_to_win` rows to prove."""
    guesses = _GUESSES * bound
    rows_needed = math.log(WINNING) / growth_rate(guesses, bound)
    guess = np.interp(np.asarray(rows_to_win, float), rows_needed, guesses)
    from_counted = np.multiply(count, np.log(guess / bound))
    from_the_rest = (np.asarray(total) - np.asarray(count)) * np.log((1 - guess) / (1 - bound))
    return np.asarray(np.exp(np.minimum(from_counted + from_the_rest, _LARGEST_LOG)))


def growth_rate(share: ArrayLike, bound: float) -> Floats:
    """What each row adds, on average, to the logarithm of the best bet's winnings, if `share` is the truth."""
    return np.asarray(rel_entr(share, bound) + rel_entr(1 - np.asarray(share), 1 - bound))


def _spread_winnings(count: ArrayLike, total: ArrayLike, bound: float, stakes: dict[int, float]) -> Floats:
    by_bet = winnings(np.expand_dims(count, -1), np.expand_dims(total, -1), bound, list(stakes))
    return np.asarray(by_bet @ list(stakes.values()))
