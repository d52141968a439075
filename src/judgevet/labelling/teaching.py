"""The teach stage: keep the queue full of the rows that teach most, and say when more teaching would not pay."""

import math
from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from judgevet.labelling.state import Goal, labels_to_check
from judgevet.labelling.store import Store, Stored
from judgevet.labelling.teacher import Teacher
from judgevet.local.training.learning import Learning
from judgevet.local.zero_shot.formulas import Doubles
from judgevet.policy import ValidatedPolicy

_POOL_ROWS, _PROBES = 6000, 800
_USUAL_SHARE = 0.8  # of the rows that could pass at all
# The estimate is made again once the labels have grown by this share. The error falls by about as much.
_GROWTH = 0.1
# With so many labels and so many for each outcome, an aim that the person did not set gives way to what is in reach.
_PATIENCE, _PATIENCE_EACH = 500, 15
_HARD_SHARE = 1 / 3
_FEWEST, _FEWEST_EACH = 30, 3


class Outlook(NamedTuple):
    """The `error` to expect where the `aim` passes, and the `share` that would pass at half the bound."""

    aim: float
    error: float
    share: float
    labels_needed: int | None
    is_ready: bool


class Teaching:
    """`rows` are all that may be taught, with their pictures read. The teacher looks at a pool of them."""

    def __init__(self, store: Store, goal: Goal, intent: ValidatedPolicy, learning: Callable[..., Learning]) -> None:
        self._store, self._goal, self._intent = store, goal, intent
        answered = store.labels()
        rows = sorted(store.rows("NOT reserved"), key=lambda each: each.key not in answered)
        self.learning = learning([each.row.with_photos(None) for each in rows])
        self.rows: list[Stored] = [each for each in rows if each.row.error is None]
        self._pool = self.rows[:_POOL_ROWS]
        reserved = [each.row.with_photos(None) for each in store.rows("reserved")[-_PROBES:]]
        self._teacher = Teacher(
            [each.row for each in self._pool], self.learning.usable(reserved), store.questions, self.learning
        )
        self._outlook: Outlook | None = None
        self._judged_at = 0

    def step(self, count: int, risk: float) -> Outlook | None:
        """Queue so many rows. There is no outlook until every rule's question has examples of two answers."""
        labels, settled, teacher = self._store.labels(), self._store.settled(), self._teacher
        teacher.learn([labels.get(each.key) for each in self._pool])
        is_open = np.array([each.key not in settled for each in self._pool])
        unfinished = [row for row in np.flatnonzero(is_open).tolist() if self._pool[row].key in labels][:count]
        is_open[unfinished] = False
        labelled = np.flatnonzero([each.key in labels for each in self._pool])
        chosen = [*unfinished, *teacher.choose(count - len(unfinished), np.flatnonzero(is_open), labelled)]
        self._store.set_queue([(self._pool[row].key, teacher.suggestions(row)) for row in chosen])
        if not teacher.can_estimate(self._intent) or unfinished:
            return None
        if self._outlook is None or abs(len(labelled) - self._judged_at) >= _GROWTH * self._judged_at or not chosen:
            self._judged_at = len(labelled)
            doubts = {self._pool[row].key: said for row, said in teacher.doubts().items()}
            self._store.put("doubts", {key: (labels[key], said) for key, said in doubts.items() if key in labels})
            self._outlook = self._judged(teacher.chances(self._intent), len(labelled), risk, is_spent=not chosen)
        return self._outlook

    def _judged(self, chances: Doubles, labelled: int, risk: float, *, is_spent: bool) -> Outlook:
        bound = self._goal.max_error
        outcomes = max(len(question.criteria or "no") for question in self._store.questions.values())
        ranked = np.sort(chances[chances > 0])[::-1]
        errors = _correction(labelled, len(self._pool)) * np.cumsum(1 - ranked) / np.arange(1, len(ranked) + 1)
        share = float((errors <= bound / 2).sum() / len(chances))
        aim = self._goal.pass_share or _USUAL_SHARE * len(ranked) / len(chances)
        if self._goal.pass_share is None and share and (is_spent or labelled >= _PATIENCE + _PATIENCE_EACH * outcomes):
            aim = min(aim, share)
        kept = math.ceil(aim * len(chances))
        error = float(errors[kept - 1]) if 0 < kept <= len(errors) else 1.0
        # The labels in all, if teaching went on until they had grown by each of these factors.
        totals = [
            (factor - 1) * labelled + labels_to_check(error / factor, aim, bound, risk)
            for factor in (1 + _GROWTH) ** np.arange(30)
        ]
        has_enough = labelled >= _FEWEST + _FEWEST_EACH * outcomes
        if totals[0] <= labelled and has_levelled_off(self._store):
            totals = totals[:1]
        is_ready = is_spent or bool(has_enough and totals[0] == min(totals) < math.inf)
        return Outlook(aim, error, share, round(min(totals)) if min(totals) < math.inf else None, is_ready)


def has_levelled_off(store: Store) -> bool:
    """Once the pool's hard rows are labelled, the error stops falling, and labels are better spent on a check."""
    rows = "SELECT count(*) FROM rows WHERE NOT reserved"
    taught = store.count(f"{rows} AND key IN (SELECT key FROM settled)")
    return taught >= _HARD_SHARE * min(_POOL_ROWS, store.count(rows))


def _correction(labelled: int, pool: int) -> float:
    """The true error over the one that the model expects, as measured on two public tasks.

    Its probabilities are fitted on the rows that were picked. Those are easy at first, then hard, and easy again once
    a small pool has run out of hard ones. This only times the check, and no certificate rests on it.
    """
    return float(np.clip(max((350 / labelled) ** 0.8, 3 * labelled / pool), 0.5, 1.3))
