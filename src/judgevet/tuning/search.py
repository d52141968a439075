"""From the dials' readings to tuned rules: one trust for each row, one cut, and each rule's setting at that cut."""

import math
from collections.abc import Sequence

import numpy as np
from msgspec import Struct
from msgspec.structs import replace
from scipy.optimize import minimize
from scipy.special import expit, logit

from judgevet.policy import NoulRule, Rule
from judgevet.tuning import bound
from judgevet.tuning.bound import Curve, Flags, Floats
from judgevet.tuning.dials import Dial
from judgevet.tuning.goals import Costs, Shortfall, Targets

# How far each rule's trust is moved from the model's own probability to its rank among that rule's answers.
_RANK_WEIGHT = 0.6
# From this many rows up, a share of them can be spared to learn how several rules really weigh against each other.
_PLANNING_FROM_ROWS, _PLANNING_SHARE = 2000, 0.1
_COST_CUTS = 200


class Panel:
    """One dial for each rule, over the same rows. A row is trusted as far as its least trusted rule."""

    def __init__(self, dials: Sequence[Dial], readings: Sequence[Floats]) -> None:
        self._dials, self._readings = dials, readings
        self.trusts = [dial.trust(values) for dial, values in zip(dials, readings, strict=True)]
        self.can_exclude_all = not (self.trust >= 1).any()

    def level(self) -> "Panel":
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

    def calibrate(self, right: Flags) -> None:
        """Bend each rule's trust toward its chance of being right on the first rows, whose labels these are."""
        for position, trust in enumerate(self.trusts):
            reachable, odds = np.isfinite(trust), _log_odds(trust)
            seen = reachable[: len(right)]
            slope, shift = _logistic_fit(odds[: len(right)][seen], right[seen, position])
            self.trusts[position] = np.where(reachable, expit(slope * odds + shift), -math.inf)

    @property
    def trust(self) -> Floats:
        least: Floats = np.min(self.trusts, axis=0)
        return least

    def rules_at(self, floor: float) -> list[Rule]:
        columns = zip(self._dials, self._readings, self.trusts, strict=True)
        return [dial.rule_keeping(values, np.isfinite(trust) & (trust >= floor)) for dial, values, trust in columns]


class Labelled(Struct):
    """Rows in random order. `right` has a column for each rule."""

    passing: Panel
    reviewing: Panel | None
    right: Flags
    deserved: Flags

    @property
    def wrong(self) -> Flags:
        return np.asarray(~self.right.all(axis=1))


def planning_rows(count: int, rules: int) -> int:
    """How many of the first rows shape the cuts with their labels, and so certify nothing."""
    return round(count * _PLANNING_SHARE) if rules > 1 and count >= _PLANNING_FROM_ROWS else 0


def certified_rules(rows: Labelled, rules: Sequence[Rule], targets: Targets) -> list[Rule] | Shortfall:
    count = len(rows.deserved)
    if planning := planning_rows(count, len(rules)):
        rows.passing.calibrate(rows.right[:planning])
    curve = Curve.of(rows.passing.trust[planning:], rows.wrong[planning:])
    cut = bound.loosest_pass_cut(curve, targets.error, targets.leak, targets.risk)
    if cut is None:
        return _pass_shortfall(curve, targets, count)
    passing = rows.passing.rules_at(-math.inf if cut == len(curve.floors) - 1 else curve.floors[cut])
    if rows.reviewing is None or targets.miss is None:
        return _with_reviews(passing, [rule.review for rule in rules])

    deserving = rows.reviewing.trust[planning:][rows.deserved[planning:]]
    floor = bound.tightest_review_floor(deserving, targets.miss, targets.risk)
    if floor is None and not any(rule.review for rule in rules):
        floor = -math.inf  # every row that does not pass is reviewed, so none can be missed
    elif floor is None or floor == -math.inf:
        return _miss_shortfall(deserving, targets.miss, targets.risk, count)
    return _with_reviews(passing, rows.reviewing.rules_at(floor))


