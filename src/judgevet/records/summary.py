"""Counts over many rows. Each row has exactly one outcome, and is scored or counted under the reason why not."""

import math
from collections import Counter
from operator import attrgetter
from typing import Any

from msgspec import Struct, field

from judgevet import notebook
from judgevet.reasons import explained
from judgevet.records.scoring import ConfusionCell, Outcome, RowResult

EXAMPLES = 20
UNSCORED = {
    "error": "with an error",
    "seen_in_training": "that the model was trained on, or near copies of those",
    "missing_label": "with a label missing",
    "two_sided_rule": "under a Noul rule with both min and max",
}
_SHARES = {
    "passed": "Rows that pass",
    "review": "Rows sent to review",
    "error": "Passes that are wrong (error)",
    "miss": "Deserving rows that fail (miss)",
    "leak": "Bad rows that pass (leak)",
}
_EXAMPLES_SHOWN = 5
_MOST_GROUPS = 5000
_Z_95 = 1.959964
_cell_and_reason = attrgetter("cell", "answer.cannot_tell")


class Share(Struct, frozen=True):
    """`count` of `total`, with a 95% Wilson interval."""

    count: int
    total: int

    @property
    def value(self) -> float | None:
        return self.count / self.total if self.total else None

    @property
    def interval(self) -> tuple[float, float]:
        if not self.total:
            return 0.0, 1.0
        padded = self.total + _Z_95**2
        centre = (self.count + _Z_95**2 / 2) / padded
        reach = _Z_95 * math.sqrt(self.count * (self.total - self.count) / self.total + _Z_95**2 / 4) / padded
        return (centre - reach if self.count else 0.0), (centre + reach if self.count < self.total else 1.0)

    def to_json(self) -> dict[str, Any]:
        return {"count": self.count, "total": self.total, "share": self.value, "interval": list(self.interval)}


class Scores(Struct):
    """Labelled rows by their cell of the confusion table, for a policy or for one rule."""

    confusion: Counter[ConfusionCell] = field(default_factory=Counter)

    @property
    def rows(self) -> int:
        return self.confusion.total()

    def count(self, outcome: str | None = None, *, deserved: bool | None = None, right: bool | None = None) -> int:
        return sum(
            rows
            for cell, rows in self.confusion.items()
            if outcome in (None, cell.outcome) and deserved in (None, cell.deserved) and right in (None, cell.right)
        )

    @property
    def passed(self) -> Share:
        return Share(self.count("pass"), self.rows)

    @property
    def review(self) -> Share:
        return Share(self.count("review"), self.rows)

    @property
    def error(self) -> Share:
        """Wrong passes, of the passes."""
        return Share(self.count("pass", right=False), self.count("pass"))

    @property
    def miss(self) -> Share:
        """Wrong fails, of the rows that deserve to pass."""
        return Share(self.count("fail", deserved=True), self.count(deserved=True))

    @property
    def leak(self) -> Share:
        """Bad rows that pass, of the bad rows: those whose pass would be wrong."""
        return Share(self.count("pass", right=False), self.count(right=False))

    def to_json(self) -> dict[str, Any]:
        shares = {name: getattr(self, name).to_json() for name in _SHARES}
        return {"rows": self.rows, "wrong_pass": self.error.count, "wrong_fail": self.miss.count, **shares}


def scores_table(scores: dict[str, Scores]) -> str:
    """HTML with a column for each group of rows that has any."""
    shown = {title: each for title, each in scores.items() if each.rows}
    if not shown:
        return ""
    rows = [[words, *(share_text(getattr(each, name)) for each in shown.values())] for name, words in _SHARES.items()]
    return notebook.table(["Share (95% interval)", *shown], rows)


def share_text(share: Share) -> str:
    if share.value is None:
        return "no such rows"
    low, high = share.interval
    return f"{share.value:.1%} ({low:.1%} to {high:.1%}), {share.count:,} of {share.total:,}"


def _rows(count: int) -> str:
    return "1 row" if count == 1 else f"{count:,} rows"


class Change(Struct, frozen=True, gc=False, rename={"was": "from", "now": "to"}):
    id: str | int | None
    was: Outcome
    now: Outcome


