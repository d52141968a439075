"""A batch run: check every row, ask for the answers that are not saved yet, then write the finished records."""

import asyncio
import os
from collections.abc import AsyncIterable, Callable, Coroutine, Iterable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, contextmanager
from pathlib import Path
from typing import Any, TypedDict

from msgspec import Raw, Struct

from judgevet.batch.dispatch import BATCH_RETRY, Dispatcher, Job
from judgevet.batch.edits import as_edits
from judgevet.batch.exports import Export, exporting
from judgevet.batch.journal import RECORDS, Journal, sole_writer
from judgevet.batch.records import Meta, Record
from judgevet.batch.rows import AnyRow, RowChecker, checked_rows
from judgevet.batch.scoring import Outcome, RowResult, Scorer
from judgevet.batch.spool import Spool
from judgevet.batch.summary import EXAMPLES, Summary, Tally
from judgevet.documents import encode, printable
from judgevet.errors import JudgevetError, ProviderResponseError
from judgevet.files import PathLike
from judgevet.judge import Gate, named_answers
from judgevet.outputs import Edits
from judgevet.policy import Policy, ValidatedPolicy
from judgevet.policy_json import policy_to_json
from judgevet.providers import AsyncSystemOnePort, Reply, SystemOnePort, identity_of, model_for
from judgevet.providers.retry import RetryPolicy
from judgevet.questions import AnyQuestions
from judgevet.state import State, estimate_tokens

Port = SystemOnePort | AsyncSystemOnePort
Progress = Callable[[Outcome | None], None]


class AskOptions(TypedDict, total=False):
    """`rate` is in requests a second. `provider` and `gate_options` are notes for the records.

    `progress` is called once for each row: with its outcome, or with None where no request was needed.
    """

    model: str | None
    provider: str | None
    gate_options: list[str]
    concurrency: int | None
    rate: float | None
    retry: RetryPolicy | None
    progress: Progress | None


class Plan(Struct, frozen=True):
    """What a run would cost. `reused` rows have a saved answer, or repeat an earlier row's state."""

    rows: int
    unreadable: int
    reused: int
    requests: int
    estimated_input_tokens: int
    problems: list[str]  # why the first unreadable rows are so


def run_batch(
    rows: Iterable[AnyRow],
    questions: AnyQuestions,
    port: Port,
    *,
    output: PathLike,
    policy: Policy | ValidatedPolicy | None = None,
    exports: Sequence[Export] = (),
    model: str | None = None,
    concurrency: int | None = None,
    rate: float | None = None,
    retry: RetryPolicy | None = None,
    progress: Progress | None = None,
    provider: str | None = None,
    gate_options: list[str] | None = None,
) -> Summary:
    """Judge every row into the records file `output`. Run it again to resume, or to retry the rows that failed."""
    gate = Gate(questions, policy)
    options = AskOptions(
        model=model,
        provider=provider,
        gate_options=gate_options or [],
        concurrency=concurrency,
        rate=rate,
        retry=retry,
        progress=progress,
    )
    checked = checked_rows(rows, gate.questions)
    with BatchRun.of(gate, output) as run:
        run.spool.fill(checked)
        run_coroutine(run.ask(port, options, may_block=True))
        return run.finish(exports)


async def async_run_batch(
    rows: Iterable[AnyRow] | AsyncIterable[AnyRow],
    questions: AnyQuestions,
    port: Port,
    *,
    output: PathLike,
    policy: Policy | ValidatedPolicy | None = None,
    exports: Sequence[Export] = (),
    model: str | None = None,
    concurrency: int | None = None,
    rate: float | None = None,
    retry: RetryPolicy | None = None,
    progress: Progress | None = None,
    provider: str | None = None,
    gate_options: list[str] | None = None,
) -> Summary:
    gate = Gate(questions, policy)
    options = AskOptions(
        model=model,
        provider=provider,
        gate_options=gate_options or [],
        concurrency=concurrency,
        rate=rate,
        retry=retry,
        progress=progress,
    )
    ready = () if isinstance(rows, AsyncIterable) else checked_rows(rows, gate.questions)
    with BatchRun.of(gate, output) as run:
        if isinstance(rows, AsyncIterable):
            checker = RowChecker(gate.questions)
            async for row in rows:
                run.spool.add(checker.check(row))
        run.spool.fill(ready)
        await run.ask(port, options, may_block=False)
        return await asyncio.to_thread(run.finish, exports)


def plan_batch(
    rows: Iterable[AnyRow],
    questions: AnyQuestions,
    *,
    output: PathLike | None = None,
    check: Callable[[State], object] | None = None,
) -> Plan:
    """Check the rows and count the requests that a run would make. Nothing is asked or kept.

    `output` is the records file, whose answers would be reused. `check` raises for a state that would be refused.
    """
    gate = Gate(questions)
    journal = Journal(output or os.devnull, Meta(questions=gate.questions))
    per_request = estimate_tokens(gate.questions)
    unreadable = requests = tokens = 0
    problems: list[str] = []
    with closing(Spool(None)) as spool:  # as in a run, so that the ids and the states are not both in memory at once
        spool.fill(checked_rows(rows, gate.questions))
        for fingerprint, row in spool:
            if row.error is None and check is not None:
                try:
                    check(row.state)
                except JudgevetError as error:
                    row.fail(error)
            if row.error is not None:
                unreadable += 1
                if len(problems) < EXAMPLES:
                    problems.append(row.error)
            elif journal.claim(fingerprint):
                requests += 1
                tokens += per_request + estimate_tokens(row.state)
    return Plan(spool.rows, unreadable, spool.rows - unreadable - requests, requests, tokens, problems)


