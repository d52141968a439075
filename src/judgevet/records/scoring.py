"""A policy applied to a record, and its outcome set against the labels. This is the model behind every output."""

import re
from collections.abc import Generator
from functools import lru_cache
from itertools import product
from typing import Any, Literal, NamedTuple, get_args

import msgspec
from msgspec import Raw, Struct

from judgevet.answers import Answer, ChoiceAnswer, no_verdict, self_contradiction
from judgevet.datasets.labels import Label, LabelReader
from judgevet.datasets.rows import Row
from judgevet.documents import encode
from judgevet.errors import InputError, PolicyAnswerError
from judgevet.identity import Source
from judgevet.judge import Gate
from judgevet.policy import NoulRule, PolicyReport, Result, Rule, RuleReport
from judgevet.policy.evaluation import evaluate_rule, overall
from judgevet.policy.validation import ValidatedRule
from judgevet.reasons import explained
from judgevet.records.edits import checksum
from judgevet.records.flat import decode_answer, saved_answer
from judgevet.records.format import ABSENT, Record

Outcome = Literal["pass", "review", "fail", "error", "answered"]

_MEMO_BYTES = 8 << 20
_TRUNCATED = re.compile(rb'"truncated"\s*:\s*true')
_Key = tuple[bytes, object, type, bool]


class ConfusionCell(NamedTuple):
    """`deserved` is None without a label. `right` says that a pass would be no wrong pass."""

    outcome: Result
    deserved: bool | None
    right: bool


class RuleResult(Struct, frozen=True, gc=False):
    """One rule on one row."""

    rule: ValidatedRule
    answer: Answer
    label: Label | None
    cell: ConfusionCell

    @property
    def report(self) -> RuleReport:
        return evaluate_rule(self.rule, self.answer)

    @property
    def shortfall(self) -> str:
        """What kept the rule from passing, for people."""
        if self.answer.cannot_tell:
            return f"{self.rule.name}: {explained(self.answer.cannot_tell)}"
        unmet = []
        for clause in self.rule.clauses:
            value = clause.read(self.answer)
            if not clause.holds(value):
                unmet.append(f"{clause.measure} is {clause.shown(value)}, needs {clause.requirement}")
        return f"{self.rule.name}: {' and '.join(unmet)}"


class RowResult(Struct, gc=False):
    """One row under a policy. `row` is the input row, where it is at hand, and `was` another policy's outcome."""

    record: Record
    rule_results: list[RuleResult]
    error: str | None = None
    kind: str | None = None
    row: Row | None = None
    was: Outcome | None = None

    @property
    def id(self) -> str | int | None:
        return self.record.id

    @property
    def report(self) -> PolicyReport | None:
        return PolicyReport(tuple(each.report for each in self.rule_results)) if self.rule_results else None

    @property
    def outcome(self) -> Outcome:
        """ "answered" where there is no policy."""
        if self.error is not None:
            return "error"
        return overall([each.cell.outcome for each in self.rule_results]) if self.rule_results else "answered"

    @property
    def detail(self) -> str:
        """Why the row did not pass or, with no policy, was not answered in full."""
        if self.outcome == "answered":
            return "; ".join(f"{name}: {explained(reason)}" for name, reason in self.cannot_tell.items())
        return self.error or "; ".join(each.shortfall for each in self.rule_results if each.cell.outcome != "pass")

    @property
    def cannot_tell(self) -> dict[str, str]:
        """The reason for each question that the model could not answer. Under a policy, only its questions count."""
        answers: dict[str, Answer | None] = {each.rule.name: each.answer for each in self.rule_results}
        if not answers and self.error is None:
            sent = self.record.answers or {}
            answers = {name: saved_answer(self.record, name) for name in sent if b"cannot_tell" in bytes(sent[name])}
        return {name: answer.cannot_tell for name, answer in answers.items() if answer and answer.cannot_tell}

    @property
    def unscored(self) -> str | None:
        """Why the row cannot be counted as right or wrong."""
        if self.error is not None:
            return "error"
        if self.record.seen_in_training:
            return "seen_in_training"
        if not self.rule_results or any(each.label is None for each in self.rule_results):
            return "missing_label"
        return "two_sided_rule" if any(each.cell.deserved is None for each in self.rule_results) else None

    @property
    def cell(self) -> ConfusionCell:
        """The whole row's, where it can be scored."""
        outcomes, deserved, right = zip(*(each.cell for each in self.rule_results), strict=True)
        return ConfusionCell(overall(outcomes), all(deserved), all(right))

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
Sink = Generator[None, RowResult | None]


