"""The slow half of the work: it reads the answers, and writes the queue, the progress and at last the gate."""

import math
import shutil
import tempfile
from collections.abc import Callable
from functools import partial
from itertools import takewhile
from pathlib import Path

import msgspec
from msgspec.structs import replace

from judgevet.datasets.rows import Row
from judgevet.documents import encode, fingerprint
from judgevet.gates.folder import GateSettings, TierSettings, publish
from judgevet.identity import LOCAL_PROVIDER
from judgevet.labelling.checking import Check
from judgevet.labelling.lots import move_on
from judgevet.labelling.state import Goal, Progress, Round, Stage, labels_to_check, risk_share
from judgevet.labelling.store import Store
from judgevet.labelling.teaching import Outlook, Teaching, has_levelled_off
from judgevet.labelling.wording import unseen_labels_in_words
from judgevet.local.engine.naming import pretrained
from judgevet.local.training.learning import Learning
from judgevet.local.training.run import write_answers
from judgevet.local.training.split import Split
from judgevet.policy import validate_policy
from judgevet.policy_file import save_tuned_policy
from judgevet.policy_json import policy_from_json
from judgevet.records.format import Record
from judgevet.tuning import Targets, Tuning, write_report

_MOST_CHECKED = 3000
# A check with fewer labels than this could certify nothing useful, and does not count as an attempt.
_FEWEST_CHECKED = 10
# What teaching led us to expect counts as so many passes, in estimating the labels that a check still needs.
_PRIOR_PASSES = 100
# After the first number of labels, a check that would take more than the second again is given up.
_FAIR_TRIAL, _LONGEST_CHECK = 300, 1200


