"""Certifying a frozen model on the reserved rows, which a person labels in an order that was drawn beforehand.

The sample is that order up to the last row that has an answer. A row in it that was skipped or passed over counts as
wrong, so leaving out the hard ones cannot help. The test holds whenever the person stops: see tuning/bound.py.
"""

from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path

from msgspec.structs import replace

from judgevet.answers import Answer, ChoiceAnswer
from judgevet.datasets.labels import Label
from judgevet.documents import encode
from judgevet.judge import Gate
from judgevet.labelling.store import Labels
from judgevet.local.training.lessons import labels_of
from judgevet.policy import ValidatedPolicy, validate_policy
from judgevet.policy.certificate import claims_fingerprint
from judgevet.policy.clauses import sureness_of
from judgevet.policy.validation import ValidatedRule
from judgevet.records.flat import saved_answer
from judgevet.records.format import Record, Records, write_meta
from judgevet.records.replaying import replay_rows
from judgevet.records.scoring import Scorer, deserves
from judgevet.tuning import Targets, Tuning, tune
from judgevet.tuning.traffic import Traffic, is_traffic

_SKIPPED = " (not labelled, so counted as wrong)"
_MOST_COPIES = 100


class Check:
    """`answers` is the frozen model's records file, with the rows' keys for ids. `copies` is by key."""

    def __init__(self, answers: Path, intent: ValidatedPolicy, copies: Mapping[str, int]) -> None:
        self._saved, self._intent, self._copies = Records(answers), intent, copies
        self.records = {str(record.id): record for record in self._saved}
        self._scorer = Scorer(Gate(self._saved.questions, intent), self._saved.source)
        self.sample_file = answers.with_name("sample.jsonl")

    def sample(self, order: Sequence[str], labels: Mapping[str, Labels], ids: Mapping[str, object]) -> list[Record]:
        """A record for each row of the input, so a state with copies has several."""
        end = max((position + 1 for position, key in enumerate(order) if key in labels), default=0)
        return [record for key in order[:end] for record in self._labelled(key, labels.get(key, {}), ids[key])]

    def certify(self, sample: Sequence[Record], targets: Targets, risk_share: float) -> Tuning:
        """It spends only a share of the risk, so that the certificate holds over all attempts together."""
        assert self._saved.meta is not None
        self.sample_file.write_bytes(b"".join(encode(record) + b"\n" for record in sample))
        write_meta(self.sample_file, replace(self._saved.meta, rows=len(sample)))
        confidence = 1 - (1 - targets.confidence) * risk_share
        tuning = tune(self.sample_file, self._intent, max_error=targets.error, confidence=confidence, holdout=0)
        return replace(tuning, goal=targets)

    def pass_share(self, policy: ValidatedPolicy) -> float:
        """Over all the reserved rows that the model was not taught, labelled or not."""
        results = [result for result in replay_rows(self._saved, policy) if not result.record.seen_in_training]
        weights = [self._copies.get(str(result.id), 1) for result in results]
        return sum(weight for weight, result in zip(weights, results, strict=True) if result) / max(1, sum(weights))

    def mistakes_among_surest(self, sample: Sequence[Record], share: float) -> tuple[int, int]:
        """Of so large a share of the sample, how many rows would be wrong passes, and how many would pass."""
        results = [result for result in map(self._scorer.score, sample) if result]
        results.sort(
            key=lambda result: min(sureness_of(each.rule.rule, each.answer) or 1 for each in result.rule_results)
        )
        passing = results[::-1][: round(share * len(sample))]
        return sum(not result.cell.right for result in passing), len(passing)

    def restated(self, tuned: ValidatedPolicy, confidence: float) -> ValidatedPolicy:
        """With the confidence of the whole work, and all the reserved rows for a reference."""
        policy, certificate = tuned.policy, tuned.policy.certificate
        assert certificate is not None
        claims = claims_fingerprint(confidence, certificate.bounds, certificate.counts)
        results = filter(is_traffic, replay_rows(self._saved, policy))
        restated = replace(
            certificate,
            confidence=confidence,
            fingerprints=replace(certificate.fingerprints, claims=claims),
            reference=Traffic(each for each in results for _ in range(self._copies_of(str(each.id)))).reference(),
        )
        return validate_policy(replace(policy, certificate=restated), self._saved.questions)

    def _copies_of(self, key: str) -> int:
        return min(max(1, self._copies.get(key, 1)), _MOST_COPIES)

    def _labelled(self, key: str, labels: Labels, row_id: object) -> Iterator[Record]:
        record, rules = self.records[key], self._intent.validated_rules
        if not all(rule.name in labels for rule in rules):
            labels = {rule.name: _worst(rule, saved_answer(record, rule.name)) for rule in rules}
            row_id = f"{row_id}{_SKIPPED}"
        for copy in range(self._copies_of(key)):
            yield replace(record, id=f"{row_id} (copy {copy})" if copy else str(row_id), expected=dict(labels))


def _worst(rule: ValidatedRule, answer: Answer | None) -> Label:
    """A label under which a pass is wrong, if the rule has one."""
    chosen = answer.choice if isinstance(answer, ChoiceAnswer) else None
    return min(
        labels_of(rule.question), key=lambda label: label == chosen if chosen else bool(deserves(rule.rule, label))
    )