def cheapest_rules(rows: Labelled, rules: Sequence[Rule], costs: Costs) -> list[Rule]:
    trust, wrong = rows.passing.trust, rows.wrong
    review_trust = np.full(len(trust), -math.inf) if rows.reviewing is None else rows.reviewing.trust
    review_floors = _floors(review_trust)
    # Rows that do not pass are reviewed if they reach the review floor, so their cost is a running sum over the floors.
    first_reached = np.searchsorted(-review_floors, -review_trust)
    change = (costs.review or 0) - costs.wrong_fail * rows.deserved
    options = []
    for floor in [*_floors(trust), *[math.inf] * rows.passing.can_exclude_all]:
        held = ~np.isfinite(trust) | (trust < floor)
        base = costs.wrong_pass * (wrong & ~held).sum() + costs.wrong_fail * (rows.deserved & held).sum()
        reviewing = np.bincount(first_reached[held], change[held], len(review_floors) + 1).cumsum()[:-1]
        options.append((base, floor, None))
        if rows.reviewing is not None:
            options.append((base + reviewing.min(), floor, review_floors[reviewing.argmin()]))
    _, floor, review_floor = min(options, key=lambda option: option[:2])
    passing = rows.passing.rules_at(floor)
    if rows.reviewing is None:
        return _with_reviews(passing, [rule.review for rule in rules])
    return passing if review_floor is None else _with_reviews(passing, rows.reviewing.rules_at(review_floor))


def _floors(trust: Floats) -> Floats:
    """Candidates from strict to loose."""
    finite = trust[np.isfinite(trust)]
    if not len(finite):
        return np.ones(1)
    return np.unique(np.quantile(finite, np.linspace(0, 1, _COST_CUTS), method="lower"))[::-1]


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


def _with_reviews(passing: Sequence[Rule], reviews: Sequence[Rule | None]) -> list[Rule]:
    return [replace(rule, review=_no_stricter(review, rule)) for rule, review in zip(passing, reviews, strict=True)]


def _no_stricter(review: Rule | None, rule: Rule) -> Rule | None:
    """A review bound inside the pass bound changes no outcome, but would puzzle a reader."""
    if isinstance(review, NoulRule) and isinstance(rule, NoulRule):
        if review.minimum is not None and rule.minimum is not None:
            return replace(review, minimum=min(review.minimum, rule.minimum))
        if review.maximum is not None and rule.maximum is not None:
            return replace(review, maximum=max(review.maximum, rule.maximum))
    return review


def _pass_shortfall(curve: Curve, targets: Targets, count: int) -> Shortfall:
    def certifies(tried: Curve = curve, error: float = targets.error, leak: float | None = targets.leak) -> bool:
        return bound.loosest_pass_cut(tried, error, leak, targets.risk) is not None

    more = _more_labels(count, bound.growth_needed(lambda factor: certifies(bound.grown(curve, factor))))
    if targets.leak is not None and certifies(leak=None):
        return Shortfall("leak", bound.best_bound(targets.leak, lambda leak: certifies(leak=leak)), more)
    return Shortfall("error", bound.best_bound(targets.error, lambda error: certifies(error=error, leak=None)), more)


def _miss_shortfall(deserving: Floats, miss: float, risk: float, count: int) -> Shortfall:
    misses = int(np.isinf(deserving).sum())

    def certifies(factor: float = 1, tried: float = miss) -> bool:
        return bool(bound.allowed_mistakes(round(len(deserving) * factor), tried, risk) >= misses * factor)

    best = bound.best_bound(miss, lambda tried: certifies(tried=tried))
    return Shortfall("miss", best, _more_labels(count, bound.growth_needed(certifies)))


def _more_labels(count: int, factor: float | None) -> int | None:
    return None if factor is None else math.ceil(count * (factor - 1))
