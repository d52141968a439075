"""What a batch would cost, with nothing asked or kept."""

import os
from collections.abc import Callable
from contextlib import closing

from msgspec import Struct

from judgevet.batch.spool import Spool
from judgevet.datasets.checking import checked_rows
from judgevet.datasets.rows import AnyRows
from judgevet.errors import JudgevetError
from judgevet.files import PathLike
from judgevet.judge import Gate
from judgevet.questions import AnyQuestions
from judgevet.records.format import Meta
from judgevet.records.journal import Journal
from judgevet.records.summary import EXAMPLES
from judgevet.state import State, estimate_tokens


class Plan(Struct, frozen=True):
    """What a run would cost. `reused` rows have a saved answer, or repeat an earlier row's state."""

    rows: int
    unreadable: int
    reused: int
    requests: int
    estimated_input_tokens: int
    problems: list[str]  # why the first unreadable rows are so


def plan_batch(
    rows: AnyRows,
    questions: AnyQuestions,
    *,
    output: PathLike | None = None,
    check: Callable[[State], object] | None = None,
    requests_per_state: int = 1,
    added_tokens: int = 0,
) -> Plan:
    """Check `rows`, and count the requests that asking `questions` about them would take.

    `output` is the records file, whose answers would be reused. `check` raises for a state that would be refused.
    A chat model takes several `requests_per_state`, each of which holds the state and `added_tokens` of wording.
    """
    gate = Gate(questions)
    journal = Journal(output or os.devnull, Meta(questions=gate.questions))
    question_tokens = estimate_tokens(gate.questions)
    unreadable = asked = tokens = 0
    problems: list[str] = []
    with closing(Spool(None)) as spool:  # as in a run, so that the ids and the states are not both in memory at once
        spool.fill(checked_rows(rows, gate.questions))
        for row in spool:
            if row.error is None and check is not None and row.state:
                try:
                    check(row.state)
                except JudgevetError as error:
                    row.fail(error)
            if row.error is not None:
                unreadable += 1
                if len(problems) < EXAMPLES:
                    problems.append(row.error)
            elif journal.claim(row.item.fingerprint):
                asked += 1
                tokens += question_tokens + requests_per_state * (estimate_tokens(row.state) + added_tokens)
    return Plan(spool.rows, unreadable, spool.rows - unreadable - asked, asked * requests_per_state, tokens, problems)
