"""`label` with a simulated person who gives the data's labels, beside random rows and beside small-text.

python -m benchmarks.labelling --data DIR --peers PYTHON [--quick] [--only labels|bound|page] [--seeds N]
"""

import random
import sys
import tempfile
from collections.abc import Iterator
from pathlib import Path
from statistics import median

import numpy as np

from benchmarks import labelling_bound, labelling_page
from benchmarks.harness import parser
from benchmarks.local_speed import ask_peer
from benchmarks.local_tasks import Row, Task, likeliest, replies
from judgevet.labelling import Labelling
from judgevet.labelling.wording import intended_policy
from judgevet.local import LocalProvider, train
from judgevet.local.embedding import Embedder
from judgevet.local.engine.models import MINILM
from judgevet.questions import as_questions
from judgevet.tuning import tune

TASKS = ("banking77", "trec", "sms-spam")
MAX_ERROR, PASS_SHARE, PAGE = 0.05, 0.8, 20
RANDOM_SIZES = (100, 150, 200, 300, 450, 700, 1000, 1400, 1800, 2200, 2600, 3000, 3500, 4000, 4700, 5400)
PEER_MOST = 2500


def accuracy(model: Path, task: Task) -> float:
    """Where it can tell, since the peer never says that it cannot."""
    [name], rows = task.questions, task.test[:: -(-len(task.test) // 1600)]
    said = [likeliest(reply.answers[name])[0] for reply in replies(LocalProvider(model), rows, task.questions)]
    return float(
        np.mean([each == row["expected"][name] for each, row in zip(said, rows, strict=True) if each is not None])
    )


def shuffled(task: Task, seed: int) -> list[Row]:
    """The lots go by a row's content, so spaces at its end draw them anew, and change nothing that a model reads."""
    rows = random.Random(seed).sample(task.train, len(task.train))
    return [{**row, "id": number, "state": row["state"] + " " * seed} for number, row in enumerate(rows)]


def with_label(task: Task, rows: list[Row], policy: object, folder: Path) -> tuple[int | None, int, float]:
    """The labels in all, if it reached the aim; those that taught the first frozen model; and that one's accuracy."""
    unlabelled = [{"id": row["id"], "state": row["state"]} for row in rows]
    first = None
    with Labelling(
        unlabelled, task.questions, folder, max_error=MAX_ERROR, policy=policy, pass_share=PASS_SHARE
    ) as work:
        while asked := work.next(PAGE):
            if first is None and work.progress.stage == "check":
                first = work.progress.labelled, accuracy(work.work / "frozen" / "model", task)
            for each in asked:
                work.label(each.id, rows[each.id]["expected"])
        reached = work.progress.stage == "done" and work.progress.pass_share >= PASS_SHARE
        return work.progress.labelled if reached else None, *first


def with_random_rows(task: Task, rows: list[Row], policy: object, folder: Path, start: int) -> int | None:
    """A user who labels more until `train` and `tune` reach the aim, and holds out the advised 600 rows, or half."""
    for size in (size for size in RANDOM_SIZES if start <= size <= len(rows)):
        report = train(rows[:size], task.questions, folder / str(size), holdout=min(0.5, 600 / size), fast=True)
        tuning = tune(report.holdout_records, policy, max_error=MAX_ERROR, holdout=0)
        if tuning and tuning.fitted.passed.value >= PASS_SHARE:
            return size
    return None


def small_text_curves(task: Task, python: str, scratch: Path, seeds: int) -> dict[str, list[list[float]]]:
    [name] = task.questions
    labels = sorted({row["expected"][name] for row in task.train})
    embedder, arrays = Embedder(MINILM), {}
    for split, rows in (("pool", task.train), ("test", task.test[:: -(-len(task.test) // 1600)])):
        arrays[split] = embedder.layers([row["state"] for row in rows]).reshape(len(rows), -1)
        arrays[f"{split}_labels"] = [labels.index(row["expected"][name]) for row in rows]
    np.savez(scratch / "vectors.npz", **arrays)
    most = PEER_MOST if len(labels) > 2 else PEER_MOST // 10
    return ask_peer(python, scratch, "small_text", path=str(scratch / "vectors.npz"), most=most, seeds=seeds)


def in_words(counts: list[int | None]) -> str:
    middle = median(count or np.inf for count in counts)
    return (
        f"{f'{middle:,.0f}' if middle < np.inf else 'not reached'} ({', '.join(str(count or '-') for count in counts)})"
    )


def label_counts(data: Path, python: str, scratch: Path, seeds: int, names: list[str]) -> Iterator[str]:
    for task in (Task(data, name) for name in names):
        policy = intended_policy(as_questions(task.questions), {"spam": False})
        ours, by_chance = [], []
        for seed in range(seeds):
            rows, folder = shuffled(task, seed), scratch / f"{task.name}-{seed}"
            ours.append(with_label(task, rows, policy, folder))
            by_chance.append(with_random_rows(task, rows, policy, folder / "random", (ours[-1][0] or 3000) * 2 // 3))
            print(task.name, seed, ours[-1], by_chance[-1], file=sys.stderr)
        taught, reached = median(run[1] for run in ours), float(np.mean([run[2] for run in ours]))
        needs = {
            strategy: next((int(labels) for labels, score in curve if score >= reached), None)
            for strategy, curve in small_text_curves(task, python, scratch, seeds).items()
        }
        cells = [
            in_words([run[0] for run in ours]),
            in_words(by_chance),
            f"{taught:,.0f} for {reached:.3f}",
            str(needs),
        ]
        yield f"| {task.name} | {' | '.join(cells)} |"


def main() -> None:
    command = parser(__doc__)
    command.add_argument("--only", nargs="+", choices=("labels", "bound", "page"), default=("labels", "bound", "page"))
    command.add_argument("--tasks", nargs="+", choices=TASKS, default=TASKS)
    command.add_argument("--seeds", type=int, default=5)
    options = command.parse_args()
    if options.data is None:
        print("Skipped: this benchmark needs --data.")
        return
    with tempfile.TemporaryDirectory() as folder:
        scratch = Path(folder)
        if "labels" in options.only:
            print("| Task | Labels in all | With random rows | Taught | small-text needs |\n|---|---|---|---|---|")
            seeds, tasks = (1, TASKS[2:]) if options.quick else (options.seeds, options.tasks)
            for line in label_counts(options.data, options.peers, scratch, seeds, tasks):
                print(line, flush=True)
        if "bound" in options.only:
            labelling_bound.report(Task(options.data, "banking77"), scratch, 3 if options.quick else 100)
        if "page" in options.only:
            labelling_page.report(Task(options.data, "banking77"), scratch, 2000 if options.quick else 100_000)


if __name__ == "__main__":
    main()
