"""The zero-shot models on the test splits, and on questions that were written without sight of the code.

python -m benchmarks.zero_shot --data DIR [--model large] [--most-rows N] [--only TASK ...] [--quick]
"""

import argparse
import random
from collections import Counter, defaultdict
from pathlib import Path

import numpy as np

from benchmarks.harness import heading, row
from benchmarks.local_quality import COLUMNS, TASKS, score
from benchmarks.local_tasks import WRITTEN_QUESTIONS, Task, likeliest, read_rows, replies
from judgevet import JudgevetError
from judgevet.local import LocalProvider

PACKS = ("pack-support", "pack-citations")
WRITTEN = ("development", "fresh")
EVERYTHING = ("begin", "summedits", *PACKS, "complaints", *TASKS, "sib200", *WRITTEN, "replies")


def report_task(provider: LocalProvider, task: Task, most_rows: int | None) -> None:
    rows = random.Random(0).sample(task.test, min(len(task.test), most_rows or len(task.test)))
    apart = {f"{task.name}: {name}": {name: question} for name, question in task.questions.items()}
    for title, questions in (apart if task.name in PACKS else {task.name: task.questions}).items():
        print(f"| {title} | {len(rows):,} | {score(provider, questions, rows)} |", flush=True)


def report_written(provider: LocalProvider, path: Path, most_questions: int | None) -> None:
    """Every row of a question that is refused counts as one that the model cannot tell."""
    outcomes = defaultdict(list)
    for written in read_rows(path)[:most_questions]:
        question, rows = written["question"], written["rows"]
        try:
            said = [likeliest(reply.answers["q"]) for reply in replies(provider, rows, {"q": question})]
        except JudgevetError:
            said = [(None, 0.0)] * len(rows)
        for each, (outcome, share) in zip(rows, said, strict=True):
            right, unable = outcome == each["expected"], outcome is None
            wrong = not (right or unable)
            for kind in (question["type"], "all"):
                outcomes[kind].append((right, unable, wrong, wrong and share >= 0.8))
    for kind, each in sorted(outcomes.items()):
        cells = " | ".join(f"{share:.3f}" for share in np.mean(each, axis=0))
        print(f"| {path.stem}: {kind} | {len(each)} | {cells} |", flush=True)


def report_replies(provider: LocalProvider, most_rows: int | None) -> None:
    """Replies that are faithful to their source, and ones that drop a condition, under a floor of 0.8."""
    rows = read_rows(WRITTEN_QUESTIONS / "replies.jsonl")[:most_rows]
    question = {"q": {"type": "noul", "instructions": "Is the answer supported by the context?"}}
    counts: Counter[tuple[bool, str]] = Counter()
    for each, reply in zip(rows, replies(provider, rows, question), strict=True):
        answer = reply.nouls["q"]
        outcome = "Cannot tell" if answer.cannot_tell else "Pass" if answer.noul >= 0.8 else "Fail"
        counts[each["expected"]["supported"], outcome] += 1
    outcomes = ("Pass", "Cannot tell", "Fail")
    heading("Replies", *outcomes)
    for title, supported in (("Faithful", True), ("Drop a condition", False)):
        row(title, *(counts[supported, outcome] for outcome in outcomes))


def main() -> None:
    command = argparse.ArgumentParser(description=__doc__)
    command.add_argument("--data", type=Path, help="a folder of labelled tasks")
    command.add_argument("--quick", action="store_true", help="checks that it runs, and proves nothing")
    command.add_argument("--model", default="base")
    command.add_argument("--most-rows", type=int, help="of each task, drawn at random")
    command.add_argument("--only", nargs="+", choices=EVERYTHING, default=EVERYTHING)
    options = command.parse_known_args()[0]
    provider = LocalProvider(options.model)
    print(f"| Task | Rows | {' | '.join(COLUMNS)} |\n{'|---' * (len(COLUMNS) + 2)}|")
    for name in options.only if options.data else ():
        if name not in (*WRITTEN, "replies"):
            report_task(provider, Task(options.data, name), 10 if options.quick else options.most_rows)
    print(
        "\n| Questions | Rows | Right | Cannot tell, or refused | Wrong | Wrong at 0.8 or more |\n" + "|---" * 6 + "|"
    )
    for name in options.only:
        if name in WRITTEN:
            report_written(provider, WRITTEN_QUESTIONS / f"{name}.jsonl", 3 if options.quick else None)
    if "replies" in options.only:
        report_replies(provider, 10 if options.quick else None)


if __name__ == "__main__":
    main()
