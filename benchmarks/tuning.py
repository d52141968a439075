"""Does the bound hold, and how many rows pass, beside MAPIE? Each draw is judged on its whole population.

The draws go straight to the search that `tune` runs, since reading 500 copies of the same records would add only time.
"""

import json
import math
from collections import defaultdict
from collections.abc import Iterator
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from benchmarks.harness import HERE, heading, measure, parser, row, scratch_folder
from judgevet.batch import Records, read_rows, replay_rows, run_batch
from judgevet.local import LocalProvider, train
from judgevet.policy import ChoiceRule, NotIn, NoulRule, Policy, Rule, ScoreRule, validate_policy
from judgevet.tuning import Shortfall, Targets
from judgevet.tuning.dials import Floor, pass_dial
from judgevet.tuning.search import Labelled, Panel, certified_rules

SIZES, BOUNDS = (300, 1000, 3000), (0.02, 0.05, 0.1)
TASKS = {
    "banking77": [ChoiceRule("intent", NotIn([]))],
    "trec": [ChoiceRule("wants", NotIn([]))],
    "sms-spam": [NoulRule("spam", maximum=0.5)],
    "sst5": [ScoreRule("sentiment", minimum=2)],
    "nlupp-banking": [NoulRule(name, maximum=0.5) for name in ("cancel", "problem", "fees")],
}
DEFAULT = "Holm, 100 even floors"


class Population(NamedTuple):
    """`readings` and `chance_right` have a column for each rule. For real answers the chances are 0 or 1."""

    name: str
    rules: list[Rule]
    dials: list[Floor]
    readings: Any
    chance_right: Any

    @property
    def trust(self) -> Any:
        return np.array([dial.trust(column) for dial, column in zip(self.dials, self.readings.T, strict=True)]).T


def real(data: Path) -> Iterator[Population]:
    """A model trained on each task's training split answers its test split."""
    for task, rules in TASKS.items():
        questions = json.loads((data / task / "questions.json").read_bytes())
        train(read_rows(data / task / "train.jsonl"), questions, task, holdout=0, fast=True)
        run_batch(read_rows(data / task / "test.jsonl"), questions, LocalProvider(task), output=f"{task}.jsonl")
        records = Records(f"{task}.jsonl")
        policy = validate_policy(Policy(rules), records.questions)
        dials = [pass_dial(bound) for bound in policy.bound_rules]
        marks = [result.marks for result in replay_rows(records, policy) if not result.unscored]
        readings = np.array([[dial.read(mark.answer) for dial, mark in zip(dials, ms, strict=True)] for ms in marks])
        yield Population(task, rules, dials, readings, np.array([[mark.standing.right for mark in ms] for ms in marks]))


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
        rules: list[Rule] = [NoulRule(f"q{number}", 0.0) for number in range(len(said))]
        yield Population(f"synthetic, {name}", rules, list(map(Floor, rules)), np.array(said).T, np.array(truth).T)


def our_floors(population: Population, rows: Any, right: Any, bound: float) -> list[float] | None:
    panel = Panel(population.dials, list(population.readings[rows].T)).level()
    found = certified_rules(Labelled(panel, None, right, right.all(axis=1)), population.rules, Targets(bound))
    if isinstance(found, Shortfall):
        return None
    return [
        (rule.min_probability or 0)
        if not isinstance(rule, NoulRule)
        else rule.minimum
        if rule.maximum is None
        else 1 - rule.maximum
        for rule in found
    ]


def judged(population: Population, floors_by_draw: list[list[float] | None], bound: float) -> tuple[float, float]:
    """The mean share passed, and the share of draws that break the bound. A refusal passes nothing."""
    trust, wrong = population.trust, 1 - population.chance_right.prod(axis=1)
    passes = [(trust >= floors).all(axis=1) for floors in floors_by_draw if floors is not None]
    broken = sum(wrong[passed].sum() > bound * passed.sum() for passed in passes)
    return sum(passed.mean() for passed in passes) / len(floors_by_draw), broken / len(floors_by_draw)


def cell(population: Population, size: int, bound: float, draws: int, peer: str) -> dict[str, tuple[float, float]]:
    chance = np.random.default_rng(size)
    rows = chance.integers(len(population.readings), size=(draws, size))
    right = chance.random((draws, size, len(population.rules))) < population.chance_right[rows]
    np.savez("job.npz", trust=np.maximum(population.trust, -1), draws=rows, right=right.all(axis=2), bound=bound)
    floors = json.loads(measure(peer, HERE / "tuning_peer.py", "job.npz").output)
    floors["ours"] = [our_floors(population, *draw, bound) for draw in zip(rows, right, strict=True)]
    return {name: judged(population, by_draw, bound) for name, by_draw in floors.items()}


def main() -> None:
    options = parser(__doc__).parse_args()
    draws = 20 if options.quick else 500
    passed: dict[int, dict[str, list[float]]] = defaultdict(lambda: defaultdict(list))
    breaches = []
    print(f"Share passed in {draws} draws: judgevet (bound broken) / MAPIE at its best for the cell / MAPIE's default")
    heading("Population", "Labels", *(f"Bound {bound:.0%}" for bound in BOUNDS))
    with scratch_folder():
        for population in (*(real(options.data) if options.data else ()), *synthetic()):
            for size in SIZES:
                shown = []
                for bound in BOUNDS:
                    results = cell(population, size, bound, draws, options.peers)
                    share, broken = results.pop("ours")
                    best = max(result[0] for result in results.values())
                    for name, (each, _) in {**results, "ours": (share, 0), "best": (best, 0)}.items():
                        passed[size][name].append(each)
                    breaches.append(broken)
                    shown.append(f"{share:.1%} ({broken:.1%}) / {best:.1%} / {results[DEFAULT][0]:.1%}")
                row(population.name, size, *shown)
    heading(
        "Labels", "judgevet", "MAPIE, default", "MAPIE, its best setting", "MAPIE, the best for each cell in hindsight"
    )
    for size, shares in passed.items():
        means = {name: np.mean(each) for name, each in shares.items() if len(each) == len(shares["ours"])}
        ours, hindsight = means.pop("ours"), means.pop("best")
        setting = max(means, key=means.get)
        row(size, f"{ours:.1%}", f"{means[DEFAULT]:.1%}", f"{means[setting]:.1%} ({setting})", f"{hindsight:.1%}")
    error = math.sqrt(0.05 * 0.95 / draws)
    print(f"\nBound broken: {np.mean(breaches):.1%} of all draws; {max(breaches):.1%} in the worst cell", end="")
    print(f" (one standard error at 5% is {error:.1%}).")


if __name__ == "__main__":
    main()
