"""Every benchmark, one after another. docs/benchmarks/README.md says what the options need."""

import subprocess
import sys

from benchmarks.harness import parser


def main() -> None:
    command = parser(__doc__)
    command.add_argument(
        "--ml-peers", help="a Python with torch, transformers, sentence-transformers, fastapi, instructor"
    )
    command.add_argument("--setfit", help="a Python with SetFit and cleanlab")
    options = command.parse_args()
    peers = dict.fromkeys(
        ("gate", "batch", "tuning", "stopping", "cascades", "monitoring"), options.peers
    ) | dict.fromkeys(("local", "zero_shot", "images", "labelling", "serve", "chat"), options.ml_peers)
    for area, python in peers.items():
        print(f"\n# {area}", flush=True)
        given = [f"--{name}={value}" for name, value in (("data", options.data), ("peers", python)) if value]
        given += [f"--setfit={options.setfit}"] if area == "local" and options.setfit else []
        subprocess.run([sys.executable, "-m", f"benchmarks.{area}", *given, *["--quick"] * options.quick], check=True)


main()
