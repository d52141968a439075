"""`judgevet serve` with a trained model: beside batch, beside a plain FastAPI endpoint, and under overload.

First comes a short request's latency beside the largest ones. --latency-only measures just that, with no other option.
"""

import asyncio
import json
import sys
import time
from collections import Counter
from itertools import cycle

import numpy as np
from pyreqwest.client import ClientBuilder

from benchmarks.harness import (
    HERE,
    JUDGEVET,
    free_port,
    heading,
    listening,
    parser,
    resident_megabytes,
    row,
    scratch_folder,
)
from benchmarks.serve_latency import measure_latency
from judgevet.batch import read_rows, run_batch
from judgevet.local import LocalProvider, train


async def load(port: int, bodies: list[str], clients: int, seconds: float) -> tuple[Counter[int], list[float]]:
    """Each client sends its next request when the last is answered. Returns statuses, and the successes' latencies."""
    statuses: Counter[int] = Counter()
    latencies, waiting, end = [], cycle(bodies), time.perf_counter() + seconds

    async def client() -> None:
        while (start := time.perf_counter()) < end:
            response = await http.post(f"http://127.0.0.1:{port}/v1/systemone").body_text(next(waiting)).build().send()
            statuses[response.status] += 1
            if response.status == 200:
                latencies.append(time.perf_counter() - start)
            else:
                await asyncio.sleep(0.1)

    async with ClientBuilder().no_proxy().default_headers({"Content-Type": "application/json"}).build() as http:
        await asyncio.gather(*(client() for _ in range(clients)))
    return statuses, latencies


def steady(title: str, port: int, pid: int, bodies: list[str], clients: int, seconds: float) -> None:
    asyncio.run(load(port, bodies, clients, 2))
    statuses, latencies = asyncio.run(load(port, bodies, clients, seconds))
    assert set(statuses) == {200}, statuses
    quantiles = (f"{1000 * latency:.0f} ms" for latency in np.quantile(latencies, [0.5, 0.99]))
    row(title, f"{len(latencies) / seconds:,.0f}", *quantiles, f"{resident_megabytes(pid, 'VmHWM'):.0f} MB")


def main() -> None:
    if sys.argv[1:] == ["--latency-only"]:
        measure_latency(10)
        return
    options = parser(__doc__).parse_args()
    measure_latency(1 if options.quick else 10)
    if options.data is None:
        print("Skipped: the rest needs --data.")
        return
    task, seconds = options.data / "banking77", 2 if options.quick else 15
    questions = json.loads((task / "questions.json").read_bytes())
    rows = list(read_rows(task / "test.jsonl"))
    bodies = [json.dumps({"model": "jev-latest", "state": row.state, "questions": questions}) for row in rows]
    with scratch_folder():
        train(read_rows(task / "train.jsonl"), questions, "model", holdout=0)
        heading("banking77, trained model", "Rows a second", "Median", "99th percentile", "Peak memory")
        provider = LocalProvider("model")
        run_batch(rows[:64], questions, provider, output="warm.jsonl")
        start = time.perf_counter()
        run_batch(rows, questions, provider, output="records.jsonl")
        row("`run_batch`, model loaded", f"{len(rows) / (time.perf_counter() - start):,.0f}", "-", "-", "-")
        port = free_port()
        with listening(port, options.peers, HERE / "serve_peer.py", task / "train.jsonl", port) as server:
            steady("FastAPI and sentence-transformers, 32 clients", port, server.pid, bodies, 32, seconds)
        port = free_port()
        with listening(port, JUDGEVET, "serve", "--provider", "local", "--model", "model", "--port", port) as server:
            for clients in (1, 32):
                steady(
                    f"`judgevet serve`, {clients} client{'s' * (clients > 1)}",
                    port,
                    server.pid,
                    bodies,
                    clients,
                    seconds,
                )
            heading("Overload: 512 clients, a queue of 256", "Statuses", "Memory")
            for part in range(1, 5):
                statuses, _ = asyncio.run(load(port, bodies, 512, 2 * seconds))
                row(f"To second {2 * seconds * part}", dict(statuses), f"{resident_megabytes(server.pid):.0f} MB")


if __name__ == "__main__":
    main()
