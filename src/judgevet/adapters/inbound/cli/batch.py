"""`judgevet batch`: judge many rows or files."""

import os
import sys
import tempfile
from collections import Counter
from collections.abc import Iterator
from contextlib import AbstractContextManager, ExitStack, contextmanager, redirect_stdout
from typing import Annotated

from msgspec.structs import asdict, replace

from judgevet import limits
from judgevet.adapters.inbound.cli import hook_parts
from judgevet.adapters.inbound.cli.display import table
from judgevet.adapters.inbound.cli.exits import STATUS, emit, emit_json
from judgevet.adapters.inbound.cli.inputs import (
    InputRows,
    JsonFlag,
    OptionalPolicyFile,
    OptionalQuestionsFile,
    TableOptions,
    check_paths,
    read_gate,
)
from judgevet.adapters.inbound.cli.options import Argument, Option
from judgevet.adapters.inbound.cli.providers import KeepOptions, ProviderOptions, opened_with_of
from judgevet.adapters.inbound.cli.results import ExportOptions, show_summary, written_lines
from judgevet.adapters.inbound.cli.wording import in_cli_terms
from judgevet.batch import Summary, checked_rows, plan_batch
from judgevet.batch.cascade import run_cascade
from judgevet.batch.dispatch import BATCH_RETRY
from judgevet.batch.loop import run_coroutine
from judgevet.batch.run import BatchRun, Pace, Progress
from judgevet.documents import printable
from judgevet.errors import ErrorKind, JudgevetError, UsageError
from judgevet.items import Item
from judgevet.judge import Gate
from judgevet.providers.assembly import ProviderPlan
from judgevet.providers.contract import Call, Provider
from judgevet.providers.environment import PREFIX, count_setting
from judgevet.records.scoring import RowResult


def batch(
    *,
    inputs: Annotated[
        list[str], Argument("JSON Lines, CSV, TSV, Parquet, xlsx, a folder, or - for stdin.", "INPUT...")
    ],
    questions_file: OptionalQuestionsFile = None,
    policy: OptionalPolicyFile = None,
    output: Annotated[str | None, Option("The records file. Optional with --files.", "FILE")] = None,
    concurrency: Annotated[
        int | None, Option("Requests in flight; 32 for a remote service.", "N", least=1, most=limits.CONCURRENCY)
    ] = None,
    rate: Annotated[float | None, Option("At most this many requests a second.", "N")] = None,
    scheduler: Annotated[str | None, Option("Run on this Dask cluster.", "ADDRESS")] = None,
    dry_run: Annotated[bool, Option("Check the input and estimate the cost only.")] = False,
    json_output: JsonFlag = False,
    table_options: TableOptions,
    provider: ProviderOptions,
    keeping: KeepOptions,
    results: ExportOptions,
) -> int:
    """Judge every row into a records file. Run the same command again to resume, or to retry failed rows.

    The exit status is the first of 1 (error), 3 (fail), 4 (review) and 0 that any row has.
    """
    if not output and not (dry_run or table_options.wants_files(inputs)):
        raise UsageError("give --output, the file that keeps the answers")
    if output and output.lower().endswith((".csv", ".tsv", ".xlsx", ".xml", ".parquet")):
        raise UsageError("--output is the records file, in JSON Lines; call it NAME.jsonl, and add --export NAME.csv")
    written = [
        path for path in (output, provider.cache, provider.audit_log, keeping.keep, *(results.export or ())) if path
    ]
    check_paths([*inputs, questions_file, policy], written)
    exports = results.exports(json_output)
    if questions_file is None and provider.gate is None:
        raise UsageError("give --questions-file, or --gate; see --help")
    cascade = provider.cascade(lambda: read_gate(questions_file or "", policy), questions_file, policy)
    gate, plans = cascade.tiers[0].gate, provider.plans_for(cascade)
    records = output
    result_files = [path for path in (output, *(results.export or ())) if path]
    if result_files and table_options.files and hook_parts.is_a_part() and not dry_run:
        inputs, lasting_records = hook_parts.with_earlier_parts(inputs, result_files[0])
        records = output or lasting_records
    rows = table_options.rows(inputs, gate.questions, written)
    if dry_run:
        return _show_plan(rows, gate, output, plans[0], json_output)

    attempts = None if provider.application else count_setting(f"{PREFIX}MAX_ATTEMPTS")
    retry = replace(BATCH_RETRY, max_attempts=attempts) if attempts else BATCH_RETRY
    pace = Pace(concurrency, rate, retry)
    keeper = keeping.keeper

    def ask(position: int, run: BatchRun) -> None:
        with (
            redirect_stdout(sys.stderr),  # a provider's own printing is no part of the output
            _acquire(provider, plans[position], scheduler, concurrency) as answering,
            _progress_bar(run.spool.rows, wanted=not json_output) as progress,
        ):
            cascade.check_answerer(position, answering.identity.source)
            try:
                run_coroutine(run.ask(answering, pace, progress, may_block=True))
            except KeyboardInterrupt:
                message = "interrupted; run the same command again to go on"
                raise JudgevetError(message, kind=ErrorKind.INTERRUPTED) from None

    def keep(result: RowResult) -> None:
        if keeper is not None and result.row is not None and result.error is None:
            keeper.consider(result.row.item, result.outcome)

    with ExitStack() as stack:
        records = records or os.path.join(stack.enter_context(tempfile.TemporaryDirectory()), "records.jsonl")
        checked = checked_rows(rows, gate.questions)
        if len(cascade.tiers) > 1:
            summary = run_cascade(checked, cascade, ask, records, exports, keep)
        else:
            opened_with = {"questions": questions_file, **opened_with_of(plans[0].settings)}
            run = stack.enter_context(BatchRun.of(gate, records, opened_with))
            run.spool.fill(checked)
            ask(0, run)
            summary = run.finish(exports, keep if keeper else None)
    if json_output:
        emit_json({**summary.to_json(), "state_columns": rows.state_columns}, indent=0)
    else:
        saved = _records_lines(summary, output) if output else ()
        show_summary(summary, [*rows.column_lines(), *saved, *written_lines(exports)])
    return STATUS[summary.outcome]


