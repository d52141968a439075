"""A policy applied to a record, and its outcome set against the labels. This is the model behind every output."""

from collections.abc import Generator
from typing import Any, Literal, NamedTuple, get_args

import msgspec
from msgspec import Raw, Struct

from judgevet.answers import Answer, ChoiceAnswer
from judgevet.batch.labels import Label, LabelReader
from judgevet.batch.records import ABSENT, Record
from judgevet.batch.rows import Row
from judgevet.documents import encode
from judgevet.errors import InputError, PolicyAnswerError
from judgevet.policy import NoulRule, PolicyReport, Result, Rule, RuleReport, ValidatedPolicy
from judgevet.policy.evaluation import evaluate_rule
from judgevet.policy.validation import BoundRule

Outcome = Literal["pass", "review", "fail", "error", "answered"]

decode_answer = msgspec.json.Decoder(Answer).decode
_MEMO_BYTES = 8 << 20


class Standing(NamedTuple):
    """`deserved` is None without a label. `right` says that a pass would be no wrong pass."""

    outcome: Result
    deserved: bool | None
    right: bool


class Mark(Struct, frozen=True, gc=False):
    """One rule on one row."""

    answer: Answer
    label: Label | None
    report: RuleReport
    standing: Standing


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
        report = self.report
        return "error" if self.error is not None else "answered" if report is None else report.result

    @property
    def detail(self) -> str:
        """Why the row did not pass."""
        unmet = (f"{mark.report.question}: {mark.report.detail}" for mark in self.marks if not mark.report.passed)
        return self.error or "; ".join(unmet)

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
        report = self.report
        assert report is not None
        standings = [mark.standing for mark in self.marks]
        return Standing(report.result, all(s.deserved for s in standings), all(s.right for s in standings))

    def __bool__(self) -> bool:
        return self.outcome == "pass"

    def to_line(self) -> bytes:
        """The record, with this verdict in place of any earlier one."""
        report = self.report
        policy = ABSENT if report is None else Raw(encode(report.to_json()))
        return encode(msgspec.structs.replace(self.record, policy=policy, error=self.error, kind=self.kind)) + b"\n"


# Is sent each result, and then None.
Sink = Generator[None, RowResult | None, None]


class Scorer:
    def __init__(self, policy: ValidatedPolicy | None) -> None:
        self._markers = [] if policy is None else [_Marker(bound) for bound in policy.bound_rules]
        self._certificate = None if policy is None else policy.policy.certificate

    def score(self, record: Record) -> RowResult:
        """A fault of one row is in its result. A stale certificate raises, since it is not the row's fault."""
        answers = record.answers
        if answers is None or (record.error is not None and record.questions_fingerprint is None):
            return RowResult(record, [], record.error or "the record holds no answers", record.kind or "response")
        if self._certificate is not None:
            self._certificate.check_model(record.model or "an unnamed model")
        expected = record.expected or {}
        marks = []
        try:
            for marker in self._markers:
                label = expected.get(marker.name)
                # Hosted answers have two decimals, so most have been seen before. The type tells true from 1.
                key = (bytes(answers.get(marker.name, b"")), label, type(label))
                marks.append(marker.memo.get(key) or marker.mark(key))
        except (PolicyAnswerError, InputError) as error:
            return RowResult(record, [], str(error), error.kind)
        except TypeError:
            return RowResult(record, [], "a label must be text, a number, true or false", "input")
        return RowResult(record, marks)


class _Marker:
    def __init__(self, bound: BoundRule) -> None:
        self.name = bound.name
        self.memo: dict[tuple[bytes, object, type], Mark] = {}
        self._memo_bytes = 0
        self._bound = bound
        self._labels = LabelReader(bound.name, bound.question)

    def mark(self, key: tuple[bytes, object, type]) -> Mark:
        sent, typed, _ = key
        try:
            answer = decode_answer(sent) if sent else None
        except (msgspec.DecodeError, RecursionError) as error:
            raise PolicyAnswerError(f"the answer to {self.name!r} is not valid ({error})") from None
        report = evaluate_rule(self._bound, answer)
        assert answer is not None
        label = self._labels.read(typed)
        deserved = None if label is None else deserves(self._bound.rule, label)
        right = bool(deserved) and not (isinstance(answer, ChoiceAnswer) and answer.choice != label)
        self._memo_bytes += 5 * len(sent) + 500  # about what the decoded answer takes
        if self._memo_bytes > _MEMO_BYTES:
            self.memo.clear()
            self._memo_bytes = 0
        mark = self.memo[key] = Mark(answer, label, report, _STANDINGS[report.outcome, deserved, right])
        return mark


_STANDINGS = {
    (outcome, deserved, right): Standing(outcome, deserved, right)
    for outcome in get_args(Result)
    for deserved in (None, False, True)
    for right in (False, True)
}


def deserves(rule: Rule, label: Any) -> bool | None:
    """Whether the label alone satisfies the rule. A Noul rule with both bounds has no such meaning."""
    if not isinstance(rule, NoulRule):
        return rule.accepts(label)
    if rule.minimum is not None and rule.maximum is not None:
        return None
    return bool(label) == (rule.minimum is not None)
