"""Accuracy and calibration on the test splits, and what a trained model says about text from other tasks."""

import random
from collections import defaultdict
from pathlib import Path
from typing import Any

import numpy as np

from benchmarks.local_tasks import Row, Task, balanced_accuracy, calibration_error, replies
from judgevet import NoulAnswer
from judgevet.local import LocalProvider, train

TASKS = ("banking77", "sms-spam", "trec", "sst5", "nlupp-banking")
FOREIGN_ROWS = 500
FEW_SHOT_DRAWS = 3


def likeliest(answer: Any) -> tuple[Any, float]:
    shares = {False: 1 - answer.noul, True: answer.noul} if isinstance(answer, NoulAnswer) else answer.probabilities
    return max(shares.items(), key=lambda item: item[1])


def score(provider: LocalProvider, task: Task) -> str:
    """Table cells, each a mean over the task's questions."""
    answered = replies(provider, task.test, task.questions)
    figures = defaultdict(list)
    for name, question in task.questions.items():
        said, confidence = map(np.array, zip(*(likeliest(reply.answers[name]) for reply in answered), strict=True))
        truth = np.array([row["expected"][name] for row in task.test])
        figures["accuracy"].append((said == truth).mean())
        figures["calibration"].append(calibration_error(confidence, said == truth))
        if question["type"] == "noul" and truth.any():
            figures["balanced"].append(balanced_accuracy(said, truth))
            figures["f1"].append(2 * (said & truth).sum() / (said.sum() + truth.sum()))
    columns = (figures[name] for name in ("accuracy", "balanced", "f1", "calibration"))
    return " | ".join(f"{np.mean(column):.3f}" if column else "" for column in columns)


def few_per_label(rows: list[Row], count: int, seed: int) -> list[Row]:
    by_label = defaultdict(list)
    for row in random.Random(seed).sample(rows, len(rows)):
        by_label[str(row["expected"])].append(row)
    return [row for same in by_label.values() for row in same[:count]]


def confident_share(provider: LocalProvider, questions: Any, rows: list[Row]) -> str:
    """How often an answer meets `max: 0.2` or `min: 0.8` for a Noul, or a confidence of 0.5 otherwise."""
    answers = [answer for reply in replies(provider, rows, questions) for answer in reply.answers.values()]
    if not isinstance(answers[0], NoulAnswer):
        return f"{np.mean([answer.confidence >= 0.5 for answer in answers]):.1%}"
    chances = np.array([answer.noul for answer in answers])
    return f"max {(chances <= 0.2).mean():.1%}, min {(chances >= 0.8).mean():.1%}"


def report(data: Path, scratch: Path, quick: bool) -> None:
    tasks = {name: Task(data, name, 60 if quick else None) for name in TASKS}

    def trained(task: Task, rows: list[Row], title: str) -> LocalProvider:
        outcome = train(rows, task.questions, scratch / title, holdout=0)
        methods = ", ".join(dict.fromkeys(question.method for question in outcome.questions.values()))
        provider = LocalProvider(scratch / title)
        print(f"| {title} | {methods} | {score(provider, task)} |", flush=True)
        return provider

    print("| Task | Method | Accuracy | Balanced accuracy | F1 | Calibration error |\n|---|---|---|---|---|---|")
    models = {name: trained(task, task.train, name) for name, task in tasks.items()}
    banking = tasks["banking77"]
    for seed in range(1 if quick else FEW_SHOT_DRAWS):
        trained(banking, few_per_label(banking.train, 10, seed), f"banking77, 10 a label, draw {seed + 1}")
    for name, task in tasks.items():
        print(f"| {name} | zero-shot | {score(LocalProvider(), task)} |", flush=True)

    print(f"\n| Confident answers from a model of | {' | '.join(f'On {name}' for name in tasks)} |")
    print("|---" * (len(tasks) + 1) + "|")
    for name, model in models.items():
        cells = (
            confident_share(model, tasks[name].questions, other.test[:: max(1, len(other.test) // FOREIGN_ROWS)])
            for other in tasks.values()
        )
        print(f"| {name} | {' | '.join(cells)} |", flush=True)
    print()
