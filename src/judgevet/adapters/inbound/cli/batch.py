"""`judgevet batch`: judge many rows or files."""

import os
import sys
import tempfile
from collections import Counter
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from typing import Annotated

import typer
from msgspec.structs import asdict, replace

from judgevet import limits
from judgevet.adapters.inbound.cli import hook_parts
from judgevet.adapters.inbound.cli.display import table
from judgevet.adapters.inbound.cli.exits import STATUS, emit, emit_json
from judgevet.adapters.inbound.cli.inputs import (
    InputRows,
    JsonFlag,
    OptionalPolicyFile,
    QuestionsFile,
    TableOptions,
    check_paths,
    file_option,
    read_gate,
)
from judgevet.adapters.inbound.cli.providers import ProviderOptions
from judgevet.adapters.inbound.cli.results import ExportOptions, show_summary, written_lines
from judgevet.batch import Summary, checked_rows, plan_batch
from judgevet.batch.dispatch import BATCH_RETRY
from judgevet.batch.run import AskOptions, BatchRun, Progress, run_coroutine
from judgevet.documents import printable
from judgevet.errors import JudgevetError, UsageError
from judgevet.judge import Gate
from judgevet.providers.environment import PREFIX, count_setting
from judgevet.providers.retry import RetryPolicy
from judgevet.providers.steps import Call

# The run does the retrying, since it has to see each rate limit to slow down.
_ONE_ATTEMPT = RetryPolicy(max_attempts=1)


def batch(
    *,
    inputs: Annotated[
        list[str],
        typer.Argument(metavar="INPUT...", help="JSON Lines, CSV, TSV, Parquet, xlsx, a folder, or - for stdin."),
    ],
    questions_file: QuestionsFile,
    policy: OptionalPolicyFile = None,
    output: Annotated[str | None, file_option("--output", "The records file. Optional with --files.")] = None,
    concurrency: Annotated[
        int | None,
        typer.Option(metavar="N", min=1, max=limits.CONCURRENCY, help="Requests in flight; 32 for a remote service."),
    ] = None,
    rate: Annotated[float | None, typer.Option(metavar="N", help="At most this many requests a second.")] = None,
    scheduler: Annotated[str | None, typer.Option(metavar="ADDRESS", help="Run on this Dask cluster.")] = None,
    dry_run: Annotated[bool, typer.Option("--dry-run", help="Check the input and estimate the cost only.")] = False,
    json_output: JsonFlag = False,
    table_options: TableOptions,
    provider: ProviderOptions,
    results: ExportOptions,
) -> int:
    """Judge every row into a records file. Run the same command again to resume, or to retry failed rows.

    The exit status is the first of 1 (error), 3 (fail), 4 (review) and 0 that any row has.
    """
    if not output and not (dry_run or table_options.wants_files(inputs)):
        raise UsageError("give --output, the file that keeps the answers")
    if output and output.lower().endswith((".csv", ".tsv", ".xlsx", ".xml", ".parquet")):
        raise UsageError("--output is the records file, in JSON Lines; call it NAME.jsonl, and add --export NAME.csv")
    written = [path for path in (output, provider.cache, provider.audit_log, *(results.export or ())) if path]
    check_paths([*inputs, questions_file, policy], written)
    exports = results.exports(json_output)
    gate = read_gate(questions_file, policy)
    provider.require_named_for(gate.policy)
    provider.check_windows(gate.questions)
    records = output
    result_files = [path for path in (output, *(results.export or ())) if path]
    if result_files and table_options.files and hook_parts.is_a_part() and not dry_run:
        inputs, lasting_records = hook_parts.with_earlier_parts(inputs, result_files[0])
        records = output or lasting_records
    rows = table_options.rows(inputs, gate.questions, written)
    if dry_run:
        return _show_plan(rows, gate, output, provider, json_output)

    attempts = None if provider.application else count_setting(f"{PREFIX}MAX_ATTEMPTS")
    retry = replace(BATCH_RETRY, max_attempts=attempts) if attempts else BATCH_RETRY
    options = AskOptions(
        model=provider.asked_model, provider=provider.name, concurrency=concurrency, rate=rate, retry=retry
    )
    options["gate_options"] = ["--questions-file", questions_file, *provider.gate_options()]
    with ExitStack() as stack:
        records = records or os.path.join(stack.enter_context(tempfile.TemporaryDirectory()), "records.jsonl")
        run = stack.enter_context(BatchRun.of(gate, records))
        run.spool.fill(checked_rows(rows, gate.questions))
        acquired = (
            provider.acquire(asynchronous=True, retry=_ONE_ATTEMPT)
            if scheduler is None
            else provider.acquire_on_cluster(scheduler, concurrency, _ONE_ATTEMPT)
        )
        with acquired as port, _progress_bar(run.spool.rows, wanted=not json_output) as options["progress"]:
            try:
                run_coroutine(run.ask(port, options, may_block=True))
            except KeyboardInterrupt:
                raise JudgevetError("interrupted; run the same command again to go on", kind="interrupted") from None
        summary = run.finish(exports)
    if json_output:
        emit_json({**summary.to_json(), "state_columns": rows.state_columns}, indent=0)
    else:
        saved = _records_lines(summary, output) if output else ()
        show_summary(summary, [*rows.column_lines(), *saved, *written_lines(exports)])
    return STATUS[summary.outcome]


