"""A short request's latency beside the largest legal ones, and how soon their work stops. It needs no data or peers."""

import gzip
import json
import os
import select
import statistics
import threading
import time
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, contextmanager
from http.client import HTTPConnection
from pathlib import Path
from typing import Any

from benchmarks.harness import HERE, JUDGEVET, free_port, heading, listening, resident_megabytes, row, scratch_folder
from judgevet import limits
from judgevet.batch import read_rows
from judgevet.local import train

EXAMPLES = (HERE.parent / "examples").resolve()
TICKET = (EXAMPLES / "ticket.txt").read_text()
QUESTIONS = json.loads((EXAMPLES / "questions.json").read_bytes())
LONGEST_STATE = "The parcel came late and the box was wet. " * 3270  # 32,700 tokens


def body(state: object, questions: dict[str, Any]) -> bytes:
    return json.dumps({"state": state, "questions": questions}, separators=(",", ":")).encode()


def largest(variant: int) -> bytes:
    """35 claims, which is within 5% of the limit on work."""
    sizes = {f"first {variant}": 16, "second": 16, "third": 3}
    labels = {name: dict.fromkeys(f"topic {number}" for number in range(size)) for name, size in sizes.items()}
    return body(LONGEST_STATE, {name: {"type": "choice", "criteria": each} for name, each in labels.items()})


def renamed(variant: int) -> bytes:
    return body(LONGEST_STATE, {f"{name} {variant}": question for name, question in QUESTIONS.items()})


def send(port: int, content: bytes) -> HTTPConnection:
    connection = HTTPConnection("127.0.0.1", port, timeout=600)
    encoding = "gzip" if content.startswith(b"\x1f\x8b") else "identity"
    connection.request(
        "POST", "/v1/systemone", content, {"Content-Type": "application/json", "Content-Encoding": encoding}
    )
    return connection


def short_latency(port: int) -> float:
    start = time.perf_counter()
    with closing(send(port, body(TICKET, QUESTIONS))) as connection:
        assert connection.getresponse().status == 200
    return time.perf_counter() - start


@contextmanager
def kept_busy(port: int, bodies: list[bytes]) -> Iterator[set[int]]:
    """A client for each body sends it again as soon as it is answered, and hangs up at the end. Yields the statuses."""
    statuses: set[int] = set()
    finished = threading.Event()

    def client(content: bytes) -> None:
        while not finished.is_set():
            with closing(send(port, content)) as connection:
                while not finished.is_set():
                    if select.select([connection.sock], [], [], 0.05)[0]:
                        statuses.add(connection.getresponse().status)
                        break

    with ThreadPoolExecutor(max(1, len(bodies))) as threads:
        clients = [threads.submit(client, content) for content in bodies]
        try:
            yield statuses
        finally:
            finished.set()
    for each in clients:
        each.result()


def cpu_seconds(pid: int) -> float:
    user, system = Path(f"/proc/{pid}/stat").read_text().rpartition(")")[2].split()[11:13]
    return (int(user) + int(system)) / os.sysconf("SC_CLK_TCK")


def seconds_until_idle(pid: int) -> float:
    start = time.perf_counter()
    while True:
        now, used = time.perf_counter(), cpu_seconds(pid)
        time.sleep(0.2)
        if cpu_seconds(pid) - used < 0.02:
            return now - start


def measure(title: str, options: list[str], loads: dict[str, list[bytes]], seconds: float) -> None:
    heading(title, "Median", "Slowest", "Their statuses", "Idle after they leave", "Peak memory")
    port = free_port()
    with listening(port, JUDGEVET, "serve", "--provider", "local", *options, "--port", port) as server:
        short_latency(port)
        for name, bodies in {"Nothing": [], **loads}.items():
            with kept_busy(port, bodies) as statuses:
                latencies, end = [], time.perf_counter() + seconds
                while time.perf_counter() < end:
                    latencies.append(short_latency(port))
                    time.sleep(0.05)
            idle, memory = seconds_until_idle(server.pid), resident_megabytes(server.pid, "VmHWM")
            times = (f"{1000 * latency:,.0f} ms" for latency in (statistics.median(latencies), max(latencies)))
            row(name, *times, ", ".join(map(str, sorted(statuses))) or "-", f"{idle:.1f} s", f"{memory:.0f} MB")


def measure_latency(seconds: float) -> None:
    many_values = body([[0.5]] * (limits.BODY_VALUES // 2 - 100), QUESTIONS)
    many_questions = body(TICKET, {str(n): {"type": "noul", "instructions": f"Is it {n}?"} for n in range(1000)})
    zero_shot = {
        "The largest legal request": [largest(0)],
        "8 of those, each with other questions": [largest(variant) for variant in range(8)],
        "8 of the longest state, with the same questions": [body(LONGEST_STATE, QUESTIONS)] * 8,
        "1,000 questions": [many_questions],
        "2 bodies of 300,000 values": [many_values] * 2,
        "2 gzip bodies that unpack to 32 MiB": [gzip.compress(body("x" * (limits.BODY_BYTES - 9000), QUESTIONS))] * 2,
    }
    trained = {
        "The longest state": [body(LONGEST_STATE, QUESTIONS)],
        "8 of those, each under other ids": [renamed(variant) for variant in range(8)],
    }
    with scratch_folder():
        measure("Zero-shot, beside", [], zero_shot, seconds)
        train(read_rows(EXAMPLES / "tickets.csv"), QUESTIONS, "model", holdout=0, fast=True)
        measure("Trained, beside", ["--model", "model"], trained, seconds)
