"""The labelled tasks, and the scores that the local model's benchmarks share."""

import json
from pathlib import Path
from typing import Any

import numpy as np

from judgevet import JudgevetError, SystemOneResponse
from judgevet.local import LocalProvider

Row = dict[str, Any]


class Task:
    """A folder of questions.json, train.jsonl and test.jsonl."""

    def __init__(self, data: Path, name: str, most_rows: int | None = None) -> None:
        self.name = name
        self.questions = json.loads((data / name / "questions.json").read_bytes())
        self.train: list[Row]
        self.test: list[Row]
        self.train, self.test = (
            [json.loads(line) for line in (data / name / f"{split}.jsonl").read_bytes().splitlines()][:most_rows]
            for split in ("train", "test")
        )


def replies(provider: LocalProvider, rows: list[Row], questions: Any) -> list[SystemOneResponse]:
    answered = provider.system_one_batch([row["state"] for row in rows], questions)
    if errors := [reply for reply in answered if isinstance(reply, JudgevetError)]:
        raise errors[0]
    return answered


def balanced_accuracy(said: Any, truth: Any) -> float:
    return float(said[truth].mean() + 1 - said[~truth].mean()) / 2


def calibration_error(confidence: Any, right: Any, bins: int = 15) -> float:
    which = np.minimum((confidence * bins).astype(int), bins - 1)
    return float(np.abs(np.bincount(which, confidence - right)).sum() / len(right))
