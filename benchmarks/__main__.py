"""Every benchmark. docs/benchmarks/README.md says what the options need."""

import os
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor

from benchmarks.harness import parser

# These measure no time, so they can share the machine.
UNTIMED = ("tuning", "stopping", "cascades", "zero_shot")
TIMED = ("gate", "batch", "monitoring", "local", "images", "labelling", "serve", "chat")
ML_AREAS = ("local", "zero_shot", "images", "labelling", "serve", "chat")


def main() -> None:
    command = parser(__doc__)
    command.add_argument(
        "--ml-peers", help="a Python with torch, transformers, sentence-transformers, fastapi, instructor"
    )
    command.add_argument("--setfit", help="a Python with SetFit and cleanlab")
    options = command.parse_args()

    def run(area: str) -> None:
        python = options.ml_peers if area in ML_AREAS else options.peers
        given = [f"--{name}={value}" for name, value in (("data", options.data), ("peers", python)) if value]
        given += [f"--setfit={options.setfit}"] if area == "local" and options.setfit else []
        start = time.monotonic()
        done = subprocess.run(
            [sys.executable, "-m", f"benchmarks.{area}", *given, *["--quick"] * options.quick],
            stdout=subprocess.PIPE,
            text=True,
        )
        print(f"\n# {area}, in {(time.monotonic() - start) / 60:.0f} minutes\n{done.stdout}", flush=True)
        if done.returncode:
            failed.append(area)

    failed: list[str] = []
    with ThreadPoolExecutor(os.cpu_count()) as pool:
        list(pool.map(run, UNTIMED))
    for area in TIMED:
        run(area)
    if failed:
        sys.exit(f"These did not finish: {', '.join(failed)}")


main()
