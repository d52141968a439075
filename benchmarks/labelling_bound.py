"""How often a check certifies a policy that breaks its bound, for people who do not label as they should.

One frozen model answers a population whose labels are known, so every certified policy's true error is known too.
"""

import random
from pathlib import Path

import numpy as np

from benchmarks.local_tasks import Task
from judgevet.batch import run_batch
from judgevet.labelling.checking import Check
from judgevet.labelling.state import risk_share
from judgevet.labelling.wording import intended_policy
from judgevet.local import LocalProvider, train
from judgevet.policy import validate_policy
from judgevet.questions import as_questions
from judgevet.records.flat import saved_answer
from judgevet.tuning import Targets

TARGETS = Targets(0.05)
LOOKS = (100, 200, 300, 450, 600)
# Each stops at the first certificate that they like, or takes the loosest that they ever saw.
PEOPLE = ("impatient", "greedy", "skips the hard rows", "undoes and skips mistakes", "goes back to teach")


def report(task: Task, scratch: Path, runs: int) -> None:
    [name] = questions = as_questions(task.questions)
    rows = random.Random(0).sample(task.train, len(task.train))
    taught, population = rows[:600], rows[600:]
    train(taught, questions, scratch / "frozen", holdout=0, fast=True)
    answers = scratch / "answers.jsonl"
    run_batch([row["state"] for row in population], questions, LocalProvider(scratch / "frozen"), output=answers)
    check = Check(answers, validate_policy(intended_policy(questions, {}), questions), {})
    labels = {str(number): row["expected"] for number, row in enumerate(population, 1)}
    said = {key: saved_answer(record, name) for key, record in check.records.items() if not record.seen_in_training}
    sureness = {key: -1 if each.cannot_tell else each.probabilities[each.choice] for key, each in said.items()}
    wrong = {key: each.choice != labels[key][name] for key, each in said.items()}
    all_sureness, all_wrong = np.array(list(sureness.values())), np.array(list(wrong.values()))

    def floors(order: list[str], skipped: set[str], attempts: int) -> list[float]:
        """Of the policy that is certified at each look."""
        found = []
        for look in LOOKS:
            given = {key: labels[key] for key in order[:look] if key not in skipped}
            tuning = check.certify(
                check.sample(order, given, dict(zip(order, order, strict=True))), TARGETS, risk_share(attempts)
            )
            found += [tuning.policy.rules[0].min_probability or 0] if tuning else []
        return found

    broken, certified = dict.fromkeys(PEOPLE, 0), dict.fromkeys(PEOPLE, 0)
    for run in range(runs):
        chance = random.Random(run)
        order, again = (chance.sample(list(said), LOOKS[-1]) for _ in range(2))
        honest = floors(order, set(), 0)
        hard = {key for key in order if chance.random() < (0.6 if wrong[key] else 0.01)}
        taken = [honest[:1], honest, floors(order, hard, 0), floors(order, set(filter(wrong.get, order)), 0)]
        for person, kept in zip(PEOPLE, [*taken, honest + floors(again, set(), 1)], strict=True):
            certified[person] += bool(kept)
            broken[person] += bool(kept) and all_wrong[all_sureness >= min(kept)].mean() > TARGETS.error
    print(f"\n| A person who, in {runs} runs | Certified | Bound broken |\n|---|---|---|")
    for person in PEOPLE:
        print(f"| {person} | {certified[person] / runs:.0%} | {broken[person] / runs:.0%} |", flush=True)
