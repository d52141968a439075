"""Answers whose true error is known, to draw labelled samples from.

The draws go straight to the search that `tune` runs, since reading copies of the same records would add only time.
"""

import json
from collections.abc import Iterator
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from judgevet.batch import Records, read_rows, replay_rows, run_batch
from judgevet.local import LocalProvider, train
from judgevet.policy import ChoiceRule, NotIn, NoulRule, Policy, Rule, ScoreRule, validate_policy
from judgevet.tuning.ranking import Ranking
from judgevet.tuning.search import BoundedSearch, Rows
from judgevet.tuning.thresholds import Floor, pass_threshold

Floors = list[float]

TASKS = {
    "banking77": [ChoiceRule("intent", NotIn([]))],
    "trec": [ChoiceRule("wants", NotIn([]))],
    "sms-spam": [NoulRule("spam", maximum=0.5)],
    "sst5": [ScoreRule("sentiment", minimum=2)],
    "nlupp-banking": [NoulRule(name, maximum=0.5) for name in ("cancel", "problem", "fees")],
}


class Population(NamedTuple):
    """`readings` and `chance_right` have a column for each rule. For real answers the chances are 0 or 1."""

    name: str
    rules: list[Rule]
    thresholds: list[Floor]
    readings: Any
    chance_right: Any

    @property
    def trust(self) -> Any:
        return np.array([each.trust(column) for each, column in zip(self.thresholds, self.readings.T, strict=True)]).T

    def rows(self, drawn: Any, right: Any, lots: Any = None) -> Rows:
        """As `tune` reads them. The first rows have the labels in `right`; a row whose lot is 1 or more is held out."""
        lots = np.linspace(0, 1, len(right), endpoint=False) if lots is None else lots
        unlabelled = (0, len(drawn) - len(right))
        right = np.pad(right, (unlabelled, (0, 0)))
        lots = np.pad(lots, unlabelled, constant_values=1)
        ranking = Ranking(self.thresholds, list(self.readings[drawn].T)).level()
        return Rows(ranking, None, lots < 1, right, right.all(axis=1), np.ones((1, len(drawn))), lots)

    def draw(self, chance: np.random.Generator, shape: tuple[int, ...]) -> tuple[Any, Any]:
        drawn = chance.integers(len(self.readings), size=shape)
        return drawn, chance.random((*shape, len(self.rules))) < self.chance_right[drawn]

    def judge(self, floors_by_draw: list[Floors | None], bounds: Any) -> tuple[float, float]:
        """The mean share passed, and the share of draws that break their bound. A refusal passes nothing."""
        trust, wrong = self.trust, 1 - self.chance_right.prod(axis=1)
        passed = broken = 0
        for floors, bound in zip(floors_by_draw, np.broadcast_to(bounds, len(floors_by_draw)), strict=True):
            if floors is not None:
                passes = (trust >= floors).all(axis=1)
                passed += passes.mean()
                broken += wrong[passes].sum() > bound * passes.sum()
        return passed / len(floors_by_draw), broken / len(floors_by_draw)


def floors_of(search: BoundedSearch) -> Floors | None:
    rules = search.certified_rules()
    return None if rules is None else list(map(_floor, rules))


def _floor(rule: Rule) -> float:
    if not isinstance(rule, NoulRule):
        return rule.min_probability or 0
    return rule.minimum if rule.maximum is None else 1 - rule.maximum


def invented(name: str, said: list[Any], truth: list[Any]) -> Population:
    """`said` has each rule's probabilities, and `truth` their real chances of being right."""
    rules: list[Rule] = [NoulRule(f"q{number}", 0.0) for number in range(len(said))]
    return Population(name, rules, list(map(Floor, rules)), np.array(said).T, np.array(truth).T)


def real(data: Path) -> Iterator[Population]:
    """A model trained on each task's training split answers its test split."""
    for task, rules in TASKS.items():
        questions = json.loads((data / task / "questions.json").read_bytes())
        train(read_rows(data / task / "train.jsonl"), questions, task, holdout=0, fast=True)
        run_batch(read_rows(data / task / "test.jsonl"), questions, LocalProvider(task), output=f"{task}.jsonl")
        records = Records(f"{task}.jsonl")
        policy = validate_policy(Policy(rules), records.questions)
        thresholds = [pass_threshold(bound) for bound in policy.validated_rules]
        rule_results = [result.rule_results for result in replay_rows(records, policy)]
        readings = np.array(
            [[each.read(result.answer) for each, result in zip(thresholds, ms, strict=True)] for ms in rule_results]
        )
        yield Population(
            task, rules, thresholds, readings, np.array([[result.cell.right for result in ms] for ms in rule_results])
        )


def synthetic() -> Iterator[Population]:
    chance = np.random.default_rng(7)
    first, second, third = (chance.beta(*shape, 20_000) for shape in ((2.5, 0.2), (4, 0.15), (3, 0.1)))
    cases = {
        "calibrated": ([first], [first]),
        "overconfident, two decimals": ([(first**0.3).round(2)], [first * 0.995]),
        "three calibrated rules": ([first, second, third], [first, second, third]),
        "three unlike rules": ([first**0.3, second**4, third * 0.8], [first, second, 1 - (1 - third) / 10]),
    }
    for name, (said, truth) in cases.items():
        yield invented(f"synthetic, {name}", said, truth)
