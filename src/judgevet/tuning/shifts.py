"""Whether the latest traffic differs from the traffic that a certificate was tuned on.

Each value's share among the latest 100, 200, 400 and so on rows is set against its share in the reference. A shift has
to be large enough to matter, and too large for chance, which allows for the reference being a sample too. The risk of
a false alarm is shared between all those comparisons, and between the daily runs of a year.
"""

import math
from collections.abc import Iterator
from operator import itemgetter

import numpy as np
from msgspec import Struct
from numpy.typing import NDArray
from scipy.special import rel_entr

from judgevet.policy.certificate import Reference
from judgevet.tuning.traffic import ANSWER, CERTAINTIES, CERTAINTY, FIRST_TIER, OUTCOME, Traffic

_RISK_OF_A_RUN = 0.05 / 365
SHORTEST_WINDOW = 100
# A share has to move by this much. If it doubles or halves, the second figure will do.
_MATTERS, _MATTERS_IF_DOUBLED = 0.05, 0.03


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


class Event(Struct, frozen=True):
    """Something that is true of `count` of the reference's `total` rows. `holds` says it of each of the live `rows`."""

    aspect: str
    what: str
    count: int
    total: int
    holds: NDArray[np.bool_]
    rows: NDArray[np.intp]


def events_in(traffic: Traffic, reference: Reference, aspect: str) -> Iterator[Event]:
    column, counts = traffic.column(aspect), reference.get(aspect, {})
    if len(column.codes):
        for what, values in _kinds_of_row(aspect, dict.fromkeys(column.values, 0) | counts).items():
            count = sum(counts.get(value, 0) for value in values)
            yield Event(aspect, what, count, sum(counts.values()), column.is_any_of(values), column.rows)


def _kinds_of_row(aspect: str, counts: dict[str, int]) -> dict[str, list[str]]:
    """Each in words, with the values that make it."""
    if aspect.startswith(CERTAINTY):
        name = aspect.removeprefix(CERTAINTY)
        return {
            f"Answers to {name!r} that are under {limit:.0%} certain": list(map(str, CERTAINTIES[:position]))
            for position, limit in enumerate(CERTAINTIES[1:], 1)
        }
    # Of two values, one tells all. The rarer is taken, since that is the one that can double.
    values = [min(counts, key=counts.__getitem__)] if len(counts) == 2 else list(counts)
    if aspect.startswith(ANSWER):
        return {f"Answers to {aspect.removeprefix(ANSWER)!r} that are {value!r}": [value] for value in values}
    if aspect == OUTCOME:
        return {f"Rows that {'go to review' if value == 'review' else value}": [value] for value in values}
    if aspect == FIRST_TIER:
        return {"Rows that the first tier sends on": ["sends on"]}
    return {"Rows that the model cannot tell": ["yes"]}


def shifts_in(traffic: Traffic, reference: Reference) -> list[Shift]:
    """The clearest of each aspect, the clearest first."""
    found = []
    for aspect in reference:
        events = events_in(traffic, reference, aspect)
        tests = [_clearest_window(event) for event in events if event.total and traffic.rows >= SHORTEST_WINDOW]
        if tests:
            evidence, shift = max(tests, key=itemgetter(0))
            if evidence >= math.log(len(reference) * len(tests) / _RISK_OF_A_RUN):
                found.append((evidence, shift))
    return [shift for _, shift in sorted(found, key=itemgetter(0), reverse=True)]


def _clearest_window(event: Event) -> tuple[float, Shift]:
    """With the log of its likelihood ratio, less what it costs to have looked at several."""
    rows = len(event.holds)
    doublings = SHORTEST_WINDOW * 2 ** np.arange(40)
    sizes = np.append(doublings[doublings < rows], rows)
    counts = np.array([np.count_nonzero(event.holds[-size:]) for size in sizes])
    before, now, both = event.count / event.total, counts / sizes, (event.count + counts) / (event.total + sizes)
    evidence = event.total * _divergence(before, both) + sizes * _divergence(now, both)
    is_doubled = np.maximum(before, now) >= 2 * np.minimum(before, now)
    evidence[abs(now - before) < np.where(is_doubled, _MATTERS_IF_DOUBLED, _MATTERS)] = 0
    at = evidence.argmax()
    shift = Shift(event.aspect, event.what, before, float(now[at]), int(sizes[at]))
    return float(evidence[at]) - math.log(len(sizes)), shift


def _divergence(share: float | NDArray[np.float64], other: NDArray[np.float64]) -> NDArray[np.float64]:
    return np.asarray(rel_entr(share, other) + rel_entr(1 - share, 1 - other))
