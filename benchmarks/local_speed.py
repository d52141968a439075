"""Speed beside the peers, and how far the 8-bit model's probabilities are from the original's."""

import json
import os
import time
from collections.abc import Callable
from functools import partial
from itertools import cycle
from pathlib import Path
from typing import Any

import numpy as np
from scipy.special import expit

from benchmarks.harness import JUDGEVET, Run, measure, save
from benchmarks.local_tasks import Row, Task, replies
from judgevet import Noul
from judgevet.local import LocalProvider
from judgevet.local.engine.models import ENTAILMENT
from judgevet.local.engine.runtime import encoder
from judgevet.local.zero_shot.reading import Reading
from judgevet.questions import as_questions

EXAMPLES = Path(__file__).parent.parent / "examples"
PEER = Path(__file__).with_name("local_peer.py")
REPEATS = 3


def ask_peer(python: str, scratch: Path, job: str, **arguments: Any) -> Any:
    return json.loads(measure(python, PEER, job, save(str(scratch / "job.json"), arguments)).output.splitlines()[-1])


def whole_process(*command: object) -> Run:
    return min(measure(*command) for _ in range(REPEATS))


def rate(provider: LocalProvider, rows: list[Row], questions: Any) -> float:
    seconds = []
    for _ in range(REPEATS):
        start = time.perf_counter()
        replies(provider, rows, questions)
        seconds.append(time.perf_counter() - start)
    return len(rows) / min(seconds)


def compare(title: str, ours: float, peer: dict[str, float]) -> None:
    theirs = f"{peer['rate']:,.2f} rows/s (batch size {peer['batch_size']})"
    print(f"| {title} | {ours:,.2f} rows/s | {theirs} | {ours / peer['rate']:.1f}x |", flush=True)


def long_rows(rows: list[Row], count: int, tokens: int = 400) -> list[Row]:
    states = (row["state"] for row in cycle(rows))
    made = []
    for _ in range(count):
        text = ""
        while len(encoder(ENTAILMENT).tokenize([text])[0]) < tokens - 5:
            text += f"{next(states)} "
        made.append({"state": text.strip()})
    return made


def states(rows: list[Row]) -> list[str]:
    return [row["state"] for row in rows]


def claims_of(question: Any) -> list[str]:
    """What a user of the pipeline would put to it: one statement for a Noul, and one for each label or level."""
    reading = Reading("", question)
    return [reading.main_claim] if isinstance(question, Noul) else [each.text for each in reading.options]


def distances(peer: Callable[..., Any], asked: list[tuple[list[Row], dict[str, Any]]]) -> None:
    pairs = [
        (f'Message: "{state}"', *claims_of(question))
        for rows, questions in asked
        for question in as_questions(questions).values()
        for state in states(rows)
    ]
    model = encoder(ENTAILMENT)
    ours = model.run([model.tokenize(pair) for pair in pairs], slice(1))[:, 0]
    gaps = np.abs(expit(ours) - expit(peer("log_odds", pairs=pairs)))
    print(f"\nDistance in probability from fp32, {len(pairs)} pairs: mean {gaps.mean():.4f}, largest {gaps.max():.4f}")


def report(data: Path, scratch: Path, python: str, quick: bool) -> None:
    peer = partial(ask_peer, python, scratch)
    nlupp, spam = (Task(data, name, 16 if quick else None) for name in ("nlupp-banking", "sms-spam"))
    question = {"q": Noul(instructions="Is this about a payment or transfer?")}
    [claim] = claims_of(question["q"])
    long = long_rows(nlupp.test, 2 if quick else 8)
    print(f"| Measure, on {os.cpu_count()} cores | judgevet | Peer | Ratio |\n|---|---|---|---|")
    for title, rows, sizes in (("short", nlupp.test[:128], [8, 16, 32, 64]), ("400-token", long, [1, 2, 4])):
        theirs = peer("zero_shot", texts=states(rows), claims=[claim], batch_sizes=sizes)
        compare(f"Zero-shot, {title} texts", rate(LocalProvider(), rows, question), theirs)

    complaints = Task(data, "complaints", 2 if quick else 20)
    labels = claims_of(*as_questions(complaints.questions).values())
    theirs = peer("zero_shot", texts=states(complaints.test), claims=labels, batch_sizes=[5])
    compare("Zero-shot, complaints", rate(LocalProvider(), complaints.test, complaints.questions), theirs)

    files = ["--state-file", EXAMPLES / "ticket.txt", "--questions-file", EXAMPLES / "questions.json"]
    asked = as_questions(json.loads((EXAMPLES / "questions.json").read_bytes()))
    job = {"text": files[1].read_text(), "claims": [claim for each in asked.values() for claim in claims_of(each)]}
    ours = whole_process(JUDGEVET, "--provider", "local", "--json", *files)
    theirs = whole_process(python, PEER, "gate", save(str(scratch / "job.json"), job))
    cells = " | ".join(f"{seconds:.2f} s, {peak:,.0f} MB" for seconds, peak, _ in (ours, theirs))
    print(f"| One whole gate process | {cells} | {theirs.seconds / ours.seconds:.1f}x |", flush=True)

    distances(peer, [(nlupp.test[:40], nlupp.questions), (spam.test[:40], spam.questions), (long, question)])
