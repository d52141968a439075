"""Which rows would teach the model most, and how good it has become.

The next rows are those that the model is least sure of, spread so that each stands for many others like it. Before
there is a model it is sure of none, and the same rule picks the centres of the largest groups.
"""

from collections.abc import Sequence
from itertools import product
from typing import NamedTuple

import numpy as np

from judgevet.datasets.labels import Label
from judgevet.datasets.rows import Row
from judgevet.labelling.store import Labels
from judgevet.local.engine.runtime import Floats
from judgevet.local.texts import Integers
from judgevet.local.trained.heads import terms
from judgevet.local.training.doubts import LIKELY_WRONG
from judgevet.local.training.learning import Learning
from judgevet.local.training.lessons import Lesson
from judgevet.local.training.ridge import Calibration, Setting, brier, calibrate, solve_one
from judgevet.local.training.self_training import calibrated, self_trained
from judgevet.local.zero_shot.formulas import Doubles
from judgevet.policy import ValidatedPolicy
from judgevet.questions import Choice, Questions
from judgevet.records.scoring import deserves

_CANDIDATES = 1500
_GUESSED_ROWS = 3000  # enough for an estimate
_SETTINGS = [Setting((1.0,), (words,), penalty) for words, penalty in product((0.15, 1.0), (0.1, 0.5))]


class _Fitted(NamedTuple):
    """`estimates` are for every text, and `left_out` for the lesson's own."""

    lesson: Lesson
    estimates: Floats
    left_out: Floats


class Teacher:
    """It keeps the likeness of every two rows, so each new fit takes a moment.

    It never learns from the `probes`, so its certainty about them is what it would be about new rows.
    """

    def __init__(self, rows: Sequence[Row], probes: Sequence[Row], questions: Questions, learning: Learning) -> None:
        self._lessons, self._kernels, self._vectors = learning.pool([*rows, *probes], questions)
        self._places, self._probes = np.split(np.array(self._lessons.places), [len(rows)])
        self._settings = dict.fromkeys(questions, _SETTINGS[0])
        self._fits: dict[str, _Fitted] = {}

    def learn(self, labels: Sequence[Labels | None]) -> None:
        """`labels` are by row."""
        lessons = self._lessons.with_labels([*labels, *[None] * len(self._probes)])
        learnable = {name: lesson for name, lesson in lessons.items() if lesson.can_be_learnt}
        self._fits = {name: self._fit(lesson, self._settings[name]) for name, lesson in learnable.items()}

    def can_estimate(self, policy: ValidatedPolicy) -> bool:
        return len(self._probes) > 0 and all(rule.name in self._fits for rule in policy.rules)

    def choose(self, count: int, open_rows: Integers, labelled: Integers) -> list[int]:
        """Greedily, the open rows that cover the most doubt."""
        if not len(open_rows):
            return []
        doubt = np.ones(len(open_rows), np.float32)
        if self._fits and len(labelled) >= max(len(fit.lesson.labels) for fit in self._fits.values()):
            tops = [np.sort(fit.estimates[self._places[open_rows]])[:, -2:] for fit in self._fits.values()]
            doubt = np.clip(1 - np.min([top[:, -1] - top[:, 0] for top in tops], axis=0), 0.01, 1) ** 3
        kept = np.argsort(-doubt, kind="stable")[: max(count, _CANDIDATES)]
        candidates, doubt = open_rows[kept], doubt[kept]
        nearness = self._nearness(candidates, candidates)
        covered = self._nearness(candidates, labelled if doubt.min() == 1 else labelled[:0]).max(axis=1, initial=0)
        chosen: list[int] = []
        for _ in range(min(count, len(candidates))):
            gains = (np.maximum(nearness - covered, 0) @ doubt) * doubt
            gains[chosen] = -1
            chosen.append(int(gains.argmax()))
            covered = np.maximum(covered, nearness[chosen[-1]])
        return [int(candidates[each]) for each in chosen]

    def suggestions(self, row: int) -> dict[str, Label]:
        return {name: fit.lesson.labels[fit.estimates[self._places[row]].argmax()] for name, fit in self._fits.items()}

    def doubts(self) -> dict[int, dict[str, Label]]:
        """By row, the most doubtful first: what the model says where a label is likely wrong."""
        row_at = {place: row for row, place in enumerate(self._places.tolist())}
        found = []
        for name, (lesson, _, left_out) in self._fits.items():
            shares = _calibration(lesson, left_out).shares
            leads = shares.max(axis=1) - shares[np.arange(len(shares)), lesson.outcomes[: len(shares)]]
            for at in np.flatnonzero(leads >= LIKELY_WRONG):
                found.append((-leads[at], row_at[lesson.rows[at]], name, lesson.labels[shares[at].argmax()]))
        doubts: dict[int, dict[str, Label]] = {}
        for _, row, name, label in sorted(found, key=lambda each: each[0]):
            doubts.setdefault(row, {})[name] = label
        return doubts

    def chances(self, policy: ValidatedPolicy) -> Doubles:
        """For each probe, the chance that a pass would be right, from the model that a check would freeze now."""
        chances = np.ones(len(self._probes))
        for rule in policy.rules:
            lesson = self._fits[rule.name].lesson
            fits = {setting: self._fit(lesson, setting) for setting in _SETTINGS}
            calibrations = {setting: _calibration(lesson, fit.left_out) for setting, fit in fits.items()}
            outcomes = lesson.outcomes[: lesson.labelled]
            setting = self._settings[rule.name] = min(fits, key=lambda each: brier(calibrations[each].shares, outcomes))
            guesses = calibrated(fits[setting].estimates, calibrations[setting])
            known = np.union1d(lesson.rows, self._places[:_GUESSED_ROWS])
            matrix = setting.mix(each[known] for each in self._kernels)
            examples = np.searchsorted(known, lesson.rows)
            duals, prior = self_trained(
                matrix.take(known, axis=1), guesses[known], examples, lesson.outcomes, setting.penalty
            )
            shares = calibrated(matrix[:, self._probes].T @ duals + prior, calibrations[setting])
            accepted = np.array([bool(deserves(rule, label)) for label in lesson.labels])
            if isinstance(lesson.question, Choice):
                chances *= shares.max(axis=1) * accepted[shares.argmax(axis=1)]
            else:
                chances *= (chance := shares[:, accepted].sum(axis=1)) * (chance >= 0.5)
        return chances

    def _fit(self, lesson: Lesson, setting: Setting) -> _Fitted:
        by_example = setting.mix(each[lesson.rows] for each in self._kernels)
        prior = (np.bincount(lesson.outcomes, minlength=len(lesson.labels)) / len(lesson.rows)).astype(np.float32)
        matrix = np.ascontiguousarray(by_example[:, lesson.rows])
        duals, left_out = solve_one(lesson.outcomes, lesson.families, matrix, setting.penalty, prior)
        return _Fitted(lesson, by_example.T @ duals + prior, left_out)

    def _nearness(self, rows: Integers, others: Integers) -> Floats:
        vectors = self._vectors[self._places[rows]], self._vectors[self._places[others]]
        return np.asarray(np.exp(10 * (vectors[0] @ vectors[1].T - 1)))


def _calibration(lesson: Lesson, left_out: Floats) -> Calibration:
    return calibrate(terms(left_out[: lesson.labelled]), lesson.outcomes[: lesson.labelled])