def _records_lines(summary: Summary, output: str) -> Iterator[str]:
    yield f"Asked about {summary.asked:,} of {summary.rows:,} rows. The records are in {output}."
    if summary.set_aside:
        yield f"It had {summary.set_aside:,} answers that this input does not need; they wait in {output}.spare."
    if summary.outcomes["error"]:
        yield "The same command retries the errors."


def _show_plan(rows: InputRows, gate: Gate, output: str | None, provider: ProviderOptions, as_json: bool) -> int:
    with provider.preview() as port:
        if hasattr(port, "request"):
            port.request(Call("", gate.questions, port.default_model))  # refuses questions beyond its limits
        price = getattr(port, "dollars_per_million_tokens", 0.0 if provider.name == "local" else None)
        check = port.workload(gate.questions).measure if hasattr(port, "workload") else None
    plan = plan_batch(rows, gate.questions, output=output, check=check)
    dollars = None if price is None else plan.estimated_input_tokens * price / 1e6
    if as_json:
        facts = {**asdict(plan), "estimated_dollars": dollars, "state_columns": rows.state_columns}
        emit_json({"dry_run": True, **facts}, indent=0)
    else:
        lines = [
            ("rows", f"{plan.rows:,}"),
            ("unreadable", f"{plan.unreadable:,}"),
            ("saved or repeated", f"{plan.reused:,}"),
            ("requests", f"{plan.requests:,}"),
            ("input tokens", f"about {plan.estimated_input_tokens:,}"),
            ("cost", "not known for this provider" if dollars is None else f"about ${dollars:,.4f}"),
        ]
        emit(
            "\n".join(
                ["Dry run: nothing was sent.", *rows.column_lines(), *table(lines), *map(printable, plan.problems)]
            )
        )
    return STATUS["error" if plan.unreadable else None]


@contextmanager
def _progress_bar(total: int, *, wanted: bool) -> Iterator[Progress | None]:
    if not (wanted and sys.stderr.isatty()):
        yield None
        return
    from rich import console, progress

    class Counts(progress.ProgressColumn):
        def render(self, task: progress.Task) -> str:
            tallies = ", ".join(f"{rows:,} {outcome}" for outcome, rows in list(outcomes.items()))
            return f"left, {task.speed or 0:,.1f}/s  {tallies}"

    outcomes: Counter[str] = Counter()
    columns = (progress.BarColumn(20), progress.MofNCompleteColumn(), progress.TimeRemainingColumn(), Counts())
    with progress.Progress(*columns, console=console.Console(stderr=True), transient=True, refresh_per_second=4) as bar:
        task = bar.add_task("", total=total)

        def advance(outcome: str | None) -> None:
            outcomes[outcome or "reused"] += 1
            if outcome is None:  # it took no time, so it must not flatter the rate
                bar.update(task, total=total - outcomes["reused"])
            else:
                bar.advance(task)

        yield advance
