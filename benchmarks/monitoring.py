"""How soon `monitor` notices trouble, how seldom it cries wolf, and how long it takes.

The alarms are simulated on real answers. The draws go straight to the tests that `monitor` runs, with no files between.
"""

import json
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

import numpy as np

from benchmarks import workloads
from benchmarks.batch import shown
from benchmarks.gate import prepare
from benchmarks.harness import JUDGEVET, heading, measure, parser, row, scratch_folder
from benchmarks.local_tasks import Task
from benchmarks.populations import TASKS
from judgevet.batch import RowResult, replay_rows, run_batch
from judgevet.local import LocalProvider, train
from judgevet.policy import Policy
from judgevet.records.summary import Share
from judgevet.tuning import tune
from judgevet.tuning.checking import p_value_above
from judgevet.tuning.shifts import shifts_in
from judgevet.tuning.traffic import Traffic

# Each task, with the one whose texts stand for off-topic traffic.
OFF_TOPIC = {"banking77": "trec", "nlupp-banking": "sst5", "trec": "banking77", "sms-spam": "sst5"}
TUNING_ROWS, DAYS, ROWS_A_DAY = 1000, 365, 100
LOOK_EVERY, GIVE_UP = 25, 5000


def results_of(data: Path, name: str, most_rows: int | None) -> Iterator[list[RowResult]]:
    """Under a tuned policy: those of the task's own test rows, and then of the off-topic ones."""
    task = Task(data, name, most_rows)
    train(task.train, task.questions, name, holdout=0, fast=True)
    strangers = [{"state": each["state"]} for each in Task(data, OFF_TOPIC[name], most_rows).test[:1000]]
    for output, rows in (("own.jsonl", task.test), ("others.jsonl", strangers)):
        run_batch(rows, task.questions, LocalProvider(name), output=name + output)
    loosest = Policy(TASKS[name])
    policy = tune(f"{name}own.jsonl", loosest, max_error=0.05).policy or loosest
    for output in ("own.jsonl", "others.jsonl"):
        yield list(replay_rows(name + output, policy))


def first_alarm(own: list[RowResult], later: Callable[[], Any], looks: int, before: int, seed: int) -> float:
    """The number of the look that raises it. Each follows the rows that `later` gives, after `before` usual ones."""
    chance = np.random.default_rng(seed)
    reference, traffic = (Traffic(own[at] for at in chance.integers(len(own), size=n)) for n in (TUNING_ROWS, before))
    counts = reference.reference()
    for look in range(1, looks + 1):
        for result in later():
            traffic.add(result.outcome, result)
        if shifts_in(traffic, counts):
            return look
    return np.inf


def shift_alarms(own: list[RowResult], strangers: list[RowResult], runs: int) -> list[str]:
    chance = np.random.default_rng(0)

    def rows(count: int, off_topic: float) -> list[RowResult]:
        pools = [strangers if is_off else own for is_off in chance.random(count) < off_topic]
        return [pool[int(lot * len(pool))] for pool, lot in zip(pools, chance.random(count), strict=True)]

    years = [first_alarm(own, lambda: rows(ROWS_A_DAY, 0), DAYS, 0, seed) for seed in range(runs)]
    looks = [first_alarm(own, lambda: rows(LOOK_EVERY, 0.1), GIVE_UP // LOOK_EVERY, 5000, seed) for seed in range(runs)]
    median = np.quantile(looks, 0.5, method="higher") * LOOK_EVERY
    return [f"{np.isfinite(years).sum()} of {runs}", f"{median:,.0f}" if median <= GIVE_UP else f"over {GIVE_UP:,}"]


def labels_to_alarm(error: float, bound: float, seed: int, most: int = 3000) -> float:
    wrong = (np.random.default_rng(seed).random(most) < error).cumsum()
    looks = range(10, most + 1, 10)
    return next((at for at in looks if p_value_above([Share(wrong[at - 1], at)], bound) <= 0.05), np.inf)


def speed(rows: int) -> None:
    heading(f"{rows:,} records", "monitor, with its report", "replay", "Time ratio")
    for questions, decimals, title in ((1, 16, "1 rule, full precision"), (3, 2, "3 rules, two decimals")):
        prepare(questions, 90)
        workloads.write_records("some.jsonl", 20_000, questions, decimals)
        measure(JUDGEVET, "tune", "some.jsonl", "--policy=policy.json", "--max-error=0.2", f"--output={questions}.json")
        lines = [
            json.dumps({**json.loads(line), "expected": None}) for line in Path("some.jsonl").read_bytes().splitlines()
        ]
        Path("live.jsonl").write_text("".join(f"{lines[at % len(lines)]}\n" for at in range(rows)))
        files = ("live.jsonl", f"--policy={questions}.json", "--questions-file=questions.json", "--json")
        monitored, replayed = (
            measure(JUDGEVET, "monitor", *files, "--report=r.html"),
            measure(JUDGEVET, "replay", *files),
        )
        row(title, shown(monitored), shown(replayed), f"{monitored.seconds / replayed.seconds:.1f}x")


def main() -> None:
    options = parser(__doc__).parse_args()
    runs = 2 if options.quick else 60
    with scratch_folder():
        heading("Task", "Off-topic text", "Years with a false alarm", "Rows until 10% off-topic is flagged")
        for name in OFF_TOPIC if options.data else ():
            row(
                name,
                OFF_TOPIC[name],
                *shift_alarms(*results_of(options.data, name, 400 if options.quick else None), runs),
            )
        needed = np.median([labels_to_alarm(0.1, 0.05, seed) for seed in range(10 * runs)])
        print(f"\nLabelled passes until an error of 10% under a 5% bound is flagged: {needed:.0f}")
        speed(10_000 if options.quick else 1_000_000)


if __name__ == "__main__":
    main()
