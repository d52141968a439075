"""The labelled tasks, and the scores that the local model's benchmarks share."""

import json
from pathlib import Path
from typing import Any

import numpy as np

from judgevet import JudgevetError, NoulAnswer, SystemOneResponse
from judgevet.local import LocalProvider

Row = dict[str, Any]
WRITTEN_QUESTIONS = Path(__file__).with_name("questions")


class Task:
    """A folder of questions.json, train.jsonl and test.jsonl."""

    def __init__(self, data: Path, name: str, most_rows: int | None = None) -> None:
        self.name = name
        self.questions = json.loads((data / name / "questions.json").read_bytes())
        self.train: list[Row]
        self.test: list[Row]
        self.train, self.test = (
            read_rows(path)[:most_rows] if (path := data / name / f"{split}.jsonl").exists() else []
            for split in ("train", "test")
        )


def read_rows(path: Path) -> list[Row]:
    return [json.loads(line) for line in path.read_bytes().splitlines()]


def likeliest(answer: Any) -> tuple[Any, float]:
    """The answer's likeliest outcome, and its probability. "Cannot tell" has none, so it is always wrong."""
    shares = {False: 1 - answer.noul, True: answer.noul} if isinstance(answer, NoulAnswer) else answer.probabilities
    outcome, share = max(shares.items(), key=lambda item: item[1])
    return None if answer.cannot_tell else outcome, share


def replies(provider: LocalProvider, rows: list[Row], questions: Any) -> list[SystemOneResponse]:
    answered = provider.system_one_batch([row["state"] for row in rows], questions)
    if errors := [reply for reply in answered if isinstance(reply, JudgevetError)]:
        raise errors[0]
    return answered


def balanced_accuracy(said: Any, truth: Any) -> float:
    right = said == truth
    return float(right[truth].mean() + right[~truth].mean()) / 2


def calibration_error(confidence: Any, right: Any, bins: int = 15) -> float:
    which = np.minimum((confidence * bins).astype(int), bins - 1)
    return float(np.abs(np.bincount(which, confidence - right)).sum() / len(right))
