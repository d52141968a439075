"""Fuzz one of our parsers, which may raise only our own errors.

Usage: python -m tools.fuzz PARSER [-max_total_time=180], where PARSER is a key of TARGETS
"""

import json
import random
import shutil
import sys
import tempfile
from contextlib import suppress
from functools import cache, partial
from pathlib import Path
from typing import Any, NamedTuple

import atheris

with atheris.instrument_imports(include=["judgevet"]):
    from judgevet import JudgevetError, parse_questions
    from judgevet.batch import Export, checked_rows, read_rows, replay
    from judgevet.documents import encode
    from judgevet.gates.folder import read_cascade
    from judgevet.items import Item
    from judgevet.judge import Gate
    from judgevet.labelling import Labelling
    from judgevet.local import LocalProvider
    from judgevet.local.images.captions import captions_of
    from judgevet.local.trained.letters import without_courtesies
    from judgevet.local.zero_shot.reading import Reading
    from judgevet.manifest import read_manifest
    from judgevet.policy_json import dump_policy, parse_policy
    from judgevet.providers.contract import Call
    from judgevet.providers.steps import drive
    from judgevet.remote import failures
    from judgevet.remote.chat.services import CHAT_SERVICES
    from judgevet.remote.error_bodies import read_error
    from judgevet.remote.openai import Decisions
    from judgevet.remote.scrubbing import scrub
    from judgevet.remote.systemone import SystemOne
    from judgevet.tuning import monitor

FIXTURES = Path(__file__).parent.parent / "tests/fixtures"
FOLDER = Path(tempfile.mkdtemp())
META = json.loads((FIXTURES / "records-v1.jsonl.meta.json").read_text())
RECORD = json.loads((FIXTURES / "records-v1.jsonl").read_text().splitlines()[0])
QUESTIONS = parse_questions(json.dumps(META["questions"]))
GATE = Gate(QUESTIONS, parse_policy(json.dumps({"rules": META["policy"]["rules"]}), QUESTIONS))
CERTIFIED = parse_policy((FIXTURES / "policy-v1.json").read_text(), QUESTIONS)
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


def chat_reply(provider: str, model: str, data: bytes) -> bytes:
    def send(call: Call, request: object, read: Any) -> Any:
        return read((yield request), None)

    steps = CHAT_SERVICES[provider].dialect.asker(send)(Call(Item("state"), {"q": QUESTIONS["clear"]}, model))
    return encode(drive(steps, lambda request: data))


def in_folder(fixture: str, name: str, read: Any) -> tuple[Any, list[str]]:
    """One file of a stored folder, with the others as they are."""
    folder = shutil.copytree(FIXTURES / fixture, FOLDER / name)

    def parse(data: bytes) -> object:
        (folder / name).write_bytes(data)
        return read(folder)

    return parse, [(folder / name).read_text()]


def wording(data: bytes) -> bytes:
    """A question and a state, as the local models take them apart."""
    question, _, state = text(data).partition("\n")
    without_courtesies(state)
    for kind in ({"type": "noul"}, {"type": "choice", "criteria": {"a": state[:80] or None, "other": None}}):
        [asked] = parse_questions(json.dumps({"q": {**kind, "instructions": question}})).values()
        captions_of(reading := Reading("q", asked)).to_json()
        reading.to_json(state), reading.to_json({"context": "A text.", "answer": state})
    return b""


@cache
def labelling() -> Labelling:
    questions = {"q": {"type": "choice", "instructions": "Which?", "criteria": {"a": None, "b": None}}}
    return Labelling(["one", "two"], questions, FOLDER / "gate", max_error=0.1)


LOGPROBS = [{"top_logprobs": [{"token": "Yes", "logprob": -0.1}, {"token": "no", "logprob": -3}]}]
STATED = '{"yes": 0.9, "no": 0.1}'
COMPLETION = {"model": "m", "choices": [{"message": {"content": STATED}, "logprobs": {"content": LOGPROBS}}]}
MESSAGE = {"content": [{"type": "text", "text": STATED}], "stop_reason": "end_turn"}
TARGETS = {
    "chat": (partial(chat_reply, "chat", "m"), [{**COMPLETION, "usage": {"prompt_tokens": 1}}]),
    "stated": (partial(chat_reply, "chat", "m+stated"), [COMPLETION]),
    "ollama": (partial(chat_reply, "ollama-chat", "m"), [{"model": "m", "message": {}, "logprobs": LOGPROBS}]),
    "anthropic": (
        partial(chat_reply, "anthropic", "m"),
        [{"model": "m", **MESSAGE, "usage": {"input_tokens": 1, "output_tokens": 1}}],
    ),
    "gate": in_folder("gate-v1", "gate.toml", read_cascade),
    "certificate": in_folder("gate-v1", "certificate.json", read_cascade),
    "model": in_folder("trained-model-v3", "model.json", LocalProvider),
    "audit": (
        lambda data: monitor(saved(data), policy=CERTIFIED, questions=QUESTIONS).sentences(),
        (FIXTURES / "audit-v1.jsonl").read_text().splitlines(),
    ),
    "sheet": (lambda data: labelling().import_labels(saved(data)), ["id,expected.q,judgevet_row\n1,a,\n2,?,\n"]),
    "wording": (
        wording,
        [
            "Is the answer supported by the context?\nYes! **Pro**\nIt has:\n- a [1]\nSource: a page\nThanks, Ann",
            'Is it free of A, B or C (e.g. D)? "P" means E. Answer no if F.\nHi team,\n### Steps\n_No response_',
            "Does the photo show a red dog rather than a cat? Choose a if it is big.\nContext: a. Answer: b.",
        ],
    ),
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
