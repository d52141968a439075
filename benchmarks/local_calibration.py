"""Fit the zero-shot Noul calibration on training splits, and check it on each task left out in turn.

python -m benchmarks.local_calibration --data DIR
"""

import argparse
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

import numpy as np
from scipy.optimize import minimize
from scipy.special import log_expit, logit

from benchmarks.local_tasks import Task, balanced_accuracy, replies
from judgevet import Noul
from judgevet.local import LocalProvider
from judgevet.local.zero_shot.scores import EVEN_ODDS, NOUL_SLOPE

ROWS_A_SIDE = 60


def naming(*parts: str) -> Callable[[str], bool]:
    return lambda label: any(part in label.lower() for part in parts)


# Yes/no questions whose answers follow from each task's own labels. None leaves a row out.
DERIVED: dict[str, dict[str, Callable[[Any], bool | None]]] = {
    "sms-spam": {
        "Is this message spam?": lambda spam: spam,
        "Is this a personal message?": lambda spam: not spam,
        "Does the message advertise something?": lambda spam: spam,
    },
    "sst5": {
        "Does the reviewer like the film?": lambda level: None if level == 2 else level > 2,
        "Is this review negative?": lambda level: None if level == 2 else level < 2,
    },
    "trec": {
        "Does the question ask for a person or a group?": naming("human"),
        "Is the user asking for a place?": naming("location"),
        "Does this ask for a number or a date?": naming("number"),
        "Is this about an abbreviation?": naming("abbreviation"),
    },
    "banking77": {
        "Is this about topping up?": naming("top_up", "topping"),
        "Is the customer asking about a charge?": naming("charge", "fee"),
        "Has something been lost or stolen?": naming("lost", "compromised"),
        "Did something fail?": naming("declined", "failed", "not_working", "not_allowed"),
        "Does the message mention a refund?": naming("refund"),
    },
}


def labelled_questions(data: Path) -> Iterator[tuple[str, Any, list[bool | None], list[Any]]]:
    for name, derived in DERIVED.items():
        task = Task(data, name)
        for wording, answer in derived.items():
            labels = [answer(*row["expected"].values()) for row in task.train]
            yield name, Noul(instructions=wording), labels, task.train
    task = Task(data, "nlupp-banking")
    for key, question in task.questions.items():
        yield task.name, question, [row["expected"][key] for row in task.train], task.train


def fit(samples: list[tuple[str, Any, Any]]) -> tuple[float, float]:
    """The slope, and the raw log-odds that mean even odds. Each question, and each of its two answers, weighs alike."""

    def loss(parameters: Any) -> float:
        slope, even = parameters
        return -sum(
            log_expit(slope * (raw[truth] - even)).mean() + log_expit(slope * (even - raw[~truth])).mean()
            for _, raw, truth in samples
        )

    return tuple(minimize(loss, [1.0, 0.0]).x)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--data", type=Path, required=True)
    samples = []
    for task, question, labels, rows in labelled_questions(parser.parse_known_args()[0].data):
        yes, no = ([row for row, label in zip(rows, labels, strict=True) if label is side] for side in (True, False))
        asked = yes[:ROWS_A_SIDE] + no[:ROWS_A_SIDE]
        chances = [reply.answers["q"].noul for reply in replies(LocalProvider(), asked, {"q": question})]
        truth = np.arange(len(asked)) < len(yes[:ROWS_A_SIDE])
        samples.append((task, logit(chances) / NOUL_SLOPE + EVEN_ODDS, truth))
    print("| Task left out | Slope | Even odds at | Its balanced accuracy, uncalibrated | Calibrated |")
    print("|---|---|---|---|---|")
    for task in dict.fromkeys(task for task, _, _ in samples):
        slope, even = fit([sample for sample in samples if sample[0] != task])
        before, after = (
            np.mean([balanced_accuracy(raw > cut, truth) for name, raw, truth in samples if name == task])
            for cut in (0, even)
        )
        print(f"| {task} | {slope:.2f} | {even:.1f} | {before:.3f} | {after:.3f} |")
    print("| none | {:.2f} | {:.1f} | | |".format(*fit(samples)))


if __name__ == "__main__":
    main()
