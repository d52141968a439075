"""A cascade applied to saved answers: one records file for each tier, or the one that a batch made of them."""

from collections.abc import Callable, Iterator, Sequence

from msgspec.structs import replace

from judgevet.errors import ErrorKind, InputError, UsageError
from judgevet.gates.cascade import Cascade
from judgevet.identity import Source
from judgevet.records.exports import Export, exporting
from judgevet.records.format import Meta, Record, Records
from judgevet.records.scoring import RowResult, Scorer
from judgevet.records.summary import Summary, Tally

Watch = Callable[[RowResult], None]


class LaterTier:
    """A later tier's records, by id. It needs them only for the rows that reach it."""

    def __init__(self, records: Records) -> None:
        self._records = {str(record.id): record for record in records}

    def about(self, first: Record) -> Record | None:
        """With the labels and the family of the first tier's record."""
        record = self._records.get(str(first.id))
        if record is None:
            return None
        if len({first.state_fingerprint, record.state_fingerprint} - {None}) > 1:
            raise InputError(f"the tiers' records differ in the state of {first.id!r:.60}; give each the same ids")
        return replace(
            record,
            expected=first.expected or record.expected,
            family_fingerprint=first.family_fingerprint,
            seen_in_training=first.seen_in_training or record.seen_in_training,
        )


class CascadeScorer:
    def __init__(self, cascade: Cascade, sources: Sequence[Source] = ()) -> None:
        self._cascade = cascade
        self._scorers = [Scorer(tier.gate, Source()) for tier in cascade.tiers]
        self._marks = [(tier.name, cascade.cost_up_to(position)) for position, tier in enumerate(cascade.tiers)]
        self._models: set[tuple[int, str | None]] = set()
        for position, source in enumerate(sources):
            cascade.check_answerer(position, source)

    def at(self, position: int, record: Record) -> RowResult:
        if record.answers is not None and (position, record.model) not in self._models:
            self._cascade.check_answerer(position, model=record.model or "an unnamed model")
            self._models.add((position, record.model))
        record.tier, record.cost = self._marks[position]
        return self._scorers[position].score(record)

    def through(self, first: Record, later: Sequence[LaterTier] = ()) -> RowResult:
        """A record that names its tier starts there."""
        position = 0 if later else self._cascade.positions.get(first.tier or "", 0)
        result = self.at(position, first)
        while self._cascade.goes_on(position, result.outcome):
            position += 1
            record = later[position - 1].about(first) if position <= len(later) else None
            if record is None:
                name = self._cascade.tiers[position].name
                return RowResult(first, [], f"it reaches the tier {name!r}, which has no record of it", ErrorKind.INPUT)
            result = self.at(position, record)
        return result


def cascade_results(cascade: Cascade, by_tier: Sequence[Records]) -> Iterator[RowResult]:
    if len(by_tier) not in (1, len(cascade.tiers)):
        raise UsageError(f"the gate has {len(cascade.tiers)} tiers; give the records of each, cheapest first")
    scorer = CascadeScorer(cascade, [records.source for records in by_tier])
    later = list(map(LaterTier, by_tier[1:]))
    return (scorer.through(record, later) for record in by_tier[0])


def summarised(
    cascade: Cascade, results: Iterator[RowResult], exports: Sequence[Export], meta: Meta, watch: Watch | None = None
) -> Summary:
    """Write the results to `exports`, and count them. `watch` sees each."""
    tally, settled, cost = Tally(), dict.fromkeys((tier.name for tier in cascade.tiers), 0), 0.0
    whole = replace(meta, policy=None, provider=None, model=None, endpoint=None, settings=None, opened_with={})
    for result in exporting(results, exports, whole):
        tally.add(result)
        settled[result.record.tier or ""] += result.outcome in ("pass", "fail")
        cost += result.record.cost or 0
        if watch:
            watch(result)
    return replace(tally.summary(), tiers=settled, cost=cost)
