"""The tiers' answers about the same rows, under the loosest policy."""

import math
from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np

from judgevet.errors import InputError
from judgevet.gates.cascade import Cascade
from judgevet.judge import Gate
from judgevet.policy import Rule, ValidatedPolicy
from judgevet.records.format import Records
from judgevet.records.scoring import RowResult, Scorer
from judgevet.records.tiers import CascadeScorer, LaterTier
from judgevet.tuning.bound import Flags
from judgevet.tuning.ranking import Ranking
from judgevet.tuning.thresholds import Threshold, pass_threshold, review_threshold


class Found(NamedTuple):
    """`rules` are by tier, and None if nothing is certified. `counts` are the rows behind that."""

    rules: list[list[Rule]] | None
    counts: dict[str, int]
    notes: list[str]
    sample_advised: int | None = None


class TieredRows:
    """`results` are by tier and then by row, with None where a later tier has no record.

    Rows that a model was trained on are left out, and so are those with an error, which get no verdict.
    """

    def __init__(self, by_tier: Sequence[Records], intent: ValidatedPolicy) -> None:
        self.intent = intent
        scorers = [Scorer(Gate(by_tier[0].questions, intent), records.source) for records in by_tier]
        later = list(map(LaterTier, by_tier[1:]))
        by_row = []
        for first in by_tier[0]:
            records = [first, *(tier.about(first) for tier in later)]
            first.expected = next((each.expected for each in records if each and each.expected), None)
            results = [
                None if record is None else scorer.score(record)
                for scorer, record in zip(scorers, records, strict=True)
            ]
            if not any(each is not None and (each.error or each.record.seen_in_training) for each in results):
                by_row.append(results)
        self.results: list[list[RowResult | None]] = [list(each) for each in zip(*by_row, strict=True)]
        self.firsts = [first for first, *_ in by_row if first is not None]
        models = [{result.record.model for result in tier if result is not None} for tier in self.results]
        if not by_row or not all(models):
            raise InputError(
                "the tiers have no answered row in common that no model was trained on; give each the same ids"
            )
        if any(len(each) > 1 or None in each for each in models):
            raise InputError("a tier's records mix models, or name none; a bound holds for one model in each tier")
        self.models = [str(model) for (model,) in models]
        self.answered = np.array([[result is not None for result in tier] for tier in self.results])

    @property
    def in_every_tier(self) -> Flags:
        return np.asarray(self.answered.all(axis=0))

    def right(self, position: int) -> list[list[bool]]:
        """By row and by rule, whether a pass at this tier would be right."""
        unknown = [False] * len(self.intent.rules)
        return [
            unknown if row is None else [each.cell.right for each in row.rule_results] for row in self.results[position]
        ]

    def passing(self, position: int) -> Ranking:
        thresholds: list[Threshold] = list(map(pass_threshold, self.intent.validated_rules))
        return self._ranking(position, thresholds, [-math.inf] * len(thresholds)).level()

    def reviewing(self, position: int, intent: ValidatedPolicy) -> Ranking:
        thresholds = list(map(review_threshold, intent.validated_rules))
        return self._ranking(position, thresholds, [each.surest for each in thresholds])

    def endings(self, cascade: Cascade) -> Iterator[tuple[int, str | None]]:
        """For each row, the tier where it ends, and its outcome there if that tier has a record of it."""
        scorer = CascadeScorer(cascade)
        for results in zip(*self.results, strict=True):
            for position, result in enumerate(results):
                outcome = None if result is None else scorer.at(position, result.record).outcome
                if not cascade.goes_on(position, outcome):
                    yield position, outcome
                    break

    def _ranking(self, position: int, thresholds: Sequence[Threshold], if_unable: Sequence[float]) -> Ranking:
        def column(rule: int) -> Iterator[float]:
            for result in self.results[position]:
                answer = None if result is None else result.rule_results[rule].answer
                yield if_unable[rule] if answer is None or answer.cannot_tell else thresholds[rule].read(answer)

        return Ranking(thresholds, [np.fromiter(column(rule), float) for rule in range(len(thresholds))])
