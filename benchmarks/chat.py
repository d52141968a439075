"""A chat model through llama.cpp: speed and certified rows beside instructor, and the sway of the labels' order.

python -m benchmarks.chat --data DIR --peers PYTHON [--quick] [--size 360M]
"""

import json
import random
import tempfile
import time
from pathlib import Path
from typing import Any

import numpy as np
from openai import OpenAI
from scipy.stats import mannwhitneyu

from benchmarks.harness import HERE, measure, parser, save
from benchmarks.local_tasks import WRITTEN_QUESTIONS, Row, Task, read_rows
from judgevet import Choice, HTTPSystemOneAdapter
from judgevet.batch import replay, run_batch
from judgevet.policy_json import policy_from_json
from judgevet.remote.chat.polls import LETTERS
from judgevet.remote.chat.prompts import fenced, prompt_for
from judgevet.remote.chat.shares import CannotTell, shares_of
from judgevet.remote.services import SERVICES
from judgevet.tuning import tune
from tools.chat_model import llama_server

POSITIVE = {"positive": {"type": "noul", "instructions": "Is this review positive?"}}
BOUNDS = (0.1, 0.2, 0.3, 0.4)


def side_by_side(url: str, python: str, questions: Any, rows: list[Row]) -> dict[str, list[Any]]:
    """Prints the rates, and gives each side's records."""
    with tempfile.TemporaryDirectory() as scratch, HTTPSystemOneAdapter(None, url, "small", provider="chat") as chat:
        start = time.perf_counter()
        run_batch(rows, questions, chat, output=f"{scratch}/ours.jsonl")
        seconds = time.perf_counter() - start
        job = {
            "url": url,
            "questions": {name: question["instructions"] for name, question in questions.items()},
            "states": [row["state"] for row in rows],
            "concurrency": chat.concurrency,
        }
        peer = json.loads(measure(python, HERE / "chat_peer.py", save(f"{scratch}/job.json", job)).output)
        ours = [{key: each[key] for key in ("answers", "expected")} for each in read_rows(Path(scratch, "ours.jsonl"))]
    rates = f"{len(rows) / seconds:.2f} | {len(rows) / peer['seconds']:.2f} | {peer['seconds'] / seconds:.1f}x"
    print(f"| {len(questions)} | {len(rows)} | {rates} |", flush=True)
    unable = {"type": "noul", "noul": 0.5, "cannot_tell": "no_answer"}
    theirs = [
        {
            "answers": {name: {"type": "noul", "noul": nouls[name]} if nouls else unable for name in questions},
            "expected": row["expected"],
        }
        for row, nouls in zip(rows, peer["nouls"], strict=True)
    ]
    return {
        side: [{"model": side, **each} for each in records]
        for side, records in (("judgevet", ours), ("instructor", theirs))
    }


def certified(side: str, records: list[Any]) -> None:
    nouls = np.array([each["answers"]["positive"]["noul"] for each in records])
    truth = np.array([each["expected"]["positive"] for each in records])
    auc = mannwhitneyu(nouls[truth], nouls[~truth]).statistic / truth.sum() / (~truth).sum()
    loosest = policy_from_json({"rules": [{"question": "positive", "pass": {"noul": {"min": 0.01}}}]})
    shares = []
    for bound in BOUNDS:
        policy = tune(records, loosest, questions=POSITIVE, max_error=bound, holdout=0).policy
        shares.append(replay(records, policy, questions=POSITIVE).outcomes["pass"] / len(records) if policy else 0)
    print(f"| {side} | {auc:.2f} | {len(set(nouls))} | {' | '.join(f'{share:.0%}' for share in shares)} |", flush=True)


def in_one_order(url: str, question: Choice, state: str) -> Any:
    """What one request would answer, with the labels as they are written."""
    wire, poll = SERVICES["chat"].dialect.format, dict(zip(LETTERS, question.criteria, strict=False))
    body = wire.body("small", prompt_for(fenced(state), [], question, poll, "logprobs"))
    reply = OpenAI(base_url=url, api_key="none").post(wire.path, body=body, cast_to=object)
    try:
        shares = shares_of(wire.said(reply), poll, "logprobs")
    except CannotTell:
        return None
    return max(shares, key=shares.get)


def order(url: str, count: int) -> None:
    written = [each for each in read_rows(WRITTEN_QUESTIONS / "fresh.jsonl") if each["question"]["type"] == "choice"]
    cases = random.Random(0).sample([(each["question"], row) for each in written for row in each["rows"]], count)
    print("\n| Labels reversed | Rows | Answer changes | Right |\n|---|---|---|---|")
    with HTTPSystemOneAdapter(None, url, "small", provider="chat") as chat:
        for title, ask in (
            ("One request, in the order written", lambda question, state: in_one_order(url, question, state)),
            ("judgevet", lambda question, state: chat.system_one(state, {"q": question}).answers["q"].choice),
        ):
            said = [
                [
                    ask(Choice(instructions=question["instructions"], criteria=dict(labels)), row["state"])
                    for labels in (question["criteria"].items(), reversed(question["criteria"].items()))
                ]
                for question, row in cases
            ]
            changed = np.mean([first != second for first, second in said])
            right = np.mean(
                [each == row["expected"] for pair, (_, row) in zip(said, cases, strict=True) for each in pair]
            )
            print(f"| {title} | {count} | {changed:.0%} | {right:.0%} |", flush=True)


def main() -> None:
    command = parser(__doc__)
    command.add_argument("--size", default="360M", help="of the SmolLM2 model")
    options = command.parse_args()
    if options.data is None:
        print("Skipped: this benchmark needs --data.")
        return
    levels = [(row["state"], *row["expected"].values()) for row in Task(options.data, "sst5").test]
    reviews = [{"state": state, "expected": {"positive": level > 2}} for state, level in levels if level != 2]
    banking = Task(options.data, "nlupp-banking", 4 if options.quick else 16)
    with llama_server(options.size) as url:
        print("| Questions | Rows | judgevet, rows/s | instructor, rows/s | Ratio |\n|---|---|---|---|---|")
        sample = random.Random(0).sample(reviews, 12 if options.quick else 600)
        records = side_by_side(url, options.peers, POSITIVE, sample)
        side_by_side(url, options.peers, banking.questions, banking.test)
        print(f"\n| Rows passed | AUC | Distinct values | {' | '.join(f'At {bound:.0%}' for bound in BOUNDS)} |")
        print("|---" * (len(BOUNDS) + 3) + "|")
        for side, each in records.items():
            certified(side, each)
        order(url, 2 if options.quick else 30)


if __name__ == "__main__":
    main()
