"""batch, replay and tune on many rows: speed beside hand-written loops, memory, and a service that misbehaves."""

import json
import sys
from functools import partial
from pathlib import Path

from benchmarks import workloads
from benchmarks.gate import best_of, loop, prepare
from benchmarks.harness import (
    HERE,
    JUDGEVET,
    Run,
    free_port,
    heading,
    instant_service,
    listening,
    measure,
    parser,
    row,
    scratch_folder,
)

RULES = ("--questions-file", "questions.json", "--policy", "policy.json", "--json")


def batch(source: str, rows: int, url: str, *options: object) -> Run:
    for old in Path().glob("out.jsonl*"):
        old.unlink()
    run = measure(JUDGEVET, "batch", source, *RULES, "--output", "out.jsonl", "--base-url", url, *options)
    assert (json.loads(run.output)["rows"], json.loads(run.output)["error"]) == (rows, 0)
    return run


def shown(run: Run) -> str:
    return f"{run.seconds:.1f} s, {run.megabytes:.0f} MB"


def against_loops(peer: str, rows: int) -> None:
    heading("batch, whole process, records written", "judgevet", "0.23 loop", "typesafe-sdk loop", "Ratio")
    for questions in (1, 3):
        prepare(questions, 90)
        source = workloads.write_rows("in.jsonl", rows)
        with instant_service(workloads.reply(questions)) as urls:
            for scheme, url in urls.items():
                peers = (partial(loop, peer, name, rows // 10, url) for name in ("async_client", "sdk_async_client"))
                ours = partial(lambda *run: (rows / batch(*run).seconds, 0), source, rows, url)
                rates = [rate for rate, _ in best_of(2, ours, *peers)]
                title = f"{rows:,} rows, {questions} question{'s' * (questions > 1)}, {scheme}"
                row(title, *(f"{rate:,.0f}/s" for rate in rates), f"{rates[0] / max(rates[1:]):.1f}x")


def replay_against_a_loop(peer: str, rows: int) -> None:
    heading(f"replay of {rows:,} labelled records", "judgevet", "Loop over 0.23's evaluator", "Ratio")
    for questions in (1, 3):
        for decimals, kind in ((2, "two decimals"), (16, "full precision")):
            prepare(questions, 90)
            workloads.write_records("records.jsonl", rows, questions, decimals)
            timers = partial(loop, sys.executable, "replay", rows), partial(loop, peer, "replay_by_hand", rows)
            (ours, _), (theirs, _) = best_of(3, *timers)
            title = f"{questions} rule{'s' * (questions > 1)}, {kind}"
            row(title, f"{ours:,.0f}/s", f"{theirs:,.0f}/s", f"{ours / theirs:.1f}x")


def growth(rows: int) -> None:
    heading("Command", f"{rows:,} rows", f"{10 * rows:,} rows", "Time ratio")
    prepare(3, 90)
    runs: dict[str, list[Run]] = {"batch": [], "batch again, all saved": [], "replay": [], "replay to CSV": []}
    with instant_service(workloads.reply(3)) as urls:
        for count in (rows, 10 * rows):
            source = workloads.write_rows("in.jsonl", count)
            runs["batch"].append(batch(source, count, urls["HTTP"]))
            again = ("batch", source, *RULES, "--output", "out.jsonl", "--base-url", urls["HTTP"])
            runs["batch again, all saved"].append(measure(JUDGEVET, *again))
            runs["replay"].append(measure(JUDGEVET, "replay", "out.jsonl", *RULES))
            export = ("--input", source, "--output", f"{count}.csv")
            runs["replay to CSV"].append(measure(JUDGEVET, "replay", "out.jsonl", *RULES, *export))
    for command, (small, large) in runs.items():
        row(command, shown(small), shown(large), f"{large.seconds / small.seconds:.1f}x")


def misbehaving(rows: int) -> None:
    heading("Service", "Result")
    prepare(3, 90)
    source = workloads.write_rows("in.jsonl", rows)
    for seconds, faults in ((0.25, 0), (0, 0.02)):
        port, reply = free_port(), json.dumps(workloads.reply(3))
        with listening(port, sys.executable, HERE / "unreliable_service.py", port, seconds, faults, reply):
            run = batch(source, rows, f"http://127.0.0.1:{port}", "--concurrency", 64)
        if seconds:
            rate = rows / run.seconds
            row("250 ms latency, 64 in flight", f"{rate:.0f} rows/s, {rate * seconds / 64:.1%} of the most possible")
        else:
            row("2% dropped connections and 2% 429s", f"{rows:,} rows in {run.seconds:.0f} s, none missing")


def tuning(rows: int) -> None:
    heading("Five rules", "tune, with a report", "replay, with a report", "Time ratio")
    prepare(5, 90)
    for count in (rows // 10, rows):
        workloads.write_records("records.jsonl", count, 5, 16)
        common = ("records.jsonl", *RULES, "--report", "report.html")
        tuned = measure(JUDGEVET, "tune", *common, "--max-error", 0.05, "--max-miss", 0.05, "--output", "tuned.json")
        replayed = measure(JUDGEVET, "replay", *common)
        row(f"{count:,} records", shown(tuned), shown(replayed), f"{tuned.seconds / replayed.seconds:.1f}x")


def main() -> None:
    options = parser(__doc__).parse_args()
    rows = 2_000 if options.quick else 100_000
    with scratch_folder():
        against_loops(options.peers, rows)
        replay_against_a_loop(options.peers, rows)
        growth(rows)
        misbehaving(rows // 10)
        tuning(rows)


if __name__ == "__main__":
    main()
