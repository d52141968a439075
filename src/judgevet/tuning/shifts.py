"""Whether the latest traffic differs from the traffic that a certificate was tuned on.

Each value's share among the latest 100, 200, 400 and so on rows is set against its share in the reference. A shift has
to be large enough to matter, and too large for chance, which allows for the reference being a sample too. The risk of
a false alarm is shared between all those comparisons, and between the daily runs of a year.
"""

import math
from array import array
from collections.abc import Iterable, Iterator
from typing import NamedTuple

import numpy as np
from msgspec import Struct
from numpy.typing import NDArray
from scipy.special import rel_entr

from judgevet.policy.certificate import Reference
from judgevet.tuning.traffic import ANSWER, CERTAINTIES, CERTAINTY, FIRST_TIER, OUTCOME

_RISK_OF_A_RUN = 0.05 / 365
_SHORTEST_WINDOW = 100
# A share has to move by this much. If it doubles or halves, the second figure will do.
_MATTERS, _MATTERS_IF_DOUBLED = 0.05, 0.03
_ABSENT = -1


class Shift(Struct, frozen=True):
    """`what` held for a share `before` of the reference, and holds for the share `now` of the latest `rows`."""

    aspect: str
    what: str
    before: float
    now: float
    rows: int

    @property
    def sentence(self) -> str:
        return f"{self.what}: {self.before:.1%} when tuned, and {self.now:.1%} of the latest {self.rows:,}."


class Event(NamedTuple):
    """Something that holds for a row whose aspect has one of these `values`."""

    aspect: str
    what: str
    values: list[str]


class Traffic:
    """Each row's aspects, at two bytes apiece."""

    def __init__(self) -> None:
        self.rows = 0
        self._codes: dict[str, dict[str, int]] = {}
        self._columns: dict[str, array[int]] = {}

    def add(self, aspects: Iterable[tuple[str, str]]) -> None:
        for aspect, value in aspects:
            if aspect not in self._columns:
                self._columns[aspect], self._codes[aspect] = array("h"), {}
            column, codes = self._columns[aspect], self._codes[aspect]
            if len(column) < self.rows:
                column.extend([_ABSENT] * (self.rows - len(column)))
            column.append(codes.setdefault(value, len(codes)))
        self.rows += 1

    def values(self, aspect: str) -> list[str]:
        return list(self._codes.get(aspect, ()))

    def flags(self, event: Event) -> tuple[NDArray[np.bool_], NDArray[np.bool_]]:
        """For each row, whether it has the aspect at all, and whether the event holds."""
        column = np.full(self.rows, _ABSENT, np.int16)
        stored, codes = self._columns.get(event.aspect, array("h")), self._codes.get(event.aspect, {})
        column[: len(stored)] = stored
        return column != _ABSENT, np.isin(column, [codes[value] for value in event.values if value in codes])


def events_of(reference: Reference, traffic: Traffic) -> Iterator[Event]:
    for aspect, counts in reference.items():
        values = list(dict.fromkeys([*counts, *traffic.values(aspect)]))
        if aspect.startswith(CERTAINTY):
            for limit in CERTAINTIES[1:]:
                what = f"Answers to {aspect.removeprefix(CERTAINTY)!r} that are under {limit:.0%} certain"
                yield Event(aspect, what, [str(each) for each in CERTAINTIES if each < limit])
        elif aspect.startswith(ANSWER):
            name = aspect.removeprefix(ANSWER)
            yield from (Event(aspect, f"Answers to {name!r} that are {value!r}", [value]) for value in values)
        elif aspect == OUTCOME:
            verbs = {"pass": "pass", "review": "go to review", "fail": "fail"}
            yield from (Event(aspect, f"Rows that {verb}", [value]) for value, verb in verbs.items() if value in values)
        elif aspect == FIRST_TIER:
            yield Event(aspect, "Rows that the first tier settles", ["settles"])
        else:
            yield Event(aspect, "Rows that the model cannot tell", ["yes"])


def share_in(reference: Reference, event: Event) -> tuple[int, int]:
    counts = reference[event.aspect]
    return sum(counts.get(value, 0) for value in event.values), sum(counts.values())


def shifts_in(traffic: Traffic, reference: Reference) -> list[Shift]:
    """The clearest of each aspect, the clearest first."""
    events = list(events_of(reference, traffic))
    found = []
    for event in events:
        present, holds = traffic.flags(event)
        latest_first = holds[present][::-1].cumsum()
        count, total = share_in(reference, event)
        if not (len(latest_first) and total):
            continue
        doublings = _SHORTEST_WINDOW * 2 ** np.arange(40)
        sizes = np.append(doublings[doublings < len(latest_first)], len(latest_first))
        before, now = count / total, latest_first[sizes - 1] / sizes
        both = (count + latest_first[sizes - 1]) / (total + sizes)
        evidence = total * _divergence(before, both) + sizes * _divergence(now, both)
        needed = math.log(
            len(reference) * sum(each.aspect == event.aspect for each in events) * len(sizes) / _RISK_OF_A_RUN
        )
        is_doubled = np.maximum(before, now) >= 2 * np.minimum(before, now)
        evidence[abs(now - before) < np.where(is_doubled, _MATTERS_IF_DOUBLED, _MATTERS)] = 0
        if evidence[at := evidence.argmax()] >= needed:
            found.append((float(evidence[at]), Shift(event.aspect, event.what, before, float(now[at]), int(sizes[at]))))
    clearest: dict[str, Shift] = {}
    for _, shift in sorted(found, key=lambda each: -each[0]):
        clearest.setdefault(shift.aspect, shift)
    return list(clearest.values())


def _divergence(share: float | NDArray[np.float64], other: NDArray[np.float64]) -> NDArray[np.float64]:
    return np.asarray(rel_entr(share, other) + rel_entr(1 - share, 1 - other))