class Scorer:
    """A gate's last step, for answers that were saved: the same certificate check, and the same evaluator."""

    def __init__(self, gate: Gate, source: Source) -> None:
        gate.check_certificate(source)
        self._gate = gate
        self._checked_model: str | None = None
        self._rule_scorers = [] if gate.policy is None else [_RuleScorer(rule) for rule in gate.policy.validated_rules]

    def check_model(self, model: str) -> None:
        self._gate.check_certificate(model=model)
        self._checked_model = model

    def score(self, record: Record) -> RowResult:
        """A fault of one row is in its result. A stale certificate raises, since it is not the row's fault."""
        answers = record.answers
        foreign = record.questions_fingerprint is None  # a service's reply that our client has not checked
        if answers is None or (foreign and record.error is not None):
            return RowResult(record, [], record.error or "the record holds no answers", record.kind or "response")
        if foreign and _TRUNCATED.search(bytes(record.usage)):
            return RowResult(record, [], "the service cut the state short", "too_long")
        if (model := record.model or "an unnamed model") != self._checked_model:
            self.check_model(model)
        expected = record.expected or {}
        rule_results = []
        try:
            for scorer in self._rule_scorers:
                label = expected.get(scorer.name)
                # Hosted answers have two decimals, so most have been seen before. The type tells true from 1.
                key = (bytes(answers.get(scorer.name, b"")), label, type(label), foreign)
                rule_results.append(scorer.memo.get(key) or scorer.score(key))
        except (PolicyAnswerError, InputError) as error:
            return RowResult(record, [], str(error), error.kind)
        except TypeError:
            return RowResult(record, [], "a label must be text, a number, true or false", "label")
        return RowResult(record, rule_results)


class _RuleScorer:
    def __init__(self, rule: ValidatedRule) -> None:
        self.name = rule.name
        self.memo: dict[_Key, RuleResult] = {}
        self._memo_room = _MEMO_BYTES
        self._validated = rule
        self._labels = LabelReader(rule.name, rule.question)
        self._meaning = lru_cache(1024, typed=True)(self._meaning_of)

    def score(self, key: _Key) -> RuleResult:
        sent, typed, _, foreign = key
        try:
            answer: Any = decode_answer(sent) if sent else None
        except (msgspec.DecodeError, RecursionError) as error:
            raise PolicyAnswerError(f"the answer to {self.name!r} is not valid ({error})") from None
        report = evaluate_rule(self._validated, answer, False)
        if foreign and (fault := self_contradiction(self._validated.question, answer)):
            raise PolicyAnswerError(no_verdict(self.name, fault))
        label, cells = self._meaning(typed)
        mislabelled = type(answer) is ChoiceAnswer and answer.choice != label
        result = RuleResult(self._validated, answer, label, cells[report.outcome, mislabelled])
        if self._memo_room > 0:
            self._memo_room -= 5 * len(sent) + 500  # about what the decoded answer takes
            self.memo[key] = result
        return result

    def _meaning_of(self, typed: object) -> tuple[Label | None, dict[tuple[Result, bool], ConfusionCell]]:
        """The label, and the cell that it gives to each way in which the rule can come out."""
        label = self._labels.read(typed)
        deserved = None if label is None else deserves(self._validated.rule, label)
        return label, {
            (outcome, mislabelled): ConfusionCell(outcome, deserved, bool(deserved) and not mislabelled)
            for outcome, mislabelled in product(get_args(Result), (True, False))
        }


def deserves(rule: Rule, label: Any) -> bool | None:
    """Whether the label alone satisfies the rule. A Noul rule with both min and max has no such meaning."""
    if not isinstance(rule, NoulRule):
        return rule.accepts(label)
    if rule.minimum is not None and rule.maximum is not None:
        return None
    return bool(label) == (rule.minimum is not None)
