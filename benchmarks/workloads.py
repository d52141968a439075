"""Made-up questions, policies and answers of any size, in the grammar that judgevet 0.23 also reads."""

import json
import random
from pathlib import Path
from typing import Any

import msgspec

from judgevet import SystemOneResponse
from judgevet.batch import run_batch
from judgevet.policy_json import policy_from_json

LABELS = ("payments", "delivery", "technical", "other")
LEVELS = ("poor", "fair", "good", "great")
_KINDS = (
    ({"type": "noul", "instructions": "Is this about billing?"}, {"noul": {"min": 0.3}}),
    ({"type": "choice", "instructions": "Which team?", "criteria": dict.fromkeys(LABELS)}, {"choice": "payments"}),
    ({"type": "score", "instructions": "How clear is it?", "criteria": LEVELS}, {"score": {"min": 1}}),
)


def questions(count: int) -> dict[str, Any]:
    """A Noul, a Choice and a Score in turn."""
    return {f"q{number}": _KINDS[number % 3][0] for number in range(count)}


def policy(count: int) -> dict[str, Any]:
    return {"rules": [{"question": f"q{number}", "pass": _KINDS[number % 3][1]} for number in range(count)]}


def answered(count: int, chance: random.Random, decimals: int = 2) -> tuple[dict[str, Any], dict[str, Any]]:
    """A reply, mostly sure of itself as hosted ones are, and labels that come true as often as it says."""
    answers, expected = {}, {}
    for number, name in enumerate(questions(count)):
        weights = [chance.gammavariate(shape, 1) + 1e-12 for shape in (1.5, 0.05, 0.05, 0.05)]
        shares = [weight / sum(weights) for weight in weights]
        if number % 3 == 0:
            answers[name] = {"type": "noul", "noul": round(shares[0], decimals)}
            expected[name] = chance.random() < shares[0]
            continue
        confidence = round((4 * max(shares) - 1) / 3, decimals)
        if number % 3 == 1:
            answer = {"type": "choice", "choice": LABELS[shares.index(max(shares))]}
            keys, expected[name] = LABELS, chance.choices(LABELS, shares)[0]
        else:
            shares.reverse()
            score = round(sum(level * share for level, share in enumerate(shares)), decimals)
            answer = {"type": "score", "score": min(3.0, score), "legend": dict(enumerate(LEVELS))}
            keys, expected[name] = range(4), chance.choices(range(4), shares)[0]
        rounded = {key: round(share, decimals) for key, share in zip(keys, shares, strict=True)}
        answers[name] = {**answer, "confidence": confidence, "probabilities": rounded}
    return {"model": "jev-1.14.0", "usage": {"input_tokens": 120, "output_tokens": 9}, "answers": answers}, expected


def reply(count: int) -> dict[str, Any]:
    return answered(count, random.Random(0))[0]


def write_records(path: str, rows: int, count: int, decimals: int) -> None:
    """Labelled records as batch writes them. Each state is the seed of its own answers."""

    class Seeded:
        def system_one(self, state: str, *_: object) -> SystemOneResponse:
            sent = answered(count, random.Random(state), decimals)[0]
            return msgspec.json.decode(json.dumps(sent), type=SystemOneResponse)

    for old in Path().glob(f"{path}*"):
        old.unlink()
    states = map(str, range(rows))
    labelled = ({"state": state, "expected": answered(count, random.Random(state), decimals)[1]} for state in states)
    run_batch(labelled, questions(count), Seeded(), output=path, policy=policy_from_json(policy(count)))


def write_rows(path: str, rows: int) -> str:
    with open(path, "w") as file:
        for number in range(rows):
            state = f"Ticket {number}: I was charged twice for my order, and would like one payment back, please."
            file.write(json.dumps({"id": f"ticket-{number}", "state": state, "expected": {"q0": True}}) + "\n")
    return path
