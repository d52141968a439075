"""From unlabelled rows to a certified gate folder."""

import os
from collections.abc import Callable, Mapping
from contextlib import ExitStack
from pathlib import Path
from typing import TYPE_CHECKING, Any, Self

from filelock import FileLock, Timeout
from msgspec.structs import replace

from judgevet.datasets.rows import AnyRows
from judgevet.errors import InputError, OutputError, PolicyDefinitionError, UsageError, needs_extra, writing
from judgevet.files import PathLike
from judgevet.gates.folder import GATE_FILE, read_questions, read_settings, require_place_for_gate
from judgevet.labelling import sheets
from judgevet.labelling.desk import Desk, Task
from judgevet.labelling.intake import take_in
from judgevet.labelling.state import Goal, Progress, Round, Stage
from judgevet.labelling.store import Store
from judgevet.labelling.wording import changes_in_words, intended_policy
from judgevet.policy import Policy, ValidatedPolicy, validate_policy
from judgevet.policy.rules import require_one_sided
from judgevet.policy_json import policy_from_json, policy_to_json
from judgevet.questions import AnyQuestions, Choice, Questions, as_questions

if TYPE_CHECKING:
    from judgevet.labelling.planner import Planner

STORE_FILE = "labels.sqlite"
_FIRST_ROWS = 200


