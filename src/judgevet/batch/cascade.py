"""A batch through a cascade. Each tier is a batch of its own, on the rows that reach it, and resumes as one."""

import os
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import ExitStack

from msgspec.structs import replace

from judgevet.batch.run import BatchRun
from judgevet.datasets.rows import Row
from judgevet.errors import located
from judgevet.files import PathLike
from judgevet.gates.cascade import Cascade
from judgevet.records.exports import Export
from judgevet.records.format import Records
from judgevet.records.summary import Summary
from judgevet.records.tiers import CascadeScorer, LaterTier, Watch, summarised


def tier_file(output: PathLike, position: int) -> str:
    return f"{os.fspath(output).removesuffix('.jsonl')}.tier{position + 1}.jsonl"


def run_cascade(
    rows: Iterable[Row],
    cascade: Cascade,
    ask: Callable[[int, BatchRun], None],
    output: PathLike,
    exports: Sequence[Export] = (),
    watch: Watch | None = None,
) -> Summary:
    """`ask` gets the answers of the tier at a position. `output` gets each row's record from the tier that decided."""
    merged = Export(output, format="jsonl")
    scorer, asked = CascadeScorer(cascade), 0
    with ExitStack() as stack:
        runs: list[BatchRun] = []
        for position, tier in enumerate(cascade.tiers):
            run = stack.enter_context(BatchRun.of(tier.gate, tier_file(output, position)))
            for row in rows:
                run.spool.add(row)
            if position and not run.spool.rows:
                break
            run.spool.fill()
            with located(f"the tier {tier.name!r}"):
                ask(position, run)
            asked += run.finish(()).asked or 0
            runs.append(run)
            rows = _going_on(run.spool, Records(tier_file(output, position)), cascade, position)
        first, *later = (Records(tier_file(output, position)) for position in range(len(runs)))
        others = list(map(LaterTier, later))
        results = (
            replace(scorer.through(record, others), row=row) for record, row in zip(first, runs[0].spool, strict=True)
        )
        assert first.meta is not None
        summary = summarised(cascade, results, [merged, *exports], first.meta, watch)
    summary.asked = asked
    return summary


def _going_on(rows: Iterable[Row], records: Records, cascade: Cascade, position: int) -> Iterator[Row]:
    scorer = CascadeScorer(cascade)
    for row, record in zip(rows, records, strict=True):
        if cascade.goes_on(position, scorer.at(position, record).outcome):
            yield row