class Planner:
    """`work` is the folder of the store, and `output` the gate folder. `activity` is told what is taking time."""

    def __init__(self, store: Store, work: Path, output: Path, activity: Callable[[str], None]) -> None:
        self._store, self._frozen, self._output, self._activity = store, work / "frozen", output, activity
        self._subject: tuple[object, ...] = ()
        self._teaching: Teaching | None = None
        self._check: Check | None = None

    def step(self, count: int) -> None:
        """Bring everything up to date with the answers, and have at least `count` rows ready if there are so many."""
        store = self._store
        goal, wish = store.get("goal", Goal), store.get("wish", Stage)  # type: ignore[arg-type]
        if goal is None:
            return
        if self._subject != (subject := (goal, store.questions)):
            self._subject, self._teaching, self._check = subject, None, None
        self._goal, self._intent = goal, validate_policy(policy_from_json(goal.policy), store.questions)
        checking = store.get("round", Round)
        if checking and (wish == "teach" or checking.is_outdated or checking.subject != self._fingerprint()):
            self._end_check(checking)
            checking = None
        checking = checking or self._teach(count, forced=wish in ("check", "done"))
        if checking and not self._judge(checking, finishing=wish == "done"):
            self._teach(count, forced=False, patient=True)
        with store.changing():
            if store.get("wish", Stage) == wish:  # type: ignore[arg-type]
                store.put("wish", None)

    def _teach(self, count: int, *, forced: bool, patient: bool = False) -> Round | None:
        """Returns the check that it began, if it did."""
        if self._teaching is None:
            self._activity("Reading the rows")
            chosen = self._goal.encoder and pretrained(self._goal.encoder, "embedding")
            learning = partial(Learning, chosen=chosen or None, progress=self._activity)
            self._teaching = Teaching(self._store, self._goal, self._intent, learning)
        attempts = self._store.get("attempts", int) or 0
        risk = (1 - self._goal.confidence) * risk_share(attempts)
        outlook = self._teaching.step(count, risk)
        reserved = self._store.count("SELECT count(*) FROM rows WHERE reserved AND copies")
        fewest = max(_FEWEST_CHECKED, round(labels_to_check(0, 1, self._goal.max_error, risk)))
        can_check = reserved >= fewest
        has_waited = self._labelled() >= (self._store.get("teach_until", int) or 0) or not self._store.queue(1)
        if outlook and can_check and (forced or (outlook.is_ready and has_waited and not patient)):
            return self._freeze(self._teaching, outlook, attempts)
        notes = []
        is_stuck = not self._store.queue(1) or not can_check
        if not can_check:
            notes.append(
                f"Only {reserved:,} of these rows can check the model, and even a flawless check takes {fewest:,}. "
                "Add more to the input, or allow more error. Of the rows that a gate kept, only the random ones check."
            )
        elif is_stuck:
            notes.append("The rows have run out before a certificate. Add more to the input, and run this again.")
        elif outlook is None and forced:
            notes.append("There is no model to check yet. Each question needs ten labels, of two answers or more.")
        elif outlook and (outlook.labels_needed or 0) > 2 * (left := self._unlabelled()):  # early estimates run high
            notes.append(f"Only {left:,} rows are left to label, which may be too few. Add more if you can.")
        figures = (
            {"pass_share": outlook.share, "aim": outlook.aim, "labels_needed": outlook.labels_needed} if outlook else {}
        )
        self._report("teach", is_stuck=is_stuck, notes=notes, **figures)
        return None

    def _freeze(self, teaching: Teaching, outlook: Outlook, attempts: int) -> Round:
        self._activity("Training the model to check")
        labels, questions = self._store.labels(), self._store.questions
        taught = [replace(each.row, expected=labels[each.key]) for each in teaching.rows if each.key in labels]
        others = [each.row for each in teaching.rows if each.key not in labels]
        reserved = self._store.rows("reserved AND copies", limit=_MOST_CHECKED)
        rows = [replace(each.row.with_photos(None), id=each.key) for each in reserved]
        shutil.rmtree(self._frozen, ignore_errors=True)
        (self._frozen / "model").mkdir(parents=True)
        teaching.learning.learn(Split(taught, 0, 0), questions, self._frozen / "model", fast=True, unlabelled=others)
        self._activity("Answering the rows to check")
        families = Split([row for row in rows if row.error is None], 0, 0).copies
        write_answers(rows, families, questions, self._frozen / "model", self._frozen / "answers.jsonl")
        self._check = None
        since = self._store.count("SELECT max(number) FROM answers")
        checking = Round(self._fingerprint(), attempts, outlook.aim, outlook.error, since=since)
        records = self._open_check().records
        with self._store.changing():
            usable = (key for key, record in records.items() if not record.seen_in_training and record.error is None)
            self._store.set_queue([(key, {}) for key in usable])
            self._store.put("round", checking)
            self._store.put("notes", None)
            self._report("check", aim=outlook.aim, pass_share=0.0)
        return checking

    def _judge(self, checking: Round, *, finishing: bool) -> bool:
        """False if the check is hopeless, and has been ended."""
        goal, check = self._goal, self._open_check()
        order = self._reached(checking)
        sample = check.sample(order, self._store.labels(), dict(self._store.db.execute("SELECT key, id FROM rows")))
        targets = Targets(goal.max_error, confidence=goal.confidence)
        tuning = check.certify(sample, targets, risk_share(checking.attempts)) if sample else None
        share = check.pass_share(tuning.policy) if tuning and tuning.policy else 0.0
        aim, left = goal.pass_share or checking.aim, len(self._store.queue())
        checked = len(order)
        wrong, passes = check.mistakes_among_surest(sample, aim)
        error = (wrong + _PRIOR_PASSES * checking.error) / (passes + _PRIOR_PASSES)
        total = labels_to_check(error, aim, goal.max_error, targets.risk * risk_share(checking.attempts))
        is_long = checked >= _FAIR_TRIAL and total - checked > _LONGEST_CHECK
        is_the_only_way = goal.pass_share is not None and has_levelled_off(self._store)
        is_hopeless = not left or (is_long and not is_the_only_way)
        # An aim of the planner's own is not worth a second check, and one of the person's is.
        may_retry = not finishing and self._can_check_again() and (not tuning or goal.pass_share is not None)
        is_finished = finishing or self._store.get("finished", Goal) == goal or (is_hopeless and not may_retry)
        if tuning and (share >= aim or is_finished):
            self._publish(checking, tuning, sample)
            notes = [tuning.sentences()[0], *unseen_labels_in_words(self._store.questions, self._store.labels())]
            self._report("done", pass_share=share, aim=aim, labels_needed=0, notes=notes)
            return True
        if is_hopeless and may_retry:
            self._end_check(checking)
            self._store.put("notes", ["The check showed too many mistakes, so its labels now teach the model."])
            return False
        notes = ["These labels certify nothing yet, so no gate was written."] if finishing or not left else []
        if not left:
            notes.append("The rows have run out. Add more to the input, or allow more error, and run this again.")
        for_any_certificate = tuning.shortfall.more_labels if tuning is not None and tuning.shortfall else None
        needed = max(_FEWEST_CHECKED, round(total) - checked, for_any_certificate or 0) if total < math.inf else None
        self._report("check", pass_share=share, aim=aim, labels_needed=needed, is_stuck=not left, notes=notes)
        return True

    def _reached(self, checking: Round) -> list[str]:
        """The check's rows as far as the person has come. Labels from before it began do not take them further."""
        order, settled = [key for key, _ in self._store.queue(waiting=False)], self._store.settled()
        query = "SELECT key FROM answers WHERE number > ? AND NOT (undone OR from_input)"
        answered = {key for (key,) in self._store.db.execute(query, (checking.since,))}
        end = max((position + 1 for position, key in enumerate(order) if key in answered), default=0)
        return [*order[:end], *takewhile(settled.__contains__, order[end:])]

    def _can_check_again(self) -> bool:
        """A new check takes reserved rows that nobody has seen."""
        unseen = "SELECT count(*) FROM rows WHERE reserved AND key NOT IN (SELECT key FROM settled)"
        return self._store.count(unseen) >= _FAIR_TRIAL

    def _end_check(self, checking: Round) -> None:
        """Its rows may teach from now on. The next check takes the rows after them, which nobody has seen."""
        store = self._store
        with store.changing():
            move_on(store, reached := self._reached(checking))
            store.put("attempts", 0 if checking.locked else checking.attempts + (len(reached) >= _FEWEST_CHECKED))
            store.put("teach_until", self._labelled() + max(20, self._labelled() // 10))
            store.put("round", None)
            store.put("finished", None)
            store.set_queue([])
            self._report("teach")
        self._teaching = self._check = None

    def _publish(self, checking: Round, tuning: Tuning, sample: list[Record]) -> None:
        assert tuning.policy is not None
        self._store.put("round", replace(checking, locked=True))
        self._store.put("finished", self._goal)
        if self._store.get("published", str) == (mark := fingerprint(tuning.policy.policy)) and self._output.exists():
            return
        self._activity("Writing the gate")
        policy = self._open_check().restated(tuning.policy, self._goal.confidence)
        stored = {each.key: each.row for each in self._store.rows("key IN (SELECT key FROM queue)")}
        rows: list[Row] = [replace(stored[str(record.state_fingerprint)], id=record.id) for record in sample]
        with tempfile.TemporaryDirectory(dir=self._frozen) as scratch:
            files = {name: Path(scratch, name) for name in ("questions.json", "policy.json", "report.html")}
            files["questions.json"].write_bytes(msgspec.json.format(encode(self._store.questions), indent=2) + b"\n")
            save_tuned_policy(files["policy.json"], policy)
            write_report(files["report.html"], self._open_check().sample_file, policy, rows=rows, tuning=tuning)
            settings = GateSettings(
                report="report.html", tiers=[TierSettings(provider=LOCAL_PROVIDER, model="./model")]
            )
            publish(self._output, settings, {**files, "./model": self._frozen / "model"})
        self._store.put("published", mark)

    def _open_check(self) -> Check:
        if self._check is None:
            copies = dict(self._store.db.execute("SELECT key, copies FROM rows WHERE reserved"))
            self._check = Check(self._frozen / "answers.jsonl", self._intent, copies)
        return self._check

    def _fingerprint(self) -> str:
        return fingerprint((self._store.questions, self._goal.policy, self._goal.encoder))

    def _labelled(self) -> int:
        return self._store.count("SELECT count(*) FROM settled WHERE NOT skipped")

    def _unlabelled(self) -> int:
        return self._store.count("SELECT count(*) FROM rows WHERE key NOT IN (SELECT key FROM settled)")

    def _report(self, stage: Stage, **figures: object) -> None:
        gate = str(self._output) if self._store.get("published", str) else None
        self._store.put("progress", replace(Progress(stage=stage, labelled=self._labelled(), gate=gate), **figures))
