"""From labelled rows to tuned rules: the loosest that can be certified, or the cheapest."""

import math
from collections.abc import Callable, Sequence

import numpy as np
from msgspec import Struct
from msgspec.structs import replace

from judgevet.policy import NoulRule, Rule
from judgevet.tuning import bound
from judgevet.tuning.bound import Curve, Flags
from judgevet.tuning.evalues import Floats, e_value_below
from judgevet.tuning.goals import Costs, Shortfall, Targets
from judgevet.tuning.plan import Plan
from judgevet.tuning.ranking import Ranking

# From this many rows up, a share of them can be spared to learn how several rules really weigh against each other.
_CALIBRATION_FROM_ROWS, _CALIBRATION_SHARE = 2000, 0.1
_COST_CUTS = 200


class Rows(Struct):
    """All the answers at hand. They all shape the cuts, but only the labels of the `usable` rows may be read.

    `right` has a column for each rule. `weights` has a line for each way to count rows. `lots` are random numbers from
    0 to 1 that a row keeps when others are added.
    """

    passing: Ranking
    reviewing: Ranking | None
    usable: Flags
    right: Flags
    deserved: Flags
    weights: Floats
    lots: Floats

    @property
    def wrong(self) -> Flags:
        return np.asarray(~self.right.all(axis=1))

    @property
    def tested(self) -> Flags:
        """The rows behind a certificate. The other usable ones calibrate the rules, and so prove nothing."""
        if self.right.shape[1] > 1 and self.usable.sum() >= _CALIBRATION_FROM_ROWS:
            return self.usable & (self.lots >= _CALIBRATION_SHARE)
        return self.usable


class BoundedSearch:
    """Looks for the loosest rules within the targets. `rules` are the policy's own: the loosest that are allowed."""

    def __init__(self, rows: Rows, rules: Sequence[Rule], targets: Targets) -> None:
        self._rows, self._rules, self._targets = rows, rules, targets
        tested = rows.tested
        if (calibrating := rows.usable & ~tested).any():
            rows.passing.calibrate(calibrating, rows.right)
        trust = rows.passing.trust
        self._curve = Curve.of(trust[tested], rows.wrong[tested], rows.weights[:, tested])
        self._plan = Plan(trust)
        self._deserving = tested & rows.deserved

    def certified_rules(self) -> list[Rule] | None:
        rows, targets, floors = self._rows, self._targets, self._curve.floors
        cut = self._cut(self._curve, targets.error, targets.leak)
        if cut is None:
            return None
        passing = rows.passing.rules_at(-math.inf if cut == len(floors) - 1 else floors[cut])
        if rows.reviewing is None or targets.miss is None:
            return with_reviews(passing, [rule.review for rule in self._rules])
        trust, weights = rows.reviewing.trust[self._deserving], rows.weights[:, self._deserving]
        floor = bound.tightest_review_floor(trust, weights, targets.miss, targets.risk)
        if floor is None and not any(rule.review for rule in self._rules):
            floor = -math.inf  # every row that does not pass is reviewed, so none can be missed
        elif floor is None or floor == -math.inf:
            return None
        return with_reviews(passing, rows.reviewing.rules_at(floor))

    def shortfall(self) -> Shortfall:
        """How far off the targets are, where no rules were certified."""
        error, leak, curve = self._targets.error, self._targets.leak, self._curve
        if self._certifies(curve, error, leak):
            return self._miss_shortfall()
        more = self._more_labels(lambda factor: self._certifies(curve.grown(factor), error, leak))
        if leak is not None and self._certifies(curve, error, None):
            return Shortfall("leak", bound.best_bound(leak, lambda tried: self._certifies(curve, error, tried)), more)
        return Shortfall("error", self.best_error_bound(), more)

    def best_error_bound(self) -> float | None:
        return bound.best_bound(self._targets.error, lambda tried: self._certifies(self._curve, tried, None))

    def _miss_shortfall(self) -> Shortfall:
        rows, miss = self._rows, self._targets.miss
        assert rows.reviewing is not None
        assert miss is not None
        missed = rows.weights[:, self._deserving & np.isinf(rows.reviewing.trust)].sum(axis=1)
        deserving = rows.weights[:, self._deserving].sum(axis=1)

        def certifies(factor: float, tried: float) -> bool:
            return bool(e_value_below(missed * factor, deserving * factor, tried).min() >= 1 / self._targets.risk)

        best = bound.best_bound(miss, lambda tried: certifies(1, tried))
        return Shortfall("miss", best, self._more_labels(lambda factor: certifies(factor, miss)))

    def _more_labels(self, certifies_grown: Callable[[float], bool]) -> int | None:
        factor = bound.growth_needed(certifies_grown)
        return None if factor is None else math.ceil(self._rows.usable.sum() * (factor - 1))

    def _cut(self, curve: Curve, error: float, leak: float | None) -> int | None:
        return bound.loosest_pass_cut(curve, self._plan, error, leak, self._targets.risk)

    def _certifies(self, curve: Curve, error: float, leak: float | None) -> bool:
        return self._cut(curve, error, leak) is not None


def cheapest_rules(rows: Rows, rules: Sequence[Rule], costs: Costs) -> list[Rule]:
    trust, wrong, deserved = rows.passing.trust[rows.usable], rows.wrong[rows.usable], rows.deserved[rows.usable]
    review_trust = np.full(len(trust), -math.inf) if rows.reviewing is None else rows.reviewing.trust[rows.usable]
    review_floors = _floors(review_trust)
    # Rows that do not pass are reviewed if they reach the review floor, so their cost is a running sum over the floors.
    first_reached = np.searchsorted(-review_floors, -review_trust)
    change = (costs.review or 0) - costs.wrong_fail * deserved
    floors = list(_floors(trust))
    if rows.passing.can_exclude_all:
        floors.append(math.inf)
    options = []
    for floor in floors:
        held = ~np.isfinite(trust) | (trust < floor)
        base = costs.wrong_pass * (wrong & ~held).sum() + costs.wrong_fail * (deserved & held).sum()
        reviewing = np.bincount(first_reached[held], change[held], len(review_floors) + 1).cumsum()[:-1]
        options.append((base, floor, None))
        if rows.reviewing is not None:
            options.append((base + reviewing.min(), floor, review_floors[reviewing.argmin()]))
    _, floor, review_floor = min(options, key=lambda option: option[:2])
    passing = rows.passing.rules_at(floor)
    if rows.reviewing is None:
        return with_reviews(passing, [rule.review for rule in rules])
    return passing if review_floor is None else with_reviews(passing, rows.reviewing.rules_at(review_floor))


def _floors(trust: Floats) -> Floats:
    """Candidates from strict to loose."""
    finite = trust[np.isfinite(trust)]
    if not len(finite):
        return np.ones(1)
    return np.unique(np.quantile(finite, np.linspace(0, 1, _COST_CUTS), method="lower"))[::-1]


def with_reviews(passing: Sequence[Rule], reviews: Sequence[Rule | None]) -> list[Rule]:
    return [replace(rule, review=_no_stricter(review, rule)) for rule, review in zip(passing, reviews, strict=True)]


def _no_stricter(review: Rule | None, rule: Rule) -> Rule | None:
    """A review threshold inside the pass threshold changes no outcome, but would puzzle a reader."""
    if isinstance(review, NoulRule) and isinstance(rule, NoulRule):
        if review.minimum is not None and rule.minimum is not None:
            return replace(review, minimum=min(review.minimum, rule.minimum))
        if review.maximum is not None and rule.maximum is not None:
            return replace(review, maximum=max(review.maximum, rule.maximum))
    return review
