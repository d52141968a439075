"""What a gate has answered, from records files and audit logs, as `monitor` counts it."""

import re
from collections.abc import Iterator, Sequence

import msgspec
from msgspec import Raw, Struct

from judgevet.errors import located
from judgevet.files import PathLike, read_lines
from judgevet.gates.cascade import Cascade
from judgevet.records.format import Record, Records
from judgevet.records.scoring import RowResult
from judgevet.records.summary import Scores
from judgevet.records.tiers import CascadeScorer
from judgevet.tuning.traffic import Traffic, is_traffic

_AUDIT_LINE = re.compile(r'\s*\{[^\n]*"requested_model"')
_TIME_EVERY = 100


class _AuditLine(Struct, gc=False):
    timestamp: str
    resolved_model: str | None = None
    answers: dict[str, Raw] | None = None


class LiveRows:
    """`models` are the certified ones, by tier. Any other model's answers are among the `others`.

    Labelled rows are counted `by_row`, and `by_state` with copies left out. `times` has that of every hundredth row.
    """

    def __init__(self, cascade: Cascade, models: Sequence[str]) -> None:
        self.traffic, self.by_row, self.by_state, self.others = Traffic(), Scores(), Scores(), 0
        self.times: dict[int, str] = {}
        self._cascade, self._models, self._scorer = cascade, models, CascadeScorer(cascade)
        self._states: set[int] = set()

    def read(self, source: PathLike) -> None:
        add = self._add_of_one_tier if len(self._models) == 1 else self._add_of_a_cascade
        with located(str(source)):
            first = next(read_lines(source), None)
            is_log = first is None or _AUDIT_LINE.match(first)
            for record in self._logged(source) if is_log else Records(source, self._cascade.questions):
                add(record)

    def _logged(self, source: PathLike) -> Iterator[Record]:
        decode = msgspec.json.Decoder(_AuditLine).decode
        for line in read_lines(source):
            try:
                entry = decode(line)
            except msgspec.DecodeError, RecursionError:  # as the line that is being written now may be
                self.others += not line.isspace()
                continue
            if self.traffic.rows % _TIME_EVERY == 0:
                self.times[self.traffic.rows] = entry.timestamp
            yield Record(model=entry.resolved_model, answers=entry.answers, questions_fingerprint="")

    def _add_of_one_tier(self, record: Record) -> None:
        if (result := self._scored(0, record)) is not None:
            self.traffic.add(result.outcome, result)
            if record.expected:
                self._check(result)

    def _add_of_a_cascade(self, record: Record) -> None:
        """A record that names its tier is how a row ended, and only such records can test the bound.

        Any other is one tier's answer, as in an audit log. Those of the first tier stand for the rows.
        """
        if record.tier in self._cascade.positions:
            position = self._cascade.positions[record.tier]
            result = self._scored(position, record)
            if result is not None and self._cascade.goes_on(position, result.outcome):  # under a newer policy
                self.traffic.add(None, None, is_settled=False)
            elif result is not None:
                self.traffic.add(result.outcome, None, is_settled=position == 0)
                self._check(result)
        elif record.model not in self._models[1:] and (result := self._scored(0, record)) is not None:
            self.traffic.add(None, result, is_settled=not self._cascade.goes_on(0, result.outcome))

    def _scored(self, position: int, record: Record) -> RowResult | None:
        if record.model == self._models[position] and is_traffic(result := self._scorer.at(position, record)):
            return result
        self.others += 1
        return None

    def _check(self, result: RowResult) -> None:
        if not result.unscored:
            cell, record = result.cell, result.record
            state = hash(record.family_fingerprint or record.state_fingerprint or self.traffic.rows)
            self.by_row.confusion[cell] += 1
            self.by_state.confusion[cell] += state not in self._states
            self._states.add(state)
