"""How a rule can be made stricter or looser.

A threshold reads each answer, turns the readings into a trust from 0 to 1 (minus infinity where no setting would
accept the row), and gives the rule that accepts just the rows that a cut kept. None of them sees a label.
"""

import math
from decimal import ROUND_FLOOR, Decimal
from typing import Any, Protocol

import numpy as np
from msgspec.structs import replace

from judgevet.answers import ChoiceAnswer, ScoreAnswer
from judgevet.policy import ChoiceRule, NotIn, NoulRule, Rule, ScoreRule
from judgevet.policy.clauses import clauses_of, probability
from judgevet.policy.validation import ValidatedRule
from judgevet.tuning.bound import Flags
from judgevet.tuning.evalues import Floats

_OTHER_LABEL_TRUST = 0.25


class Threshold(Protocol):
    surest: float  # the reading that every setting accepts

    def read(self, answer: Any) -> float: ...

    def trust(self, readings: Floats) -> Floats: ...

    def rule_keeping(self, readings: Floats, kept: Flags) -> Rule: ...


class Floor:
    """Tightens a Noul's `min` or `max`, or raises `probability.min`. The rule as given is the loosest setting."""

    def __init__(self, rule: Rule, levels: int = 0) -> None:
        self._rule = replace(rule, review=None)
        self._clauses = clauses_of(rule)
        self._from_above = isinstance(rule, NoulRule) and rule.minimum is None
        self.surest = 0.0 if self._from_above else 1.0
        self._has_floor = not isinstance(rule, ScoreRule) or any(map(rule.accepts, range(levels)))

    def read(self, answer: Any) -> float:
        """Higher is safer. NaN stands for an answer with nothing to put a floor on."""
        for clause in self._clauses:
            if not clause.holds(clause.read(answer)):
                return -math.inf
        if isinstance(self._rule, NoulRule):
            return float(-answer.noul if self._from_above else answer.noul)
        measure = probability(self._rule, answer) if self._has_floor else None
        return math.nan if measure is None else min(1.0, measure)

    def trust(self, readings: Floats) -> Floats:
        """Under a floor, an answer without probabilities has no verdict. Where none has any, there is no floor."""
        unknown = -math.inf if np.isfinite(readings).any() else 1.0
        trust = 1 + readings if self._from_above else readings
        return np.where(np.isnan(readings), unknown, trust)

    def rule_keeping(self, readings: Floats, kept: Flags) -> Rule:
        dropped = readings[~kept & np.isfinite(readings)]
        if len(dropped):
            floor = _shortest_decimal(float(dropped.max()), float(readings[kept].min(initial=self.surest)))
        elif np.isnan(readings[~kept]).any():
            floor = getattr(self._rule, "min_probability", None) or 0.0
        else:
            return self._rule
        if not isinstance(self._rule, NoulRule):
            return replace(self._rule, min_probability=floor)
        return replace(self._rule, maximum=abs(floor)) if self._from_above else replace(self._rule, minimum=floor)


class AnyLabel:
    """Reviews the labels that a Choice rule accepts, or else all labels.

    Nothing in between is safe: a list of labels picked from the sample would only memorise where its misses fell.
    """

    surest = 1.0

    def __init__(self, rule: ChoiceRule) -> None:
        self._rule = rule

    def read(self, answer: ChoiceAnswer) -> float:
        return 1.0 if self._rule.accepts(answer.choice) else _OTHER_LABEL_TRUST

    def trust(self, readings: Floats) -> Floats:
        return readings

    def rule_keeping(self, readings: Floats, kept: Flags) -> Rule:
        return ChoiceRule(self._rule.name, NotIn(()) if kept.all() else self._rule.choice)


class WiderRange:
    """Widens a Score rule's range on both sides."""

    surest = 0.0

    def __init__(self, rule: ScoreRule, levels: int) -> None:
        self._name = rule.name
        self._top = levels - 1
        self._low: float = (rule.minimum or 0) if rule.level is None else rule.level
        self._high: float = (self._top if rule.maximum is None else rule.maximum) if rule.level is None else rule.level

    def read(self, answer: ScoreAnswer) -> float:
        return max(0, self._low - answer.score, answer.score - self._high)

    def trust(self, readings: Floats) -> Floats:
        return np.exp(-2 * readings)  # only the order matters, and a scale like that of a probability

    def rule_keeping(self, readings: Floats, kept: Flags) -> Rule:
        reach = self._top if kept.all() else float(readings[kept].max(initial=0))
        # Rounded outward, which can only lower the misses.
        low, high = math.floor((self._low - reach) * 100) / 100, math.ceil((self._high + reach) * 100) / 100
        return ScoreRule(self._name, max(0, low), high if high < self._top else None)


def pass_threshold(checked: ValidatedRule) -> Floor:
    return Floor(checked.rule, len(checked.question.criteria or ()))


def review_threshold(checked: ValidatedRule) -> Threshold:
    """A review predicate in the policy is the loosest allowed. Without one, it may be as loose as it needs to be."""
    rule, criteria = checked.rule, checked.question.criteria or ()
    if rule.review is not None:
        return Floor(rule.review, len(criteria))
    if isinstance(rule, NoulRule):
        return Floor(any_answer(rule))
    if isinstance(rule, ChoiceRule):
        return AnyLabel(rule)
    return WiderRange(rule, len(criteria))


def any_answer(rule: Rule) -> Rule:
    """A predicate of the same type that every answer meets."""
    if isinstance(rule, NoulRule):
        return NoulRule(rule.name, maximum=1) if rule.minimum is None else NoulRule(rule.name, minimum=0)
    return ChoiceRule(rule.name, NotIn(())) if isinstance(rule, ChoiceRule) else ScoreRule(rule.name, 0)


def _shortest_decimal(above: float, at_most: float) -> float:
    """Any floor between two readings keeps the same rows, so take the one that reads best."""
    exact = Decimal(repr(at_most))
    floors = (float(exact.quantize(Decimal(1).scaleb(-places), ROUND_FLOOR)) for places in range(1, 20))
    return next((floor for floor in floors if floor > above), at_most)
