"""The weights of a question's fields and words, and its penalty, by the Brier score of left-out rows."""

from collections.abc import Iterable
from dataclasses import replace
from itertools import product

import numpy as np

from judgevet.local.trained.heads import terms
from judgevet.local.training.ridge import Examples, Setting, calibrate, solve_one, squared_errors
from judgevet.local.zero_shot.formulas import Doubles

SEARCH_ROWS = 2000
_WORD_WEIGHTS, _PENALTIES = (0.0, 0.15, 0.5, 1.5), (0.1, 0.5, 2.5)
_STEP, _ROUNDS, _LEAST_GAIN = 3.0, 2, 0.0005


class Search:
    """It looks at the first examples only, and keeps their kernels, which every setting shares."""

    def __init__(self, examples: Examples) -> None:
        first = (np.arange(len(examples.labelled)) < SEARCH_ROWS) | ~examples.labelled
        self.examples = examples.pick(np.flatnonzero(first))
        self._kernels = list(self.examples.kernels(slice(None), slice(None)))
        self._errors: dict[Setting, Doubles] = {}

    def errors(self, setting: Setting) -> Doubles:
        """The squared error of each labelled example."""
        if setting not in self._errors:
            examples = self.examples
            _, left_out = solve_one(
                examples.outcomes, examples.families, setting.mix(self._kernels), setting.penalty, examples.prior
            )
            outcomes = examples.outcomes[examples.labelled]
            shares = calibrate(terms(left_out[examples.labelled]), outcomes).shares
            self._errors[setting] = squared_errors(shares, outcomes)
        return self._errors[setting]

    def brier(self, setting: Setting) -> float:
        return float(self.errors(setting).mean())

    def best_of(self, settings: Iterable[Setting]) -> Setting:
        return min(settings, key=self.brier)

    def best(self) -> Setting:
        """All fields start level. Then one weight at a time moves up or down, if that helps."""
        best = self.best_of(self.examples.even_setting(*each) for each in product(_WORD_WEIGHTS, _PENALTIES))
        rounds = _ROUNDS if len(best.meanings) > 1 else 0
        for _, position in product(range(rounds), range(len(best.meanings) + len(best.words) + 1)):
            moved = self.best_of(_scaled(best, position, factor) for factor in (_STEP, 1 / _STEP))
            if self.brier(moved) < self.brier(best) - _LEAST_GAIN:
                best = moved
        return best


def _scaled(setting: Setting, position: int, factor: float) -> Setting:
    numbers = [*setting.meanings, *setting.words, setting.penalty]
    numbers[position] *= factor
    fields = len(setting.meanings)
    return replace(setting, meanings=tuple(numbers[:fields]), words=tuple(numbers[fields:-1]), penalty=numbers[-1])
