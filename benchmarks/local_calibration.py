"""Fit the zero-shot calibration on training splits and development questions, and check it by task.

python -m benchmarks.local_calibration --data DIR [--model large]
"""

import argparse
from collections import Counter
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

import numpy as np
from scipy.optimize import minimize
from scipy.special import log_expit, logit

from benchmarks.local_tasks import WRITTEN_QUESTIONS, Task, balanced_accuracy, read_rows, replies
from judgevet import Noul
from judgevet.local import LocalProvider
from judgevet.local.engine.models import BUILT_IN
from judgevet.local.zero_shot.calibration import CALIBRATIONS
from judgevet.questions import as_questions

ROWS_A_SIDE = 30
MODELS = BUILT_IN["entailment"]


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


def noul_samples(data: Path, provider: LocalProvider) -> Iterator[tuple[str, Any, Any]]:
    """By question: its task, its answers' log-odds, and its labels."""
    for task, question, labels, rows in labelled_questions(data):
        yes, no = ([row for row, label in zip(rows, labels, strict=True) if label is side] for side in (True, False))
        asked = yes[:ROWS_A_SIDE] + no[:ROWS_A_SIDE]
        yield task, log_odds(provider, asked, question), np.arange(len(asked)) < len(yes[:ROWS_A_SIDE])
    for written in read_rows(WRITTEN_QUESTIONS / "development.jsonl"):
        question, rows = written["question"], written["rows"]
        if question["type"] == "noul" and isinstance(rows[0]["state"], str):
            # Only where the formula moves in step with even odds can they be fitted from its result.
            shown = str(provider.workload(as_questions({"q": question})).to_json(None))
            if "'not'" not in shown and "'except'" not in shown:
                yield "written", log_odds(provider, rows, question), np.array([row["expected"] for row in rows])


def comparison_samples(data: Path, provider: LocalProvider) -> Iterator[tuple[str, Any, Any]]:
    for task in (Task(data, "begin"), Task(data, "summedits")):
        [(name, question)] = task.questions.items()
        yield (
            task.name,
            log_odds(provider, task.train, question),
            np.array([row["expected"][name] for row in task.train]),
        )


def log_odds(provider: LocalProvider, rows: list[Any], question: Any) -> Any:
    return logit([reply.answers["q"].noul for reply in replies(provider, rows, {"q": question})])


def fit(samples: list[tuple[str, Any, Any]]) -> tuple[float, float]:
    """The slope, and the raw log-odds that mean even odds. Each task, and each of the two answers, weighs alike."""
    questions = Counter(task for task, _, _ in samples)

    def loss(parameters: Any) -> float:
        slope, even = parameters
        return -sum(
            (log_expit(slope * (raw[truth] - even)).mean() + log_expit(slope * (even - raw[~truth])).mean())
            / questions[task]
            for task, raw, truth in samples
        )

    return tuple(minimize(loss, [1.0, 0.0]).x)


def report(title: str, answered: Iterator[tuple[str, Any, Any]], slope: float, even: float) -> None:
    samples = [(task, odds / slope + even, truth) for task, odds, truth in answered]
    print(f"| {title}, task left out | Slope | Even odds at | Its balanced accuracy |\n|---|---|---|---|")
    for task in dict.fromkeys(task for task, _, _ in samples):
        slope, even = fit([sample for sample in samples if sample[0] != task])
        accuracy = np.mean([balanced_accuracy(raw > even, truth) for name, raw, truth in samples if name == task])
        print(f"| {task} | {slope:.2f} | {even:.1f} | {accuracy:.3f} |")
    print("| none | {:.2f} | {:.1f} | |\n".format(*fit(samples)), flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--data", type=Path, required=True)
    parser.add_argument("--model", choices=MODELS, default="base")
    options = parser.parse_known_args()[0]
    provider, used = LocalProvider(options.model), CALIBRATIONS[MODELS[options.model]]
    report("Nouls", noul_samples(options.data, provider), used.noul_slope, used.even_odds)
    report("Comparisons", comparison_samples(options.data, provider), used.comparison_slope, used.comparison_even)


if __name__ == "__main__":
    main()
