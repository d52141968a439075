"""A batch run: check every row, ask for the answers that are not saved yet, then write the finished records."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import closing, contextmanager
from pathlib import Path
from typing import Any

from msgspec import Raw, Struct

from judgevet.batch.dispatch import BATCH_RETRY, Dispatcher, Job, for_images
from judgevet.batch.spool import Spool
from judgevet.documents import encode, printable
from judgevet.errors import ErrorKind, JudgevetError, ProviderResponseError
from judgevet.files import PathLike
from judgevet.judge import Gate, named_answers
from judgevet.outputs import Edits
from judgevet.policy_json import policy_to_json
from judgevet.providers.contract import Provider, Reply
from judgevet.providers.retry import RetryPolicy
from judgevet.records.edits import as_edits
from judgevet.records.exports import Export, exporting
from judgevet.records.format import Meta, Record
from judgevet.records.journal import RECORDS, Journal, sole_writer
from judgevet.records.scoring import Outcome, RowResult, Scorer
from judgevet.records.summary import Summary, Tally

Progress = Callable[[Outcome | None], None]


class Pace(Struct, frozen=True):
    """How hard a provider is pressed: the calls in flight, the requests a second, and the retries."""

    concurrency: int | None = None
    rate: float | None = None
    retry: RetryPolicy | None = None


class BatchRun:
    """Filling the spool, asking and finishing as steps, for a caller that acquires its provider after the first."""

    def __init__(self, spool: Spool, gate: Gate, output: PathLike, opened_with: Mapping[str, Any]) -> None:
        self.spool = spool
        self.families: Mapping[str, str] | None = None  # for a caller that has found the near copies already
        self._gate = gate
        self._output = output
        self._opened_with = dict(opened_with)

    @classmethod
    @contextmanager
    def of(cls, gate: Gate, output: PathLike, opened_with: Mapping[str, Any] | None = None) -> Iterator[BatchRun]:
        """`opened_with` is kept with the records: the settings that reach the same model again."""
        with sole_writer(output), closing(Spool(Path(output).parent)) as spool:
            yield cls(spool, gate, output, opened_with or {})

    async def ask(self, provider: Provider, pace: Pace, progress: Progress | None, *, may_block: bool) -> None:
        questions, policy, source = self._gate.questions, self._gate.policy, provider.identity.source
        if self.spool.has_images:
            provider = for_images(provider)
            self._opened_with |= {"images": True, "images_only": not self.spool.has_text}
        self._dispatcher = Dispatcher(provider, questions, pace.concurrency, pace.rate, pace.retry or BATCH_RETRY)
        self._scorer = Scorer(self._gate, source)
        self._progress = progress
        self._meta = Meta(
            provider=source.provider,
            endpoint=source.endpoint,
            settings=source.settings,
            model=provider.identity.model,
            opened_with=self._opened_with,
            questions=questions,
            policy=policy_to_json(policy) if policy else None,
        )
        self._families = self.spool.families() if self.families is None else self.families
        self._journal = Journal(self._output, self._meta)
        self._edits = self._kept_edits()
        if self._journal.model:
            self._scorer.check_model(self._journal.model)
        with self._journal.appending():
            await self._dispatcher.run(self._jobs(), self._save, may_block=may_block)

    def finish(self, exports: Sequence[Export], watch: Callable[[RowResult], None] | None = None) -> Summary:
        tally = Tally()
        with self._journal.rewriting(self.spool.rows, self._edits) as file:
            for result in exporting(self._results(), exports, self._meta):
                file.write(result.to_line())
                tally.add(result)
                if watch:
                    watch(result)
        summary = tally.summary()
        summary.asked, summary.set_aside = self._dispatcher.asked, self._journal.set_aside
        return summary

    def _kept_edits(self) -> Edits:
        """Labels that were typed into the records have to be in the input too, since the records are written anew."""
        edits = Edits(self._output, RECORDS)
        if edits:
            for row in self.spool:
                edits.keep(as_edits(row.id, row.expected or {}))
        edits.require_all_kept()
        return edits

    def _jobs(self) -> Iterator[Job]:
        journal = self._journal
        for row in self.spool:
            fingerprint = row.item.fingerprint
            if row.error is None and journal.claim(fingerprint):
                yield Job(row.id, row.item, int(fingerprint, 16) in journal.failed_before)
            elif self._progress:
                self._progress(None if row.error is None else "error")

    def _save(self, job: Job, reply: Reply) -> None:
        journal = self._journal
        record = Record(
            job.id, state_fingerprint=job.item.fingerprint, questions_fingerprint=journal.wording, unfinished=True
        )
        if isinstance(reply, JudgevetError):
            record.error, record.kind = printable(str(reply)) or reply.kind, reply.kind
        else:
            journal.model = journal.model or reply.model
            if reply.model != journal.model:
                raise ProviderResponseError(
                    f"the model is now {reply.model!r}, but the saved answers come from {journal.model!r}; "
                    f"go on with `model` {journal.model}, or start afresh with another `output`",
                    kind=ErrorKind.MODEL_CHANGED,
                )
            record.model, record.seen_in_training = reply.model, reply.seen_in_training
            record.provider_fingerprint = journal.provider
            record.usage = Raw(encode(reply.usage))
            record.answers = {name: Raw(encode(answer)) for name, answer in named_answers(reply.answers).items()}
        journal.append(record)
        if record.model:  # a stale certificate stops the run as soon as the model is known
            self._scorer.check_model(record.model)
        if self._progress:
            self._progress(self._scorer.score(record).outcome)

    def _results(self) -> Iterator[RowResult]:
        for row in self.spool:
            fingerprint = row.item.fingerprint
            if row.error is None:
                record = self._journal.take(fingerprint)
                record.provider_fingerprint = self._journal.provider
            else:
                record = Record(error=row.error, kind=row.kind, questions_fingerprint=self._journal.wording)
            record.id, record.selection, record.unfinished = row.id, row.selection, False
            record.family_fingerprint = self._families.get(fingerprint)
            record.expected = None if row.expected is None else dict(row.expected)
            result = self._scorer.score(record)
            result.row = row
            yield result
