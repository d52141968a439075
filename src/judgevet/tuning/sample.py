"""The rows that a bound may rest on: labelled, drawn at random, and unseen by the model.

Every label counts. A bound has to hold over the rows, where a frequent state weighs much, and also over the distinct
states, where each weighs as one row: copies that slipped into a file prove nothing more.
"""

import re
from collections import Counter
from collections.abc import Iterator

import numpy as np
from msgspec import Struct

from judgevet.documents import fingerprint
from judgevet.errors import ErrorKind, InputError
from judgevet.records.format import Record
from judgevet.records.scoring import RowResult
from judgevet.tuning.evalues import Floats

_REVIEW = re.compile(rb'\{\s*"result"\s*:\s*"review"')
_LOWEST_STATES, _LOWEST_STATE_DIGITS = 8, 14
_CONFLICTS_SHOWN = 5
_DRAW = (
    "and the bound needs a random sample. Export a `sample` from replay, and label that; "
    "only if the labelled rows were drawn at random, give `assume_random`"
)


def state_key(record: Record) -> str:
    """Records of other tools do not say which state they are about, so there each line stands for itself."""
    return record.state_fingerprint or fingerprint((record.id, record.answers))


class Repeats(Struct, frozen=True):
    """The labelled `rows` hold so many distinct `states`. `conflicts` names a row of each whose labels differ."""

    rows: int
    states: int
    conflicts: list[str | int | None]

    def sentences(self) -> Iterator[str]:
        if self.states < self.rows:
            yield (
                f"Counting copies and near copies as one, the {self.rows:,} labelled rows hold {self.states:,} "
                "states. A bound has to hold both over the rows and over the states."
            )
        if self.conflicts:
            ids = ", ".join(f"{row!r:.40}" for row in self.conflicts[:_CONFLICTS_SHOWN])
            yield (
                f"States with conflicting labels: {len(self.conflicts):,}. Every label counts; check those of {ids}"
                f"{' and others' if len(self.conflicts) > _CONFLICTS_SHOWN else ''}."
            )


class Sample:
    """Takes in the usable results, and accounts for the rest in `left_out`.

    With `assume_random`, the user vouches for the draw. Near copies are then traffic like any other, and count apart.
    """

    def __init__(self, assume_random: bool) -> None:
        self.left_out: Counter[str] = Counter()
        self.families: list[str] = []
        self._assume_random = assume_random
        self._labels: dict[str, int] = {}
        self._conflicts: dict[str, str | int | None] = {}
        self._models: set[str | None] = set()
        self._selected = False
        self._all_review = True
        self._first_error = ""

    def family_of(self, record: Record) -> str:
        """What a state shares with its copies."""
        if self._assume_random:
            return state_key(record)
        return record.family_fingerprint or state_key(record)

    def add(self, result: RowResult) -> bool:
        """Whether the result is usable."""
        record = result.record
        if result.kind == ErrorKind.LABEL:  # leaving out the rows that were hard to label would flatter the model
            raise InputError(f"the record {record.id!r:.60}: {result.error}", kind=ErrorKind.LABEL)
        if reason := result.unscored:
            self.left_out[reason] += 1
            self._first_error = self._first_error or result.error or ""
            return False
        state, labels = state_key(record), hash(tuple(each.label for each in result.rule_results))
        if self._labels.setdefault(state, labels) != labels:
            self._conflicts.setdefault(state, record.id)
        self.families.append(self.family_of(record))
        self._models.add(record.model)
        self._selected |= record.selection is not None
        self._all_review = self._all_review and bool(_REVIEW.match(bytes(record.policy)))
        return True

    def require_sound(self) -> None:
        if not self.families:
            if self.left_out["seen_in_training"]:
                raise InputError("the model was trained on these rows; use the holdout records that train wrote")
            why = self._first_error if self.left_out.keys() == {"error"} else "give the batch its `labels`"
            raise InputError(f"no row has both an answer and a label for every rule: {why}")
        if len(self._models) > 1 or None in self._models:
            raise InputError("the records mix models, or name none; a bound holds for one model only")
        if self._assume_random:
            return
        if self._selected or self._all_review:
            raise InputError(
                f"these rows were picked by their outcome, like a review queue, {_DRAW}", kind=ErrorKind.NOT_RANDOM
            )
        if missing := self.left_out["missing_label"]:
            raise InputError(f"{missing:,} rows lack a label, {_DRAW}", kind=ErrorKind.NOT_RANDOM)

    @property
    def model(self) -> str:
        (model,) = self._models
        return model or ""

    @property
    def weights(self) -> Floats:
        """Two lines: what each usable row weighs when rows are counted, and when distinct states are."""
        sizes = Counter(self.families)
        return np.array([np.ones(len(self.families)), [1 / sizes[family] for family in self.families]])

    @property
    def repeats(self) -> Repeats:
        return Repeats(len(self.families), len(set(self.families)), list(self._conflicts.values()))

    @property
    def fingerprint(self) -> str:
        return fingerprint(sorted(self._labels))

    @property
    def lowest_states(self) -> str:
        """The starts of the lowest keys: a fixed random handful, by which the same rows are known in other records."""
        return " ".join(key[:_LOWEST_STATE_DIGITS] for key in sorted(self._labels)[:_LOWEST_STATES])

    def includes_any(self, lowest_states: str) -> bool:
        return not set(lowest_states.split()).isdisjoint(key[:_LOWEST_STATE_DIGITS] for key in self._labels)
