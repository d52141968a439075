"""A trained model's accuracy and calibration on the test splits, and what it says about text from other tasks."""

import random
from collections import defaultdict
from pathlib import Path
from typing import Any

import numpy as np

from benchmarks.local_tasks import Row, Task, balanced_accuracy, calibration_error, likeliest, replies
from judgevet import NoulAnswer
from judgevet.local import LocalProvider, train

TASKS = ("banking77", "sms-spam", "trec", "sst5", "nlupp-banking")
FOREIGN_ROWS = 500
FEW_SHOT_DRAWS = 3


COLUMNS = (
    "Accuracy",
    "Balanced accuracy",
    "F1",
    "False, yet 0.8 or more",
    "Calibration error",
    "Cannot tell",
    "Accuracy where it can tell",
)


def score(provider: LocalProvider, questions: Any, rows: list[Row]) -> str:
    """Table cells, each a mean over the questions."""
    answered = replies(provider, rows, questions)
    figures = defaultdict(list)
    for name, question in questions.items():
        answers = [reply.answers[name] for reply in answered]
        said, confidence = map(np.array, zip(*map(likeliest, answers), strict=True))
        truth = np.array([row["expected"][name] for row in rows])
        figures["Accuracy"].append((said == truth).mean())
        figures["Calibration error"].append(calibration_error(confidence, said == truth))
        figures["Cannot tell"].append(np.mean([bool(answer.cannot_tell) for answer in answers]))
        if told := [one == other for one, other in zip(said, truth, strict=True) if one is not None]:
            figures["Accuracy where it can tell"].append(np.mean(told))
        if question["type"] == "noul" and truth.any() and not truth.all():
            chances = np.array([answer.noul for answer in answers])
            figures["Balanced accuracy"].append(balanced_accuracy(said, truth))
            figures["F1"].append(2 * (chances[truth] > 0.5).sum() / ((chances > 0.5).sum() + truth.sum()))
            figures["False, yet 0.8 or more"].append((chances[~truth] >= 0.8).mean())
    return " | ".join(f"{np.mean(figures[name]):.3f}" if figures[name] else "" for name in COLUMNS)


def few_per_label(rows: list[Row], count: int, seed: int) -> list[Row]:
    by_label = defaultdict(list)
    for row in random.Random(seed).sample(rows, len(rows)):
        by_label[str(row["expected"])].append(row)
    return [row for same in by_label.values() for row in same[:count]]


def confident_share(provider: LocalProvider, questions: Any, rows: list[Row]) -> str:
    """How often the model can tell at all, and how often it is sure: a Noul beyond 0.2 or 0.8, a confidence of 0.5."""
    answers = [answer for reply in replies(provider, rows, questions) for answer in reply.answers.values()]
    sure = [abs(each.noul - 0.5) >= 0.3 if isinstance(each, NoulAnswer) else each.confidence >= 0.5 for each in answers]
    return f"{np.mean([not answer.cannot_tell for answer in answers]):.1%}; {np.mean(sure):.1%}"


def report(data: Path, scratch: Path, quick: bool) -> None:
    most_rows = 60 if quick else None
    tasks = {name: Task(data, name, most_rows) for name in TASKS}

    def trained(task: Task, rows: list[Row], title: str, encoder: str | None = None) -> LocalProvider:
        outcome = train(rows, task.questions, scratch / title, holdout=0, encoder=encoder)
        methods = ", ".join(dict.fromkeys(question.method for question in outcome.questions.values()))
        provider = LocalProvider(scratch / title)
        print(f"| {title} | {methods} | {score(provider, task.questions, task.test)} |", flush=True)
        return provider

    print(f"| Trained on | Method | {' | '.join(COLUMNS)} |\n{'|---' * (len(COLUMNS) + 2)}|")
    models = {name: trained(task, task.train, name) for name, task in tasks.items()}
    banking = tasks["banking77"]
    for seed in range(1 if quick else FEW_SHOT_DRAWS):
        trained(banking, few_per_label(banking.train, 10, seed), f"banking77, 10 a label, draw {seed + 1}")
    issues, complaints, sib = (Task(data, name, most_rows) for name in ("github-issues", "complaints", "sib200"))
    for task in (issues, complaints, sib):
        trained(task, task.train, task.name)
    english = [row for row in sib.train if row["id"].startswith("en-")]
    trained(sib, english, "sib200 in English alone, multilingual", "multilingual")
    for task, encoder in ((banking, "large"), (issues, "large"), (complaints, "large"), (sib, "multilingual-large")):
        trained(task, task.train, f"{task.name}, {encoder}", encoder)

    print(f"\n| Answered; sure. Model of | {' | '.join(f'On {name}' for name in tasks)} |")
    print("|---" * (len(tasks) + 1) + "|")
    for name, model in models.items():
        cells = (
            confident_share(model, tasks[name].questions, other.test[:: max(1, len(other.test) // FOREIGN_ROWS)])
            for other in tasks.values()
        )
        print(f"| {name} | {' | '.join(cells)} |", flush=True)
    print()
