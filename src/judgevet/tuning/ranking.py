"""One order of the rows, from most to least trusted, for a policy of any number of rules."""

import math
from collections.abc import Sequence

import numpy as np
from scipy.optimize import minimize
from scipy.special import expit, logit

from judgevet.policy import Rule
from judgevet.tuning.bound import Flags
from judgevet.tuning.evalues import Floats
from judgevet.tuning.thresholds import Threshold

# How far each rule's trust is moved from the model's own probability to its rank among that rule's answers.
_RANK_WEIGHT = 0.6
# Before any label is seen: the log-odds that a model's middle answer is right, and how they rise with its rank.
_USUAL_ODDS, _USUAL_SPREAD = 2.0, 0.8


class Ranking:
    """One threshold for each rule, over the same rows. A row is trusted as far as its least trusted rule."""

    def __init__(self, thresholds: Sequence[Threshold], readings: Sequence[Floats]) -> None:
        self._thresholds, self._readings = thresholds, readings
        self.trusts = [threshold.trust(values) for threshold, values in zip(thresholds, readings, strict=True)]
        self.can_exclude_all = not (self.trust >= 1).any()

    def level(self) -> Ranking:
        """Put the rules on one scale, without labels.

        One floor on the raw probabilities is best where every question is well calibrated, but one timid or boastful
        question ruins it. Cutting each rule at the same rank is immune to that. A blend loses little in either case.
        """
        ranked = {
            position: np.sort(_log_odds(trust[np.isfinite(trust)]))
            for position, trust in enumerate(self.trusts)
            if len(np.unique(trust[np.isfinite(trust)])) > 1
        }
        if len(ranked) > 1:
            shares = np.linspace(0, 1, 1001)
            typical = np.mean([np.quantile(odds, shares) for odds in ranked.values()], axis=0)
            for position, ordered in ranked.items():
                trust = self.trusts[position]
                odds = _log_odds(trust)
                by_rank = np.interp(np.searchsorted(ordered, odds, "right") / len(ordered), shares, typical)
                blend = expit(_RANK_WEIGHT * by_rank + (1 - _RANK_WEIGHT) * odds)
                self.trusts[position] = np.where(np.isfinite(trust), blend, -math.inf)
        return self

    def by_rank(self) -> Ranking:
        """Keep only each rule's order. A chat model says 0.999 of most rows, and its surest differ in later digits."""
        for position, trust in enumerate(self.trusts):
            ordered = np.sort(trust[np.isfinite(trust)])
            ranks = (np.searchsorted(ordered, trust) + np.searchsorted(ordered, trust, "right")) / 2
            odds = _USUAL_ODDS + _USUAL_SPREAD * logit(0.01 + 0.98 * ranks / max(1, len(ordered)))
            self.trusts[position] = np.where(np.isfinite(trust), expit(odds), -math.inf)
        return self

    def calibrate(self, rows: Flags, right: Flags) -> None:
        """Bend each rule's trust toward its chance of being right on `rows`. `right` has a column for each rule."""
        for position, trust in enumerate(self.trusts):
            self.trusts[position] = chances_right(trust, rows, right[:, position])

    @property
    def trust(self) -> Floats:
        least: Floats = np.min(self.trusts, axis=0)
        return least

    def rules_at(self, floor: float) -> list[Rule]:
        columns = zip(self._thresholds, self._readings, self.trusts, strict=True)
        return [each.rule_keeping(values, np.isfinite(trust) & (trust >= floor)) for each, values, trust in columns]


def chances_right(trust: Floats, known: Flags, right: Flags) -> Floats:
    """Each row's `trust`, bent to fit how often the `known` rows are `right`."""
    reachable, odds = np.isfinite(trust), _log_odds(trust)
    slope, shift = _logistic_fit(odds[reachable & known], right[reachable & known])
    return np.asarray(np.where(reachable, expit(slope * odds + shift), -math.inf))


def _logistic_fit(odds: Floats, right: Flags) -> tuple[float, float]:
    """A slope above 0 and a shift, held near 1 and 0 as far as the labels say nothing against that."""
    sign = np.where(right, 1, -1)

    def loss(fit: Floats) -> float:
        misfit = np.logaddexp(0, -sign * (np.exp(fit[0]) * odds + fit[1])).sum()
        return float(misfit + 2 * fit[0] ** 2 + fit[1] ** 2 / 3)

    log_slope, shift = minimize(loss, np.zeros(2)).x
    return math.exp(log_slope), shift


def _log_odds(trust: Floats) -> Floats:
    """Kept finite, so that an answer of exactly 1 does not outweigh everything."""
    odds: Floats = logit(np.clip(trust, 0, 1) * 0.998 + 0.001)
    return odds