class Labelling:
    """The labelling of `rows`, towards a gate folder `output` that is certified for `max_error`.

    The labels are kept beside it, in OUTPUT.labels, so the same call resumes. `questions` and `policy` may then be left
    out; with Choices alone no policy is needed. `pass_share` is the share of rows that should pass. `encoder` and
    `progress` are as for `train`.
    """

    def __init__(
        self,
        rows: AnyRows,
        questions: AnyQuestions | None,
        output: PathLike,
        *,
        max_error: float,
        policy: Policy | ValidatedPolicy | None = None,
        pass_share: float | None = None,
        encoder: PathLike | None = None,
        progress: Callable[[str], None] = lambda step: None,
    ) -> None:
        for name, share in (("max_error", max_error), ("pass_share", pass_share)):
            if share is not None and not 0 < share < 1:
                raise UsageError(f"`{name}` must be a share above 0 and below 1; write 5% as 0.05")
        typed = None if questions is None else as_questions(questions)
        deployed = _questions_of_gate(output)
        self.output = Path(os.path.normpath(output))
        self.work = work_folder(output)
        self._targets = max_error, pass_share, None if encoder is None else os.fspath(encoder)
        self._activity, self._planned = progress, (-1, 0)
        self._planner: Planner | None = None
        self._answers: list[int] = []
        with ExitStack() as stack:
            self._lock(stack)
            self.store = Store(self.work / STORE_FILE)
            stack.callback(self.store.close)
            self.desk = Desk(self.store)
            with self.store.changing():
                self.store.put("notes", None)
                self.ask(typed or self.store.questions or deployed, policy)
                self.store.put("notes", [*(self.store.get("notes", list[str]) or ()), *take_in(self.store, rows)])
                self._fill_queue()
            self._open = stack.pop_all()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()

    def close(self) -> None:
        self._open.close()

    def next(self, count: int = 20) -> list[Task]:
        """The rows to label now, chosen in the light of every answer so far. There are none once the work is done."""
        self._plan(count)
        return self.desk.tasks(count)

    def label(self, row_id: str | int, labels: Mapping[str, Any]) -> None:
        """Store a row's `labels`, by question, in place of any that it had."""
        self._answers.append(self.desk.answer(self.desk.key_of(row_id), labels))

    def skip(self, row_id: str | int) -> None:
        """In a check, a skipped row counts as wrong if it passes."""
        self._answers.append(self.desk.answer(self.desk.key_of(row_id), None))

    def undo(self) -> Task:
        """Take back the last label or skip."""
        return self.desk.undo(self._answers.pop() if self._answers else 0)

    def go_to(self, stage: Stage) -> Progress:
        """Teach more, start to check now, or be done with what is certified so far."""
        self.desk.wish(stage)
        self._planned = (-1, 0)
        return self.progress

    @property
    def progress(self) -> Progress:
        self._plan(1)
        return self.desk.progress

    def export(self, path: PathLike, count: int | None = None) -> int:
        """Write the next `count` rows to a CSV file or, with no `count`, all that are labelled. Returns how many."""
        tasks = [self.desk.task(key) for key in self.store.labels()] if count is None else self.next(count)
        sheets.write_tasks(path, tasks, self.desk, "labelled" if count is None else self.desk.stage)
        return len(tasks)

    def import_labels(self, path: PathLike, encoding: str | None = None) -> int:
        """Store the labels in a file from `export`, whose text is in `encoding`. Returns how many rows had any."""
        self._require_goal()
        return sheets.read_answers(path, self.desk, encoding)

    def ask(self, questions: AnyQuestions, policy: Policy | ValidatedPolicy | None = None) -> None:
        """Set the `questions` and the `policy`. With none, the earlier policy stays if it fits them."""
        if not questions:
            return
        before, typed = self.store.questions, as_questions(questions)
        intent = policy or self._earlier_policy(typed)
        if intent is None and all(isinstance(question, Choice) for question in typed.values()):
            intent = intended_policy(typed, {})
        with self.store.changing():
            self.store.set_questions(typed)
            if before and before != typed:
                self.store.put("notes", list(changes_in_words(before, typed)))
                self.store.db.execute("UPDATE queue SET suggestions = '{}'")
            self.store.put("goal", None if intent is None else Goal(_intent_as_json(intent, typed), *self._targets))

    def _earlier_policy(self, questions: Questions) -> ValidatedPolicy | None:
        goal = self.store.get("goal", Goal)
        if goal is None or {rule["question"] for rule in goal.policy["rules"]} != questions.keys():
            return None
        try:
            return validate_policy(policy_from_json(goal.policy), questions)
        except PolicyDefinitionError:
            return None

    def _lock(self, stack: ExitStack) -> None:
        with writing("the label store"):
            self.work.mkdir(0o700, parents=True, exist_ok=True)
            try:
                stack.enter_context(FileLock(self.work / "lock", timeout=0, thread_local=False))
            except Timeout:
                raise OutputError("these labels are open in another run of label; use its page, or stop it") from None

    def _fill_queue(self) -> None:
        """So that a person can start before any model has loaded."""
        if self.store.get("round", Round) is None and not self.store.queue(1):
            waiting = self.store.rows("NOT reserved AND key NOT IN (SELECT key FROM settled)", limit=_FIRST_ROWS)
            self.store.set_queue([(each.key, {}) for each in waiting])

    def _require_goal(self) -> None:
        if not self.store.questions:
            raise InputError("there are no questions yet; give `questions`, or write them on the page")
        if self.store.get("goal", Goal) is None:
            intended_policy(self.store.questions, {})

    def _plan(self, count: int) -> None:
        self._require_goal()
        if self._planned[0] == self.store.changes and self._planned[1] >= count:
            return
        if self._planner is None:
            with needs_extra("label"):
                from judgevet.labelling.planner import Planner
            self._planner = Planner(self.store, self.work, self.output, self._activity)
        self._planned = self.store.changes, max(count, 20)
        self._planner.step(self._planned[1])


def work_folder(output: PathLike) -> Path:
    return Path(f"{os.path.abspath(output)}.labels")


def _questions_of_gate(output: PathLike) -> Questions:
    """Those of any gate that is there already, whose next version this work will write."""
    require_place_for_gate(output)
    if not Path(output, GATE_FILE).exists():
        return {}
    settings = read_settings(output)
    if len(settings.tiers) > 1:
        raise OutputError(
            "`output` is a cascade, and would lose its later tiers. Label into another folder, and then tune the "
            "tiers together again"
        )
    return read_questions(output, settings)


def _intent_as_json(policy: Policy | ValidatedPolicy, questions: Questions) -> dict[str, Any]:
    given = policy.policy if isinstance(policy, ValidatedPolicy) else policy
    intent = validate_policy(replace(given, certificate=None), questions)
    require_one_sided(intent.rules)
    return policy_to_json(intent)
