"""Fuzz one of our parsers, which may raise only our own errors.

Usage: python -m tools.fuzz policy|questions|reply|openai|failure|manifest|records|rows [-max_total_time=180]
"""

import json
import random
import sys
import tempfile
from contextlib import suppress
from pathlib import Path
from typing import Any, NamedTuple

import atheris

with atheris.instrument_imports(include=["judgevet"]):
    from judgevet import JudgevetError, parse_questions
    from judgevet.batch import Export, checked_rows, read_rows, replay
    from judgevet.documents import encode
    from judgevet.judge import Gate
    from judgevet.manifest import read_manifest
    from judgevet.policy_json import dump_policy, parse_policy
    from judgevet.remote import failures
    from judgevet.remote.error_bodies import read_error
    from judgevet.remote.openai import Decisions
    from judgevet.remote.scrubbing import scrub
    from judgevet.remote.systemone import SystemOne

FIXTURES = Path(__file__).parent.parent / "tests/fixtures"
FOLDER = Path(tempfile.mkdtemp())
META = json.loads((FIXTURES / "records-v1.jsonl.meta.json").read_text())
RECORD = json.loads((FIXTURES / "records-v1.jsonl").read_text().splitlines()[0])
QUESTIONS = parse_questions(json.dumps(META["questions"]))
GATE = Gate(QUESTIONS, parse_policy(json.dumps({"rules": META["policy"]["rules"]}), QUESTIONS))
SHARES = [{"value": "low", "probability": 1}]
DECISION = [
    {"type": "predicate", "probability": 0.5},
    {"type": "choice", "choice": "low", "confidence": 1, "probabilities": SHARES},
    {"type": "score", "score": 1, "confidence": 1, "probabilities": [{"value": 1, "probability": 1}]},
]
MANIFEST = {
    "images": [{"id": "a", "path": "a.png", "media_type": "image/png"}],
    "by_question": {"clear": ["a"]},
    "required": [],
}
ODD = [
    None,
    True,
    0,
    -1,
    0.5,
    1e308,
    10**30,
    float("nan"),
    "",
    "low",
    "\ud800",
    "\0",
    "x" * 300,
    [],
    [[]],
    ["a"],
    {},
    {"a": {}},
]


def saved(data: bytes) -> Path:
    (FOLDER / "input").write_bytes(data)
    return FOLDER / "input"


def text(data: bytes) -> str:
    return data.decode(errors="replace")


class Replying(NamedTuple):
    response: object

    def system_one(self, *arguments: object) -> object:
        return self.response


def reply(data: bytes, dialect: Any) -> bytes:
    return encode(GATE.judge(Replying(dialect.response(data, QUESTIONS, None)), "state").to_json())


def records(data: bytes) -> bytes:
    exports = [Export("/dev/null", format=form) for form in ("csv", "json", "xml")]
    return encode(replay(saved(data), GATE.policy, questions=QUESTIONS, exports=exports).to_json())


TARGETS = {
    "policy": (lambda data: dump_policy(parse_policy(text(data), QUESTIONS)), [META["policy"]]),
    "questions": (lambda data: encode(parse_questions(text(data))), [META["questions"]]),
    "reply": (lambda data: reply(data, SystemOne()), [RECORD]),
    "openai": (lambda data: reply(data, Decisions()), [{"model": "m", "answers": DECISION}]),
    "failure": (
        lambda data: str(
            failures.status_error(400, read_error(data, "state"), lambda words: scrub(words, ["key"], "state"))
        ).encode(),
        [{"detail": [{"loc": ["body"], "msg": "bad"}], "error": {"message": "no"}}],
    ),
    "manifest": (lambda data: read_manifest(saved(data)), [MANIFEST]),
    "records": (records, [RECORD]),
    "rows": (
        lambda data: encode([row.state for row in checked_rows(read_rows(saved(data)), QUESTIONS)]),
        [
            {"id": 1, "state": {"a": [1.5]}, "expected": RECORD["expected"]},
            'id;text;expected.quality\r\n1;"a";good\r\n',
        ],
    ),
}


def mutate(data: bytes, most: int, seed: int) -> bytes:
    """Changed bytes seldom stay JSON, so half of the changes swap a whole value instead."""
    chance = random.Random(seed)
    with suppress(ValueError, RecursionError, IndexError):
        parent = root = [json.loads(data)] if chance.random() < 0.5 else []
        key: Any = 0
        while isinstance(parent[key], dict | list) and parent[key] and chance.random() < 0.85:
            parent = parent[key]
            key = chance.choice(list(parent) if isinstance(parent, dict) else range(len(parent)))
        parent[key] = chance.choice(ODD)
        return json.dumps(root[0]).encode()[:most]
    return atheris.Mutate(data, most)


def main() -> None:
    parse, seeds = TARGETS[sys.argv.pop(1)]
    (FOLDER / "a.png").write_bytes(b"\x89PNG\r\n\x1a\n")
    (corpus := FOLDER / "corpus").mkdir()
    for number, seed in enumerate(seeds):
        (corpus / str(number)).write_text(seed if isinstance(seed, str) else json.dumps(seed))

    def attempt(data: bytes) -> None:
        with suppress(JudgevetError):
            parse(data)

    atheris.Setup([*sys.argv, f"-artifact_prefix={FOLDER}/", str(corpus)], attempt, custom_mutator=mutate)
    atheris.Fuzz()


if __name__ == "__main__":
    main()
