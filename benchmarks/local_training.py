"""Trained models beside their peers: answering with each encoder, the time to train, and finding wrong labels."""

import csv
import random
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

from benchmarks.harness import JUDGEVET, measure, save
from benchmarks.local_speed import ask_peer, compare, rate
from benchmarks.local_tasks import Row, Task
from judgevet.local import LocalProvider, train
from judgevet.local.engine.models import BUILT_IN
from judgevet.local.prose import prose

# The model is that of the quality table, under its title there.
ANSWERING = [
    ("banking77", "base", "banking77", 3000),
    ("github-issues", "base", "github-issues", 400),
    ("complaints", "base", "complaints", 400),
    ("banking77", "large", "banking77, large", 1000),
    ("github-issues", "large", "github-issues, large", 100),
    ("sib200", "multilingual", "sib200", 1000),
    ("github-issues", "multilingual", "github-issues, multilingual", 200),
    ("sib200", "multilingual-large", "sib200, multilingual-large", 300),
]
FLIPPED_SHARE, LOOKED_AT = 0.05, 0.1
SETFIT_STEPS = 10


def texts(rows: list[Row]) -> list[str]:
    return [prose(row["state"]) for row in rows]


def label_numbers(task: Task, rows: list[Row]) -> list[int]:
    [(name, question)] = task.questions.items()
    return [list(question["criteria"]).index(row["expected"][name]) for row in rows]


def answering(data: Path, scratch: Path, peer: Callable[..., Any], quick: bool) -> None:
    print("\n| Answering | judgevet | sentence-transformers | Ratio |\n|---|---|---|---|")
    for name, encoder, title, count in ANSWERING:
        task = Task(data, name, 60 if quick else None)
        if not (scratch / title).exists():
            train(task.train, task.questions, scratch / title, holdout=0, fast=True, encoder=encoder)
        # The peer's speed does not depend on how many rows it was fitted on. Ours does, and has them all.
        few, rows = (
            random.Random(0).sample(task.train, 50),
            random.Random(0).sample(task.test, min(count, len(task.test))),
        )
        fitted = {
            "model": BUILT_IN["embedding"][encoder].source,
            "examples": texts(few),
            "labels": label_numbers(task, few),
        }
        theirs = peer("trained", **fitted, texts=texts(rows), batch_sizes=[8, 32])
        compare(f"{name}, {encoder}", rate(LocalProvider(scratch / title), rows, task.questions), theirs)


def training_time(data: Path, scratch: Path, peer: Callable[..., Any], quick: bool) -> None:
    task = Task(data, "github-issues", 60 if quick else None)
    rows, questions = save(str(scratch / "rows.json"), task.train), data / task.name / "questions.json"
    job = {"texts": texts(task.train), "labels": label_numbers(task, task.train), "folder": str(scratch / "setfit")}
    timed = peer("setfit_seconds", **job, steps=SETFIT_STEPS)
    theirs = timed["seconds"] / SETFIT_STEPS * timed["all_steps"]
    print("\n| Training on github-issues | judgevet | SetFit, from its first steps | Ratio |\n|---|---|---|---|")
    for options in ([], ["--fast"], ["--encoder=large"]):
        ours = measure(JUDGEVET, "train", rows, "--questions-file", questions, "--output", scratch / "timed", *options)
        cells = f"{ours.seconds:.1f} s | {theirs:,.0f} s | {theirs / ours.seconds:.0f}x"
        print(f"| {' '.join(options) or 'By default'} | {cells} |", flush=True)


def wrong_labels(data: Path, scratch: Path, peer: Callable[..., Any], quick: bool) -> None:
    task, chance = Task(data, "banking77"), random.Random(0)
    [(name, question)] = task.questions.items()
    rows = [{**row, "id": number} for number, row in enumerate(task.train[:: 5 if quick else 1])]
    flipped = chance.sample(range(len(rows)), int(FLIPPED_SHARE * len(rows)))
    for number in flipped:
        others = [label for label in question["criteria"] if label != rows[number]["expected"][name]]
        rows[number]["expected"] = {name: chance.choice(others)}
    train(rows, task.questions, scratch / "flipped", holdout=0, fast=True, check_labels=scratch / "labels.csv")
    with (scratch / "labels.csv").open(encoding="utf-8-sig", newline="") as file:
        ours = [int(line["id"]) for line in csv.DictReader(file)]
    theirs = np.argsort(peer("label_quality", texts=texts(rows), labels=label_numbers(task, rows)))
    print("\n| Flipped labels found | judgevet | cleanlab |\n|---|---|---|")
    for share in (FLIPPED_SHARE, LOOKED_AT):
        found = (np.isin(flipped, order[: int(share * len(rows))]).mean() for order in (ours, theirs))
        print(f"| In the first {share:.0%} of rows | {' | '.join(f'{each:.1%}' for each in found)} |", flush=True)


def report(data: Path, scratch: Path, python: str, setfit: str | None, quick: bool) -> None:
    answering(data, scratch, partial(ask_peer, python, scratch), quick)
    for part in (training_time, wrong_labels):
        part(data, scratch, partial(ask_peer, setfit or python, scratch), quick)
