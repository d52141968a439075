"""Kill `train` and `label` at random moments. What was in service must still answer, and no label may be lost.

Usage: python -m tools.kills [ROUNDS]
"""

import csv
import json
import random
import shutil
import subprocess
import sys
import time
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path

from benchmarks.harness import HERE, JUDGEVET, scratch_folder
from judgevet import open_gate
from judgevet.batch import read_rows
from judgevet.local import LocalProvider

TICKETS, QUESTIONS = HERE.parent / "examples/tickets.csv", HERE.parent / "examples/questions.json"
TEAM = {"team": json.loads(QUESTIONS.read_bytes())["team"]}
FIRST, BOTH = 200, 265  # the labelled rows before the killed command, and after it
CHANCE = random.Random(0)


def run(*arguments: object, seconds: float | None = None) -> float:
    """Returns how long it took. After so many `seconds` it is killed."""
    start = time.perf_counter()
    with suppress(subprocess.TimeoutExpired):
        subprocess.run([JUDGEVET, *map(str, arguments)], stdout=subprocess.DEVNULL, timeout=seconds, check=True)
    return time.perf_counter() - start


def kill_often(rounds: int, command: tuple[object, ...], is_sound: Callable[[bool], bool]) -> None:
    """Each round starts from the folder as it is now. `is_sound` is told whether the command has run to its end."""
    start = shutil.copytree("work", f"before-{time.monotonic_ns()}")
    whole = run(*command)
    for _ in range(rounds):
        shutil.rmtree("work")
        shutil.copytree(start, "work")
        # The files are written last, so half of the kills come near the end.
        run(*command, seconds=whole * CHANCE.uniform(CHANCE.choice([0.1, 0.75]), 1))
        assert is_sound(False)
        run(*command)
        assert is_sound(True)
    print(f"ok: {command[0]}, killed {rounds} times", flush=True)


def model_answers(is_finished: bool) -> bool:
    return LocalProvider("work/model").system_one("My parcel is lost.", TEAM).choices["team"].choice == "delivery"


def labels_are_whole(is_finished: bool) -> bool:
    labelled = len(list(read_rows("work/gate.labels/labels.sqlite")))
    with open_gate("work/gate") as gate:
        version = gate.cascade.version
        gate.judge("My parcel is lost.")
    return (labelled, version >= 2) == (BOTH, True) if is_finished else labelled in (FIRST, BOTH)


def main() -> None:
    rounds = int(sys.argv[1]) if sys.argv[1:] else 30
    with scratch_folder(), TICKETS.open() as file:
        rows = [{"state": row["text"], "expected": {"team": row["expected.team"]}} for row in csv.DictReader(file)]
        Path("q.json").write_text(json.dumps(TEAM))
        for name, some in (("first.json", rows[:FIRST]), ("both.json", rows[:BOTH])):
            Path(name).write_text(json.dumps(some))
        training = ("--questions-file=q.json", "--output=work/model", "--fast")
        run("train", "first.json", *training)
        kill_often(rounds, ("train", "both.json", *training), model_answers)
        labelling = ("--questions-file=q.json", "--output=work/gate", "--json")
        run("label", "first.json", *labelling, "--max-error=0.4")
        # Another bound makes it write a new version of the gate.
        kill_often(rounds, ("label", "both.json", *labelling, "--max-error=0.45"), labels_are_whole)


if __name__ == "__main__":
    main()
