"""The labelling page's delays, in a real browser, while the model retrains."""

import json
import os
import shutil
import subprocess
import time
from itertools import cycle, islice
from pathlib import Path

import numpy as np
from playwright.sync_api import sync_playwright

from benchmarks.harness import JUDGEVET, resident_megabytes, save
from benchmarks.local_tasks import Task

PRESSES, PAUSE_MS = 400, 80
# From the key's press to the frame that shows the next row.
TIMER = """
window.delays = [];
addEventListener("keydown", event => { if (event.key == "Enter") window.pressed = performance.now(); }, true);
new MutationObserver(() => requestAnimationFrame(() => delays.push(performance.now() - pressed)))
  .observe(document.querySelector("#content"), {childList: true});
"""


def report(task: Task, scratch: Path, count: int) -> None:
    [name] = task.questions
    rows = list(islice(cycle(task.train), count))
    lines = (json.dumps({"id": at, "state": f"{row['state']} (ticket {at})"}) for at, row in enumerate(rows))
    (scratch / "rows.jsonl").write_text("\n".join(lines))
    questions = save(str(scratch / "questions.json"), task.questions)
    command = [JUDGEVET, "label", scratch / "rows.jsonl", "--questions-file", questions, "--max-error=0.05"]
    with sync_playwright() as playwright:
        options = ["--no-sandbox"] if os.getuid() == 0 else []
        page = playwright.chromium.launch(executable_path=shutil.which("chromium"), args=options).new_page()
        start = time.perf_counter()
        with subprocess.Popen(
            [*command, "--output", scratch / "gate", "--no-browser"], stderr=subprocess.PIPE, text=True
        ) as server:
            page.goto(server.stderr.readline().split()[-1])
            page.wait_for_selector("#content *")
            first = time.perf_counter() - start
            page.wait_for_function("() => !document.querySelector('#activity').textContent", timeout=120_000)
            page.evaluate(f"() => {{{TIMER}}}")
            for _ in range(PRESSES):
                page.fill("#filter-0", rows[int(page.inner_text("#row-id").split()[-1])]["expected"][name])
                page.keyboard.press("Enter")
                page.wait_for_timeout(PAUSE_MS)
            delays = page.evaluate("delays")
            [planner] = Path(f"/proc/{server.pid}/task/{server.pid}/children").read_text().split()
            peak = sum(resident_megabytes(pid, "VmHWM") for pid in (server.pid, int(planner)))
            server.terminate()
    print(f"\nWith {count:,} rows, the first shows after {first:.1f} s. Peak memory: {peak:,.0f} MB.")
    usual, slow = np.quantile(delays, [0.5, 0.99])
    print(f"From a key to the next row, {len(delays)} times: median {usual:.0f} ms, 99th percentile {slow:.0f} ms.")
