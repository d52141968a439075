"""What can be seen of traffic with no labels. A certificate keeps these counts, and `monitor` compares with them."""

from array import array
from bisect import bisect_right
from collections import defaultdict
from collections.abc import Iterable, Iterator
from itertools import count
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from judgevet.answers import ChoiceAnswer, NoulAnswer
from judgevet.policy.certificate import Reference
from judgevet.records.scoring import RowResult

OUTCOME, UNABLE, FIRST_TIER = "outcome", "cannot tell", "first tier"
ANSWER, CERTAINTY = "answer to ", "certainty about "
# A certainty goes by the highest of these that it reaches.
CERTAINTIES = (0.0, 0.6, 0.8, 0.95, 0.99)


class Column(NamedTuple):
    """One aspect, in the order of the rows. Each of its `rows` has a code, which is a position in `values`."""

    values: list[str]
    codes: NDArray[np.int16]
    rows: NDArray[np.intp]

    def is_any_of(self, values: Iterable[str]) -> NDArray[np.bool_]:
        return np.asarray(np.isin(self.values, list(values))[self.codes])


class Traffic:
    """The rows in order, at four bytes for each row and each answer."""

    def __init__(self, results: Iterable[RowResult] = ()) -> None:
        self.rows = 0
        self._codes: defaultdict[tuple[object, ...], int] = defaultdict(count().__next__)
        self._seen = array("I")
        for result in results:
            self.add(result.outcome, result)

    def add(self, outcome: str | None, first: RowResult | None, *, is_settled: bool | None = None) -> None:
        """A row's `outcome`, the answers of the `first` tier, and whether that settled it, as far as each is known."""
        codes, note = self._codes, self._seen.append
        is_unable = None if first is None else False
        said: str | int
        for each in first.rule_results if first is not None else ():
            answer: Any = each.answer
            if answer.cannot_tell:
                is_unable = True
                continue
            if type(answer) is NoulAnswer:
                said, certainty = ("yes", answer.noul) if answer.noul > 0.5 else ("no", 1 - answer.noul)
            else:
                said = answer.choice if type(answer) is ChoiceAnswer else round(answer.score)
                certainty = max(answer.probabilities.values()) if answer.probabilities else answer.confidence
            note(codes[each.rule.name, said, None if certainty is None else bisect_right(CERTAINTIES, certainty)])
        note(codes[None, outcome, is_unable, is_settled])
        self.rows += 1

    def aspects(self) -> list[str]:
        return list(dict.fromkeys(aspect for seen in self._codes for aspect, _ in _aspects_of(seen)))

    def column(self, aspect: str) -> Column:
        by_code = [dict(_aspects_of(seen)).get(aspect) for seen in self._codes]
        values = sorted({value for value in by_code if value is not None})
        positions = np.array([-1 if value is None else values.index(value) for value in by_code], np.int16)
        seen = np.frombuffer(self._seen, np.uint32)
        places = np.flatnonzero((positions >= 0)[seen])
        row_ends = np.flatnonzero(np.array([each[0] is None for each in self._codes])[seen])
        return Column(values, positions[seen[places]], np.searchsorted(row_ends, places))

    def reference(self) -> Reference:
        columns = {aspect: self.column(aspect) for aspect in self.aspects()}
        return {
            aspect: dict(zip(column.values, np.bincount(column.codes).tolist(), strict=True))
            for aspect, column in columns.items()
        }


def is_traffic(result: RowResult) -> bool:
    """Training rows get surer answers than new ones, and rows that were picked by their outcome are no sample."""
    return result.error is None and not result.record.seen_in_training and result.record.selection is None


def _aspects_of(seen: tuple[Any, ...]) -> Iterator[tuple[str, str]]:
    question, *facts = seen
    if question is not None:
        said, certainty = facts
        yield ANSWER + question, said if isinstance(said, str) else f"level {said}"
        if certainty is not None:
            yield CERTAINTY + question, str(CERTAINTIES[certainty - 1])
        return
    outcome, is_unable, is_settled = facts
    if outcome is not None:
        yield OUTCOME, outcome
    if is_unable is not None:
        yield UNABLE, "yes" if is_unable else "no"
    if is_settled is not None:
        yield FIRST_TIER, "settles" if is_settled else "sends on"