class BatchRun:
    """Filling the spool, asking and finishing as steps, for a caller that acquires its provider after the first."""

    def __init__(self, spool: Spool, gate: Gate, output: PathLike) -> None:
        self.spool = spool
        self._gate = gate
        self._output = output
        self._scorer = Scorer(gate.policy)

    @classmethod
    @contextmanager
    def of(cls, gate: Gate, output: PathLike) -> Iterator["BatchRun"]:
        with sole_writer(output), closing(Spool(Path(output).parent)) as spool:
            yield cls(spool, gate, output)

    async def ask(self, port: Port, options: AskOptions, *, may_block: bool) -> None:
        questions, policy = self._gate.questions, self._gate.policy
        model = model_for(port, options.get("model"))
        retry = options.get("retry") or BATCH_RETRY
        self._dispatcher = Dispatcher(port, questions, model, options.get("concurrency"), options.get("rate"), retry)
        self._progress = options.get("progress")
        identity = identity_of(port)
        self._meta = Meta(
            provider=options.get("provider") or identity.provider,
            gate_options=options.get("gate_options", []),
            model=model,
            endpoint=identity.endpoint,
            settings=identity.settings,
            questions=questions,
            policy=policy_to_json(policy) if policy else None,
        )
        self._families = self.spool.families()
        self._journal = Journal(self._output, self._meta)
        self._edits = self._kept_edits()
        self._check_certificate()
        with self._journal.appending():
            await self._dispatcher.run(self._jobs(), self._save, may_block=may_block)

    def finish(self, exports: Sequence[Export]) -> Summary:
        tally = Tally()
        with self._journal.rewriting(self.spool.rows, self._edits) as file:
            for result in exporting(self._results(), exports, self._meta):
                file.write(result.to_line())
                tally.add(result)
        summary = tally.summary()
        summary.asked, summary.set_aside = self._dispatcher.asked, self._journal.set_aside
        return summary

    def _kept_edits(self) -> Edits:
        """Labels that were typed into the records have to be in the input too, since the records are written anew."""
        edits = Edits(self._output, RECORDS)
        if edits:
            for _, row in self.spool:
                edits.keep(as_edits(row.id, row.expected or {}))
        edits.require_all_kept()
        return edits

    def _jobs(self) -> Iterator[Job]:
        journal = self._journal
        for fingerprint, row in self.spool:
            if row.error is None and journal.claim(fingerprint):
                yield Job(row.id, row.state, fingerprint, int(fingerprint, 16) in journal.failed_before)
            elif self._progress:
                self._progress(None if row.error is None else "error")

    def _save(self, job: Job, reply: Reply) -> None:
        journal = self._journal
        record = Record(
            job.id, state_fingerprint=job.fingerprint, questions_fingerprint=journal.wording, unfinished=True
        )
        if isinstance(reply, JudgevetError):
            record.error, record.kind = printable(str(reply)) or reply.kind, reply.kind
        else:
            journal.model = journal.model or reply.model
            if reply.model != journal.model:
                raise ProviderResponseError(
                    f"the model is now {reply.model!r}, but the saved answers come from {journal.model!r}; "
                    f"go on with --model {journal.model}, or start afresh with another --output",
                    kind="model_changed",
                )
            record.model, record.seen_in_training = reply.model, reply.seen_in_training
            record.usage = Raw(encode(reply.usage))
            record.answers = {name: Raw(encode(answer)) for name, answer in named_answers(reply.answers).items()}
        journal.append(record)
        self._check_certificate()
        if self._progress:
            self._progress(self._scorer.score(record).outcome)

    def _check_certificate(self) -> None:
        """A stale certificate stops the run as soon as the model is known."""
        policy, model = self._gate.policy, self._journal.model
        if policy and policy.policy.certificate:
            policy.policy.certificate.check_provider(self._meta.identity)
            if model:
                policy.policy.certificate.check_model(model)

    def _results(self) -> Iterator[RowResult]:
        for fingerprint, row in self.spool:
            if row.error is None:
                record = self._journal.take(fingerprint)
            else:
                record = Record(error=row.error, kind=row.kind, questions_fingerprint=self._journal.wording)
            record.id, record.selection, record.unfinished = row.id, row.selection, False
            record.family_fingerprint = self._families.get(fingerprint)
            record.expected = None if row.expected is None else dict(row.expected)
            result = self._scorer.score(record)
            result.row = row
            yield result


def run_coroutine(work: Coroutine[Any, Any, None]) -> None:
    """Run to the end, also where a loop is already running, as in a notebook."""
    try:
        asyncio.get_running_loop()
    except RuntimeError:
        pass
    else:
        with closing(asyncio.new_event_loop()) as loop, ThreadPoolExecutor(1) as thread:
            task = loop.create_task(work)
            try:
                return thread.submit(loop.run_until_complete, task).result()
            finally:
                loop.call_soon_threadsafe(task.cancel)
    with asyncio.Runner() as runner:  # asyncio.run would hold Ctrl-C back until a blocking provider returns
        return runner.get_loop().run_until_complete(work)
