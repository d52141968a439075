"""What a rule means: a list of comparisons, each on one measure of the answer."""

from collections.abc import Callable, Iterator
from decimal import Decimal
from functools import partial
from operator import attrgetter, eq, ge, le
from typing import Any

from msgspec import Struct

from judgevet.answers import ChoiceAnswer, ScoreAnswer
from judgevet.policy.rules import ChoiceRule, In, NoulRule, Rule, ScoreRule


class Clause(Struct, frozen=True):
    """`read` gives the measure, or None where the provider left out what it takes; `holds` tests it."""

    measure: str
    read: Callable[[Any], Any]
    holds: Callable[[Any], bool]
    requirement: str
    threshold: float | None = None
    quote: str = ""

    def shown(self, value: Any) -> Any:
        """For people: few digits, but enough to stay on the value's own side of the threshold. 0.7996 is never 0.8."""
        if (threshold := self.threshold) is None:
            return f"{self.quote}{value}{self.quote}"
        digits = 3
        while _side(round(value, digits), threshold) != _side(value, threshold):
            digits += 1
        return round(value, digits)


def _side(value: float, threshold: float) -> str:
    return "above" if value > threshold else "below" if value < threshold else "on"


def clauses_of(rule: Rule) -> tuple[Clause, ...]:
    return tuple(_clauses(rule))


def requirements(rule: Rule | None) -> str:
    return " and ".join(f"{clause.measure} {clause.requirement}" for clause in _clauses(rule)) if rule else ""


def describe(rule: Rule | None) -> str:
    """For people, who should not have to work out what an empty list excludes."""
    return requirements(rule).replace("choice not in []", "any label") or "never"


def probability(rule: ChoiceRule | ScoreRule, answer: ChoiceAnswer | ScoreAnswer) -> float | None:
    """What `probability.min` bounds: the selected label's probability, or the accepted levels' total."""
    if answer.probabilities is None:
        return None
    if isinstance(answer, ChoiceAnswer):
        return answer.probabilities[answer.choice]
    assert isinstance(rule, ScoreRule)
    # In binary, 0.1 + 0.7 falls short of 0.8.
    return float(sum(Decimal(repr(share)) for level, share in answer.probabilities.items() if rule.accepts(level)))


def likeliest_level(answer: ScoreAnswer) -> int | None:
    """On a tie, the lowest."""
    shares = answer.probabilities
    return None if shares is None else max(sorted(shares), key=shares.__getitem__)


def _clauses(rule: Rule) -> Iterator[Clause]:
    if isinstance(rule, ChoiceRule):
        yield Clause("choice", attrgetter("choice"), rule.accepts, _label_requirement(rule), quote="'")
    elif isinstance(rule, ScoreRule) and rule.level is not None:
        yield Clause("score level", likeliest_level, partial(eq, rule.level), f"== {rule.level}")
    else:
        measure = "noul" if isinstance(rule, NoulRule) else "score"
        yield from _thresholds(measure, attrgetter(measure), rule.minimum, rule.maximum)
    if not isinstance(rule, NoulRule):
        yield from _thresholds("confidence", attrgetter("confidence"), rule.min_confidence)
        yield from _thresholds("probability", partial(probability, rule), rule.min_probability)


def _thresholds(
    measure: str, read: Callable[[Any], Any], least: float | None, most: float | None = None
) -> Iterator[Clause]:
    if least is not None:
        yield Clause(measure, read, partial(le, least), f">= {least}", least)
    if most is not None:
        yield Clause(measure, read, partial(ge, most), f"<= {most}", most)


def _label_requirement(rule: ChoiceRule) -> str:
    if isinstance(rule.choice, str):
        return f"== '{rule.choice}'"
    return f"{'in' if isinstance(rule.choice, In) else 'not in'} {list(rule.choice.labels)}"


def sureness_of(rule: Rule, answer: Any) -> float | None:
    """The probability that the model gives to what the rule's floor is about."""
    if isinstance(rule, NoulRule):
        return float(answer.noul if rule.minimum is not None else 1 - answer.noul)
    return probability(rule, answer)
