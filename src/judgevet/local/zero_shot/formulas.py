"""How claims add up to an answer. A formula's value is in log-odds, where 0 is even."""

from collections.abc import Callable, Iterator, Mapping
from typing import Literal, NamedTuple

import numpy as np
from numpy.typing import NDArray

Doubles = NDArray[np.float64]
Operator = Literal["wordings", "average", "any", "all", "not", "except"]

# A text may hold both the thing asked for and an exception to it, so an exception makes only a mild "no".
_IF_EXCEPTED = -1.5


class Combined(NamedTuple):
    operator: Operator
    parts: tuple[Formula, ...]


Formula = str | Combined


def combine(operator: Operator, *parts: Formula) -> Formula:
    distinct = tuple(dict.fromkeys(parts))
    return distinct[0] if len(distinct) == 1 and operator != "not" else Combined(operator, distinct)


def claims_in(formula: Formula) -> Iterator[str]:
    if isinstance(formula, str):
        yield formula
    else:
        for part in formula.parts:
            yield from claims_in(part)


def in_one_wording(formula: Formula) -> Formula:
    """For long texts, where each claim costs a reading of the whole. The last wording finds most in them."""
    if isinstance(formula, str):
        return formula
    if formula.operator == "wordings":
        return formula.parts[-1]
    return Combined(formula.operator, tuple(map(in_one_wording, formula.parts)))


def evaluate(formula: Formula, support: Mapping[str, Doubles]) -> Doubles:
    if isinstance(formula, str):
        return support[formula]
    return _OPERATORS[formula.operator](np.array([evaluate(part, support) for part in formula.parts]))


def to_json(formula: Formula) -> object:
    return formula if isinstance(formula, str) else {formula.operator: [to_json(part) for part in formula.parts]}


def _except(values: Doubles) -> Doubles:
    """The first part, drawn towards a mild "no" as far as any other holds."""
    holds = np.clip(values[1:].max(axis=0) / 6, 0, 1)
    return np.asarray(np.minimum(values[0], (1 - holds) * values[0] + holds * _IF_EXCEPTED))


_OPERATORS: dict[Operator, Callable[[Doubles], Doubles]] = {
    "wordings": lambda values: values.mean(axis=0),
    "average": lambda values: values.mean(axis=0),
    "any": lambda values: values.max(axis=0),
    "all": lambda values: values.min(axis=0),
    "not": lambda values: -values[0],
    "except": _except,
}