def _acquire(
    provider: ProviderOptions, plan: ProviderPlan, scheduler: str | None, concurrency: int | None
) -> AbstractContextManager[Provider]:
    if scheduler is None:
        return provider.acquire(plan, asynchronous=True)
    from judgevet.batch.cluster import open_on_cluster

    return open_on_cluster(plan, scheduler, concurrency)


def _records_lines(summary: Summary, output: str) -> Iterator[str]:
    if summary.tiers:
        yield f"The tiers were asked {summary.asked:,} times in all. The records are in {output}."
    else:
        yield f"Asked about {summary.asked:,} of {summary.rows:,} rows. The records are in {output}."
    if summary.set_aside:
        yield f"It had {summary.set_aside:,} answers that this input does not need; they wait in {output}.spare."
    if summary.outcomes["error"]:
        yield "Mend what the errors name, if anything; the same command then asks about those rows again."


def _show_plan(rows: InputRows, gate: Gate, output: str | None, provider: ProviderPlan, as_json: bool) -> int:
    with redirect_stdout(sys.stderr):
        preview = provider.preview()
    preview.request(Call(Item(""), gate.questions, preview.model))  # refuses questions beyond its limits
    check, requests = preview.state_check(gate.questions), preview.requests_per_state(gate.questions, preview.model)
    plan = plan_batch(
        rows, gate.questions, output=output, check=check, requests_per_state=requests, added_tokens=preview.added_tokens
    )
    price = preview.dollars_per_million_tokens
    problems = [in_cli_terms(problem) for problem in plan.problems]
    dollars = None if price is None else plan.estimated_input_tokens * price / 1e6
    if as_json:
        facts = {
            **asdict(plan),
            "problems": problems,
            "estimated_dollars": dollars,
            "state_columns": rows.state_columns,
        }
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
        emit("\n".join(["Dry run: nothing was sent.", *rows.column_lines(), *table(lines), *map(printable, problems)]))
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
