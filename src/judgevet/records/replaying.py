"""Any policy on saved answers, with no call to a provider."""

import pickle
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import closing
from typing import Any

from msgspec.structs import replace

from judgevet.datasets.checking import checked_rows
from judgevet.datasets.rows import AnyRows, Row
from judgevet.errors import InputError, located
from judgevet.files import PathLike
from judgevet.judge import Gate
from judgevet.policy import Policy, ValidatedPolicy
from judgevet.policy_json import policy_to_json
from judgevet.questions import AnyQuestions
from judgevet.records.exports import Export, exporting, require_exports
from judgevet.records.format import Meta, Records
from judgevet.records.scoring import RowResult, Scorer
from judgevet.records.summary import Change, Summary, Tally

AnyRecords = Records | PathLike | Iterable[Mapping[str, Any]]
AnyPolicy = Policy | ValidatedPolicy


def as_records(records: AnyRecords, questions: AnyQuestions | None = None) -> Records:
    return records if isinstance(records, Records) else Records(records, questions)


def replay_rows(
    records: AnyRecords,
    policy: AnyPolicy,
    *,
    questions: AnyQuestions | None = None,
    against: AnyPolicy | None = None,
    rows: AnyRows | None = None,
) -> Iterator[RowResult]:
    """Each row's result, streamed. The parameters are those of `replay`."""
    saved = as_records(records, questions)
    results: Iterator[RowResult] = map(_scorer(policy, saved).score, saved)
    if against is not None:
        results = _compared(results, _scorer(against, saved))
    if rows is not None:
        results = joined(results, checked_rows(rows, saved.questions))
    return results


def replay(
    records: AnyRecords,
    policy: AnyPolicy,
    *,
    exports: Sequence[Export] = (),
    questions: AnyQuestions | None = None,
    against: AnyPolicy | None = None,
    rows: AnyRows | None = None,
) -> Summary:
    """Count what `policy` makes of `records`, and write the results to `exports`.

    `records` is a records file or dicts of the same shape; `questions` are needed if they do not come with theirs.
    `against` is an older policy to compare with. `rows` is the input that the records came from, for its text.
    """
    require_exports(exports)
    saved = as_records(records, questions)
    meta = replace(saved.meta or Meta(questions={}), questions=saved.questions, policy=policy_to_json(policy))
    tally = Tally()
    changed: list[Change] = []
    for result in exporting(replay_rows(saved, policy, against=against, rows=rows), exports, meta):
        tally.add(result)
        if result.was is not None and result.was != result.outcome:
            changed.append(Change(result.id, result.was, result.outcome))
    summary = tally.summary()
    summary.changed = None if against is None else changed
    return summary


async def async_replay(
    records: AnyRecords,
    policy: AnyPolicy,
    *,
    exports: Sequence[Export] = (),
    questions: AnyQuestions | None = None,
    against: AnyPolicy | None = None,
    rows: AnyRows | None = None,
) -> Summary:
    """`replay`, on a thread."""
    from asyncio import to_thread

    return await to_thread(
        lambda: replay(records, policy, exports=exports, questions=questions, against=against, rows=rows)
    )


def _scorer(policy: AnyPolicy, saved: Records) -> Scorer:
    return Scorer(Gate(saved.questions, policy), saved.source)


def _compared(results: Iterator[RowResult], old: Scorer) -> Iterator[RowResult]:
    for result in results:
        result.was = old.score(result.record).outcome
        yield result


def joined(results: Iterator[RowResult], rows: Iterator[Row]) -> Iterator[RowResult]:
    """Pair results with their input rows by id.

    They usually come in the same order. Rows that are read too soon wait in a scratch database, since the input may not
    fit in memory.
    """
    import sqlite3

    def located_rows() -> Iterator[Row]:
        with located("`rows`"):
            yield from rows

    def row_with(wanted: str) -> Any:
        query = "SELECT row FROM rows WHERE id = ?"
        if scratch.total_changes and (found := scratch.execute(query, (wanted,)).fetchone()):
            return pickle.loads(found[0])
        for row in unread:
            if str(row.id) == wanted:
                return row
            scratch.execute("INSERT INTO rows VALUES (?, ?)", (str(row.id), pickle.dumps(row)))
        return None

    unread = located_rows()
    with closing(sqlite3.connect("")) as scratch:
        scratch.execute("CREATE TABLE rows (id TEXT PRIMARY KEY, row BLOB)")
        for result in results:
            result.row = row = row_with(str(result.id))
            if row is None or result.record.state_fingerprint not in (None, row.item.fingerprint):
                raise InputError(
                    f"`rows`: it does not hold the state that was judged as {result.id!r:.60}; "
                    "give the file and the column options that batch was given"
                )
            yield result
