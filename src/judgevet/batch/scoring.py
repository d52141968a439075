"""A policy applied to a record, and its outcome set against the labels. This is the model behind every output."""

import re
from collections.abc import Generator
from functools import lru_cache
from itertools import product
from typing import Any, Literal, NamedTuple, get_args

import msgspec
from msgspec import Raw, Struct

from judgevet.answers import Answer, ChoiceAnswer, no_verdict, self_contradiction
from judgevet.batch.edits import checksum
from judgevet.batch.labels import Label, LabelReader
from judgevet.batch.records import ABSENT, Record
from judgevet.batch.rows import Row
from judgevet.documents import encode
from judgevet.errors import InputError, PolicyAnswerError
from judgevet.policy import NoulRule, PolicyReport, Result, Rule, RuleReport, ValidatedPolicy
from judgevet.policy.evaluation import evaluate_rule, overall
from judgevet.policy.validation import BoundRule

Outcome = Literal["pass", "review", "fail", "error", "answered"]

decode_answer = msgspec.json.Decoder(Answer).decode
_MEMO_BYTES = 8 << 20
_TRUNCATED = re.compile(rb'"truncated"\s*:\s*true')
_Key = tuple[bytes, object, type, bool]


class Standing(NamedTuple):
    """`deserved` is None without a label. `right` says that a pass would be no wrong pass."""

    outcome: Result
    deserved: bool | None
    right: bool


class Mark(Struct, frozen=True, gc=False):
    """One rule on one row."""

    bound: BoundRule
    answer: Answer
    label: Label | None
    standing: Standing

    @property
    def report(self) -> RuleReport:
        return evaluate_rule(self.bound, self.answer)

    @property
    def shortfall(self) -> str:
        """What kept the rule from passing, for people."""
        values = ((clause, clause.read(self.answer)) for clause in self.bound.clauses)
        unmet = (f"{c.measure} is {c.shown(value)}, needs {c.requirement}" for c, value in values if not c.holds(value))
        return f"{self.bound.name}: {' and '.join(unmet)}"


class RowResult(Struct, gc=False):
    """`marks` has one entry a rule. `row` is the input row, where it is at hand; `was` another policy's outcome."""

    record: Record
    marks: list[Mark]
    error: str | None = None
    kind: str | None = None
    row: Row | None = None
    was: Outcome | None = None

    @property
    def id(self) -> str | int | None:
        return self.record.id

    @property
    def report(self) -> PolicyReport | None:
        return PolicyReport(tuple(mark.report for mark in self.marks)) if self.marks else None

    @property
    def outcome(self) -> Outcome:
        """ "answered" where there is no policy."""
        if self.error is not None:
            return "error"
        return overall(mark.standing.outcome for mark in self.marks) if self.marks else "answered"

    @property
    def detail(self) -> str:
        """Why the row did not pass."""
        return self.error or "; ".join(mark.shortfall for mark in self.marks if mark.standing.outcome != "pass")

    @property
    def unscored(self) -> str | None:
        """Why the row cannot be counted as right or wrong."""
        if self.error is not None:
            return "error"
        if self.record.seen_in_training:
            return "seen_in_training"
        if not self.marks or any(mark.label is None for mark in self.marks):
            return "missing_label"
        return "two_sided_rule" if any(mark.standing.deserved is None for mark in self.marks) else None

    @property
    def standing(self) -> Standing:
        """The whole row's, where it can be scored."""
        outcomes, deserved, right = zip(*(mark.standing for mark in self.marks), strict=True)
        return Standing(overall(outcomes), all(deserved), all(right))

    def __bool__(self) -> bool:
        return self.outcome == "pass"

    def to_line(self) -> bytes:
        """The record, with this verdict in place of any earlier one."""
        report = self.report
        policy = ABSENT if report is None else Raw(encode(report.to_json()))
        record = msgspec.structs.replace(self.record, policy=policy, error=self.error, kind=self.kind)
        record.labels_fingerprint = checksum(record.expected)
        return encode(record) + b"\n"


# Is sent each result, and then None.
Sink = Generator[None, RowResult | None, None]


class Scorer:
    def __init__(self, policy: ValidatedPolicy | None) -> None:
        self._markers = [] if policy is None else [_Marker(bound) for bound in policy.bound_rules]
        self._certificate = None if policy is None else policy.policy.certificate

    def score(self, record: Record) -> RowResult:
        """A fault of one row is in its result. A stale certificate raises, since it is not the row's fault."""
        answers = record.answers
        foreign = record.questions_fingerprint is None  # a service's reply that our client has not checked
        if answers is None or (foreign and record.error is not None):
            return RowResult(record, [], record.error or "the record holds no answers", record.kind or "response")
        if foreign and _TRUNCATED.search(bytes(record.usage)):
            return RowResult(record, [], "the service cut the state short", "too_long")
        if self._certificate is not None:
            self._certificate.check_model(record.model or "an unnamed model")
        expected = record.expected or {}
        marks = []
        try:
            for marker in self._markers:
                label = expected.get(marker.name)
                # Hosted answers have two decimals, so most have been seen before. The type tells true from 1.
                key = (bytes(answers.get(marker.name, b"")), label, type(label), foreign)
                marks.append(marker.memo.get(key) or marker.mark(key))
        except (PolicyAnswerError, InputError) as error:
            return RowResult(record, [], str(error), error.kind)
        except TypeError:
            return RowResult(record, [], "a label must be text, a number, true or false", "label")
        return RowResult(record, marks)


class _Marker:
    def __init__(self, bound: BoundRule) -> None:
        self.name = bound.name
        self.memo: dict[_Key, Mark] = {}
        self._memo_room = _MEMO_BYTES
        self._bound = bound
        self._labels = LabelReader(bound.name, bound.question)
        self._meaning = lru_cache(1024, typed=True)(self._meaning_of)

    def mark(self, key: _Key) -> Mark:
        sent, typed, _, foreign = key
        try:
            answer: Any = decode_answer(sent) if sent else None
        except (msgspec.DecodeError, RecursionError) as error:
            raise PolicyAnswerError(f"the answer to {self.name!r} is not valid ({error})") from None
        report = evaluate_rule(self._bound, answer, False)
        if foreign and (fault := self_contradiction(self._bound.question, answer)):
            raise PolicyAnswerError(no_verdict(self.name, fault))
        label, standings = self._meaning(typed)
        mislabelled = type(answer) is ChoiceAnswer and answer.choice != label
        mark = Mark(self._bound, answer, label, standings[report.outcome, mislabelled])
        if self._memo_room > 0:
            self._memo_room -= 5 * len(sent) + 500  # about what the decoded answer takes
            self.memo[key] = mark
        return mark

    def _meaning_of(self, typed: object) -> tuple[Label | None, dict[tuple[Result, bool], Standing]]:
        """The label, and the standing that it gives to each way in which the rule can come out."""
        label = self._labels.read(typed)
        deserved = None if label is None else deserves(self._bound.rule, label)
        return label, {
            (outcome, mislabelled): Standing(outcome, deserved, bool(deserved) and not mislabelled)
            for outcome, mislabelled in product(get_args(Result), (True, False))
        }


def deserves(rule: Rule, label: Any) -> bool | None:
    """Whether the label alone satisfies the rule. A Noul rule with both bounds has no such meaning."""
    if not isinstance(rule, NoulRule):
        return rule.accepts(label)
    if rule.minimum is not None and rule.maximum is not None:
        return None
    return bool(label) == (rule.minimum is not None)
