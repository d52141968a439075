"""The functions that run a batch."""

import asyncio
from collections.abc import AsyncIterable, Sequence

from judgevet.batch.loop import run_coroutine
from judgevet.batch.run import BatchRun, Pace, Progress
from judgevet.datasets.checking import RowChecker, checked_rows
from judgevet.datasets.rows import AnyRow, AnyRows
from judgevet.files import PathLike
from judgevet.judge import Gate
from judgevet.policy import Policy, ValidatedPolicy
from judgevet.providers.contract import AnyPort, adapt
from judgevet.providers.retry import RetryPolicy
from judgevet.questions import AnyQuestions
from judgevet.records.exports import Export, require_exports
from judgevet.records.summary import Summary


def run_batch(
    rows: AnyRows,
    questions: AnyQuestions,
    port: AnyPort,
    *,
    output: PathLike,
    policy: Policy | ValidatedPolicy | None = None,
    exports: Sequence[Export] = (),
    model: str | None = None,
    concurrency: int | None = None,
    rate: float | None = None,
    retry: RetryPolicy | None = None,
    progress: Progress | None = None,
) -> Summary:
    """Ask `port` the `questions` about all `rows`, into the records file `output`.

    Run it again to resume, or to retry the rows that failed. `policy` gives each row a verdict, and `exports` are
    further files of the results. `model` is the provider's default if left out. `concurrency` bounds the states in
    flight, and `rate` the requests a second. `retry` replaces the provider's own retrying. `progress` is called once
    for each row: with its outcome, or with None where no request was needed.
    """
    gate = Gate(questions, policy)
    require_exports(exports)
    checked = checked_rows(rows, gate.questions)
    with BatchRun.of(gate, output) as run:
        run.spool.fill(checked)
        run_coroutine(run.ask(adapt(port).with_model(model), Pace(concurrency, rate, retry), progress, may_block=True))
        return run.finish(exports)


async def async_run_batch(
    rows: AnyRows | AsyncIterable[AnyRow],
    questions: AnyQuestions,
    port: AnyPort,
    *,
    output: PathLike,
    policy: Policy | ValidatedPolicy | None = None,
    exports: Sequence[Export] = (),
    model: str | None = None,
    concurrency: int | None = None,
    rate: float | None = None,
    retry: RetryPolicy | None = None,
    progress: Progress | None = None,
) -> Summary:
    """`run_batch`, for asyncio. `rows` may be an async iterable too."""
    gate = Gate(questions, policy)
    require_exports(exports)
    ready = () if isinstance(rows, AsyncIterable) else checked_rows(rows, gate.questions)
    with BatchRun.of(gate, output) as run:
        if isinstance(rows, AsyncIterable):
            checker = RowChecker(gate.questions)
            async for row in rows:
                run.spool.add(checker.check(row))
        run.spool.fill(ready)
        await run.ask(adapt(port).with_model(model), Pace(concurrency, rate, retry), progress, may_block=False)
        return await asyncio.to_thread(run.finish, exports)
