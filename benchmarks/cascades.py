"""What a cascade saves, and whether its bound holds. Each draw is judged on the population that it was drawn from."""

import json
from collections.abc import Iterator
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from benchmarks.harness import HERE, heading, measure, parser, row, scratch_folder
from benchmarks.local_tasks import Task, read_rows
from judgevet.batch import run_batch
from judgevet.local import LocalProvider, train
from judgevet.policy import ChoiceRule, NotIn, Policy
from judgevet.tuning import tune, tune_cascade

LABELS, ERROR_BOUNDS = (300, 1000), (0.05, 0.1)
JOB_SIZES, DISAGREEMENTS = (1000, 10_000), (0.02, 0.05, 0.1)
FIRST_SAMPLE = 50


class Answers(NamedTuple):
    """One model's records of a Choice, with the label that it gives each row and its probability."""

    records: list[dict[str, Any]]
    choices: Any
    chances: Any

    @classmethod
    def read(cls, path: Path) -> Answers:
        records = read_rows(path)
        answers = [answer for record in records for answer in record["answers"].values()]
        chances = [-1 if each.get("cannot_tell") else each["probabilities"][each["choice"]] for each in answers]
        return cls(records, np.array([each["choice"] for each in answers]), np.array(chances))

    def drawn(self, rows: Any, *, labelled: bool) -> list[dict[str, Any]]:
        """Each draw is a new row, even if it repeats another."""
        keys = ("model", "answers", "expected") if labelled else ("model", "answers")
        return [{"id": number, **{key: self.records[at][key] for key in keys}} for number, at in enumerate(rows)]

    def passes(self, policy: Any) -> Any:
        return self.chances >= (policy.rules[0].min_probability or 0)


class Pair(NamedTuple):
    name: str
    questions: dict[str, Any]
    cheap: Answers
    costly: Answers

    @property
    def truth(self) -> Any:
        return np.array([label for record in self.cheap.records for label in record["expected"].values()])

    @property
    def routing(self) -> Policy:
        (name,) = self.questions
        return Policy([ChoiceRule(name, NotIn([]), review=ChoiceRule(name, NotIn([])))])


def answered(task: Task, examples: int | None, **options: Any) -> Answers:
    """By a model that was trained on so many `examples`: all if None, and the zero-shot model if 0."""
    name = "-".join(map(str, (task.name, examples, *options.values())))
    if not Path(f"{name}.jsonl").exists():
        if examples != 0:
            train(task.train[:examples], task.questions, name, holdout=0, fast=True, **options)
        provider = LocalProvider() if examples == 0 else LocalProvider(name)
        run_batch(task.test, task.questions, provider, output=f"{name}.jsonl")
    return Answers.read(Path(f"{name}.jsonl"))


def pairs(data: Path, most_rows: int | None) -> Iterator[Pair]:
    complaints, banking = Task(data, "complaints", most_rows), Task(data, "banking77", most_rows)
    recorded = Answers.read(data / "complaints" / "answers-diffusiongemma.jsonl")
    recorded = Answers(*(part[:most_rows] for part in recorded))
    for name, examples in (("zero-shot", 0), ("trained on 300", 300), ("trained on all", None)):
        yield Pair(f"complaints: {name}, then recorded", complaints.questions, answered(complaints, examples), recorded)
    trained, large = answered(banking, None), answered(banking, None, encoder="large")
    yield Pair("banking77: base, then large", banking.questions, trained, large)


def with_labels(pair: Pair, rows: Any, bound: float) -> tuple[float, float, float, float, bool]:
    """The shares left to people by each tier alone and by both, the share of costly calls, and whether it broke."""
    tiers = pair.cheap, pair.costly
    samples = [tier.drawn(rows, labelled=True) for tier in tiers]
    alone = [tune(sample, pair.routing, max_error=bound, questions=pair.questions).policy for sample in samples]
    left = [1 - tier.passes(policy).mean() if policy else 1 for tier, policy in zip(tiers, alone, strict=True)]
    cascade = tune_cascade(samples, pair.routing, max_error=bound, questions=pair.questions).cascade
    if cascade is None:
        return *left, 1, 0, False
    first, second = (tier.passes(each.gate.policy) for tier, each in zip(tiers, cascade.tiers, strict=True))
    passed, wrong = first | second, np.where(first, pair.cheap.choices, pair.costly.choices) != pair.truth
    return *left, 1 - passed.mean(), 1 - first.mean(), wrong[passed].sum() > bound * passed.sum()


def left_to_people(pair: Pair, draws: int) -> None:
    for labels in LABELS:
        for bound in ERROR_BOUNDS:
            samples = np.random.default_rng(labels).integers(len(pair.truth), size=(draws, labels))
            figures = np.mean([with_labels(pair, rows, bound) for rows in samples], axis=0)
            row(pair.name, labels, f"{bound:.0%}", *(f"{share:.1%}" for share in figures))


def without_labels(pair: Pair, job: Any, bound: float) -> tuple[float, bool]:
    """The share of the `job`'s rows that the costly tier is asked about, and whether the bound broke."""
    cheap, advised = pair.cheap.drawn(job, labelled=False), FIRST_SAMPLE
    while advised:
        sample = pair.costly.drawn(job[:advised], labelled=False)
        tuning = tune_cascade([cheap, sample], pair.routing, max_disagreement=bound, questions=pair.questions)
        cascade, advised = tuning.cascade, tuning.sample_advised
    if cascade is None:
        return 1, False
    settled = pair.cheap.passes(cascade.tiers[0].gate.policy)
    differs = (pair.cheap.choices != pair.costly.choices) | (pair.costly.chances < 0)
    return (len(sample) + (~settled[job[len(sample) :]]).sum()) / len(job), (settled & differs).mean() > bound


def costly_calls(pair: Pair, draws: int, peer: str) -> Iterator[tuple[float, float]]:
    differs = (pair.cheap.choices != pair.costly.choices) | (pair.costly.chances < 0)
    for size in JOB_SIZES:
        jobs = np.random.default_rng(size).integers(
            len(differs), size=(max(draws * JOB_SIZES[0] // size, draws // 5, 1), size)
        )
        for bound in DISAGREEMENTS:
            ours, broken = np.mean([without_labels(pair, job, bound) for job in jobs], axis=0)
            np.savez("job.npz", chances=pair.cheap.chances, differs=differs, jobs=jobs, bound=bound)
            theirs = json.loads(measure(peer, HERE / "cascades_peer.py", "job.npz").output)
            row(pair.name, f"{size:,}", f"{bound:.0%}", f"{ours:.1%}", f"{theirs:.1%}", f"{broken:.1%}")
            yield ours, theirs


def main() -> None:
    options = parser(__doc__).parse_args()
    if options.data is None:
        return
    draws = 3 if options.quick else 100
    with scratch_folder():
        every_pair = list(pairs(options.data, 400 if options.quick else None))
        heading("Tiers", "Labels", "Bound", "Cheap alone", "Costly alone", "Cascade", "Costly calls", "Bound broken")
        for pair in every_pair:
            left_to_people(pair, draws)
        heading("Tiers", "Rows", "Disagreement", "judgevet", "BARGAIN", "Bound broken")
        ours, theirs = np.mean([each for pair in every_pair for each in costly_calls(pair, draws, options.peers)], 0)
        print(f"\nCostly calls on average: {ours:.1%} of the rows, and {theirs:.1%} with BARGAIN.")


if __name__ == "__main__":
    main()