class Summary(Struct):
    """`examples` are the first rows that did not pass. It is true only when every row passed a policy.

    After a batch, `asked` counts the states that were asked about, and `set_aside` the answers moved to the spare file.
    `cannot_tell` counts the rows with such an answer, and `reasons` those rows by reason. Under a gate folder, `tiers`
    counts the rows that each settled, and `cost` is that of them all.
    """

    outcomes: Counter[Outcome] = field(default_factory=Counter)
    labelled: bool = False
    scores: Scores = field(default_factory=Scores)
    rules: dict[str, Scores] = {}
    unscored: Counter[str] = field(default_factory=Counter)
    examples: list[RowResult] = []
    changed: list[Change] | None = None
    asked: int | None = None
    set_aside: int = 0
    cannot_tell: int = 0
    reasons: Counter[str] = field(default_factory=Counter)
    tiers: dict[str, int] | None = None
    cost: float | None = None

    @property
    def rows(self) -> int:
        return self.outcomes.total()

    @property
    def outcome(self) -> Outcome:
        """The gravest that any row has."""
        gravest_first: tuple[Outcome, ...] = ("error", "fail", "review", "answered", "pass")
        return next((outcome for outcome in gravest_first if self.outcomes[outcome]), "error")

    def __bool__(self) -> bool:
        return self.outcome == "pass"

    def cannot_tell_lines(self) -> list[str]:
        return [f"{_rows(rows)}: {explained(reason)}." for reason, rows in self.reasons.most_common()]

    def __repr__(self) -> str:
        return f"Summary({', '.join(f'{k}={v}' for k, v in self.to_json().items() if isinstance(v, int))})"

    def _repr_html_(self) -> str:
        outcomes = [[name, f"{rows:,}", f"{rows / self.rows:.1%}"] for name, rows in (+self.outcomes).most_common()]
        notes = self.cannot_tell_lines()
        if self.labelled:
            notes += [f"Not scored: {rows:,} {UNSCORED[reason]}." for reason, rows in self.unscored.items()]
        if self.changed is not None:
            notes.append(f"Outcomes that differ under the other policy: {len(self.changed):,}.")
        examples = [[str(row.id), row.outcome, row.detail] for row in self.examples[:_EXAMPLES_SHOWN]]
        return notebook.result_html(
            _rows(self.rows),
            notebook.table(["Outcome", "Rows", "Share"], outcomes),
            scores_table({"Labelled rows": self.scores}),
            notebook.paragraphs(notes),
            notebook.table(["First rows that did not pass", "Outcome", "Why"], examples),
        )

    def to_json(self) -> dict[str, Any]:
        counts: dict[str, Any] = {"rows": self.rows, "pass": 0, "review": 0, "fail": 0, "error": 0}
        counts.update(self.outcomes.items())
        counts["cannot_tell"] = self.cannot_tell
        if self.reasons:
            counts["cannot_tell_reasons"] = dict(self.reasons)
        if self.labelled:
            counts |= {"wrong_pass": self.scores.error.count, "wrong_fail": self.scores.miss.count}
            counts |= {"scored": self.scores.to_json(), "unscored": dict(self.unscored)}
            counts["rules"] = {name: scores.to_json() for name, scores in self.rules.items()}
        optional = {"asked": self.asked, "changed": self.changed, "tiers": self.tiers, "cost": self.cost}
        return counts | {key: value for key, value in optional.items() if value is not None}


class _Group(Struct, gc=False):
    first: RowResult
    needs_attention: bool
    rows: int = 0


class Tally:
    """Rows in the same cells are only counted; one of them speaks for all when the summary is drawn up."""

    def __init__(self) -> None:
        self._summary = Summary()
        self._groups: dict[object, _Group] = {}

    def add(self, result: RowResult) -> None:
        record = result.record
        answers = map(_cell_and_reason, result.rule_results) if result.rule_results else result.cannot_tell.values()
        key = (result.error is None, record.seen_in_training, not record.expected, *answers)
        group = self._groups.get(key)
        if group is None:
            if len(self._groups) > _MOST_GROUPS:
                self._fold()
            group = self._groups[key] = _Group(result, result.outcome not in ("pass", "answered"))
        group.rows += 1
        if group.needs_attention and len(self._summary.examples) < EXAMPLES:
            self._summary.examples.append(result)
        elif group.rows == 1 and result.outcome == "error":
            self._make_room_for(result)

    def _make_room_for(self, error: RowResult) -> None:
        """An error decides the exit status, so verdicts must not crowd it out."""
        examples = self._summary.examples
        if all(each.outcome != "error" for each in examples):
            examples[-1] = error

    def summary(self) -> Summary:
        self._fold()
        return self._summary

    def _fold(self) -> None:
        summary = self._summary
        for group in self._groups.values():
            rows, result = group.rows, group.first
            summary.outcomes[result.outcome] += rows
            summary.cannot_tell += rows if result.cannot_tell else 0
            summary.reasons.update(dict.fromkeys(result.cannot_tell.values(), rows))
            summary.labelled |= bool(result.record.expected) and result.outcome != "answered"
            if result.unscored:
                summary.unscored[result.unscored] += rows
            else:
                summary.scores.confusion[result.cell] += rows
            for each in result.rule_results:
                scores = summary.rules.setdefault(each.rule.name, Scores())
                if each.cell.deserved is not None and not result.record.seen_in_training:
                    scores.confusion[each.cell] += rows
        self._groups.clear()
