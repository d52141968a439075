"""Rules and policies as values. Each refuses, when it is made, whatever is wrong without knowing the questions.

A message starts with the field's place in the JSON grammar, and never quotes a value: a policy may be private.
"""

import sys
from collections.abc import Sequence
from typing import Any

from msgspec import Struct
from msgspec.structs import force_setattr

from judgevet.errors import PolicyDefinitionError
from judgevet.policy.certificate import Certificate


class _Labels(Struct, frozen=True):
    labels: Sequence[str]

    def __post_init__(self) -> None:
        labels = self.labels
        if not isinstance(labels, list | tuple) or not all(isinstance(label, str) for label in labels):
            raise PolicyDefinitionError("choice: the labels must be a list of strings")
        if len(set(labels)) != len(labels):
            raise PolicyDefinitionError("choice: a label is listed twice")
        force_setattr(self, "labels", tuple(labels))


class In(_Labels, frozen=True):
    """Any of these labels."""


class NotIn(_Labels, frozen=True):
    """Any label but these."""


class NoulRule(Struct, frozen=True):
    name: str
    minimum: float | None = None
    maximum: float | None = None
    review: NoulRule | None = None

    def __post_init__(self) -> None:
        _check_rule(self)
        _settle_range(self, "noul", 1.0)


class ChoiceRule(Struct, frozen=True):
    name: str
    choice: str | In | NotIn
    min_confidence: float | None = None
    min_probability: float | None = None
    review: ChoiceRule | None = None

    def __post_init__(self) -> None:
        _check_rule(self)
        if not isinstance(self.choice, str | In | NotIn):
            raise PolicyDefinitionError('choice: must be a label, {"in": [...]} or {"not_in": [...]}')
        _settle_floors(self)

    def accepts(self, label: str) -> bool:
        if isinstance(self.choice, str):
            return label == self.choice
        return (label in self.choice.labels) == isinstance(self.choice, In)


class ScoreRule(Struct, frozen=True):
    name: str
    minimum: float | None = None
    maximum: float | None = None
    min_confidence: float | None = None
    level: int | None = None
    min_probability: float | None = None
    review: ScoreRule | None = None

    def __post_init__(self) -> None:
        _check_rule(self)
        _settle_floors(self)
        if self.level is None:
            _settle_range(self, "score", sys.float_info.max)
        elif type(self.level) is not int or self.level < 0:
            raise PolicyDefinitionError("score.level: must be a level's position, a whole number from 0")
        elif self.minimum is not None or self.maximum is not None:
            raise PolicyDefinitionError("score: level excludes min and max; keep one or the other")

    def accepts(self, level: int) -> bool:
        if self.level is not None:
            return level == self.level
        return (self.minimum or 0) <= level and (self.maximum is None or level <= self.maximum)


Rule = NoulRule | ChoiceRule | ScoreRule


class Policy(Struct, frozen=True):
    """Rules that must all pass. `version` and `description` are the author's own notes."""

    rules: Sequence[Rule]
    version: str | int | None = None
    description: str | None = None
    certificate: Certificate | None = None

    def __post_init__(self) -> None:
        if not isinstance(self.rules, list | tuple) or not self.rules:
            raise PolicyDefinitionError("rules: must be a list of at least one rule")
        force_setattr(self, "rules", tuple(self.rules))
        first_use: dict[str, int] = {}
        for position, rule in enumerate(self.rules):
            if not isinstance(rule, Rule):
                raise PolicyDefinitionError(f"rules[{position}]: must be a NoulRule, ChoiceRule or ScoreRule")
            if (first := first_use.setdefault(rule.name, position)) != position:
                raise PolicyDefinitionError(
                    f"rules[{position}].question: rules[{first}] has the same question; merge them into one rule"
                )
        if self.version is not None and type(self.version) not in (str, int):
            raise PolicyDefinitionError("version: must be a string or a whole number")
        if self.description is not None and not isinstance(self.description, str):
            raise PolicyDefinitionError("description: must be a string")


def _check_rule(rule: Rule) -> None:
    if not isinstance(rule.name, str) or not rule.name:
        raise PolicyDefinitionError("question: must be a question's id")
    review = rule.review
    if review is not None and (type(review) is not type(rule) or review.name != rule.name or review.review):
        raise PolicyDefinitionError("review: must be one predicate of the same type, on the same question")


def _settle_range(rule: NoulRule | ScoreRule, place: str, most: float) -> None:
    _settle_threshold(rule, "minimum", f"{place}.min", most)
    _settle_threshold(rule, "maximum", f"{place}.max", most)
    if rule.minimum is None and rule.maximum is None:
        raise PolicyDefinitionError(f"{place}: needs a threshold; give min, max or both")
    if rule.minimum is not None and rule.maximum is not None and rule.minimum > rule.maximum:
        raise PolicyDefinitionError(f"{place}: min is above max, so nothing could pass")


def _settle_floors(rule: ChoiceRule | ScoreRule) -> None:
    _settle_threshold(rule, "min_confidence", "confidence.min", 1.0)
    _settle_threshold(rule, "min_probability", "probability.min", 1.0)


def _settle_threshold(rule: Rule, field: str, place: str, most: float) -> None:
    threshold: Any = getattr(rule, field)
    if threshold is None:
        return
    if isinstance(threshold, bool) or not isinstance(threshold, int | float) or not 0 <= threshold <= most:
        span = "between 0 and 1" if most == 1 else "from 0 up"
        raise PolicyDefinitionError(f"{place}: must be a finite number {span}, without quotes")
    force_setattr(rule, field, float(threshold))


def require_one_sided(rules: Sequence[Rule]) -> None:
    for position, rule in enumerate(rules):
        for predicate in (rule, rule.review):
            if isinstance(predicate, NoulRule) and None not in (predicate.minimum, predicate.maximum):
                raise PolicyDefinitionError(
                    f"rules[{position}]: a Noul rule with both min and max has no right answer; keep one"
                )
