"""One judgment through the library, the command line, HTTP and MCP, beside judgevet 0.23 and typesafe-sdk."""

import os
import sys
from collections.abc import Callable
from functools import partial
from pathlib import Path

from benchmarks import workloads
from benchmarks.harness import (
    HERE,
    JUDGEVET,
    free_port,
    heading,
    instant_service,
    listening,
    measure,
    parser,
    resident_megabytes,
    row,
    save,
    scratch_folder,
)

SIZES = {"small": (1, 100), "usual": (3, 2_000), "ten times": (30, 20_000)}  # questions, and bytes of state
FILES = ("--state-file", "state.txt", "--questions-file", "questions.json", "--policy", "policy.json", "--json")
SDK_SCRIPT = """
import json, typesafe_sdk
typesafe_sdk.TypeSafeClient().system_one(state=open("state.txt").read(), questions=json.load(open("questions.json")))
"""

Figure = tuple[float, float]  # a rate, and peak megabytes
Timer = Callable[[], Figure]


def prepare(questions: int, state_bytes: int) -> None:
    Path("state.txt").write_text(("I was charged twice for my order. " * state_bytes)[:state_bytes])
    save("questions.json", workloads.questions(questions))
    save("policy.json", workloads.policy(questions))


def loop(python: str, name: str, calls: int, *arguments: object) -> Figure:
    run = measure(python, HERE / "loops.py", name, calls, *arguments, statuses=(0,))
    return float(run.output.split()[-1]), run.megabytes


def process(*command: object) -> Figure:
    run = measure(*command)
    return 1 / run.seconds, run.megabytes


def best_of(repeats: int, *timers: Timer) -> list[Figure]:
    """In turns, so that a busy moment on the machine hits all alike."""
    return [max(figures) for figures in zip(*([timer() for timer in timers] for _ in range(repeats)), strict=True)]


def compare(work: str, repeats: int, *timers: Timer, as_time: bool = False) -> None:
    figures = best_of(repeats, *timers)
    shown = [
        (f"{1000 / rate:,.0f} ms" if as_time else f"{rate:,.0f}/s") + f", {megabytes:.0f} MB"
        for rate, megabytes in figures
    ]
    ratio = f"{figures[0][0] / max(figures[1:])[0]:.1f}x" if figures[1:] else "-"
    row(work, *shown, *["-"] * (3 - len(shown)), ratio)


def through_http(calls: int) -> Figure:
    port = free_port()
    with listening(port, JUDGEVET, "serve", "--port", port) as server:
        rate, _ = loop(sys.executable, "http_gate", calls, f"http://127.0.0.1:{port}")
        return rate, resident_megabytes(server.pid, "VmHWM")


def main() -> None:
    options = parser(__doc__).parse_args()
    ours, peer, repeats = sys.executable, options.peers, 1 if options.quick else 3
    heading("Work", "judgevet", "judgevet 0.23", "typesafe-sdk", "Against the best peer")
    with scratch_folder():
        imports = (partial(process, python, "-c", "import judgevet.policy") for python in (ours, peer))
        compare("`import judgevet.policy`", 5 * repeats, *imports, as_time=True)
        for size, (questions, state_bytes) in SIZES.items():
            prepare(questions, state_bytes)
            workloads.write_records("records.jsonl", 1, questions, 2)
            calls = 64 if options.quick else 6400 // (1 + questions // 6)
            evaluations = (partial(loop, python, "evaluate", 20 * calls) for python in (ours, peer))
            compare(f"`evaluate_policy`, {size}", repeats, *evaluations)
            with instant_service(workloads.reply(questions)) as urls:
                for scheme, url in urls.items():
                    if scheme == "HTTP" and size != "small":
                        continue
                    os.environ["TYPESAFE_BASE_URL"] = url
                    gates = [partial(process, Path(python).with_name("judgevet"), *FILES) for python in (ours, peer)]
                    script = partial(process, peer, "-c", SDK_SCRIPT)
                    compare(f"Whole gate process, {size}, {scheme}", 3 * repeats, *gates, script, as_time=True)
                    for title, name in (("Sync client", "client"), ("Async client", "async_client")):
                        runs = ((ours, name), (peer, name), (peer, f"sdk_{name}"))
                        compare(
                            f"{title}, {size}, {scheme}", repeats, *(partial(loop, *run, calls, url) for run in runs)
                        )
                servers = (Path(python).with_name("judgevet-mcp") for python in (ours, peer))
                compare(
                    f"MCP `evaluate_policy`, {size}",
                    repeats,
                    *(partial(loop, ours, "mcp", calls // 4, s) for s in servers),
                )
                compare(f"HTTP `/v1/gate`, {size}", repeats, partial(through_http, calls))


if __name__ == "__main__":
    main()
