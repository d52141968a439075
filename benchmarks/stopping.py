"""Does a certificate hold for people as they really work? Every population here is over the bound, if only just."""

import argparse
from collections.abc import Iterator
from typing import Any

import numpy as np

from benchmarks.harness import heading, row
from benchmarks.populations import Floors, Population, floors_of, invented
from judgevet.tuning import Targets
from judgevet.tuning.evalues import e_value_above
from judgevet.tuning.search import BoundedSearch

BOUND, JUST_OVER, HOLDOUT = 0.05, 0.0505, 0.25
ROUNDS = {"Adds 100 labels, up to 1,500": range(100, 1501, 100), "Adds 50, up to 4,000": range(50, 4001, 50)}
BEST_BOUND_SIZES = (300, 1000)


def populations() -> Iterator[Population]:
    chance = np.random.default_rng(11)
    sure, other = chance.beta(4, 0.2, (2, 20_000))
    level = np.full(len(sure), 1 - JUST_OVER)
    rank = sure.argsort().argsort() / len(sure)
    yield invented("5.05% wrong at every floor", [sure], [level])
    yield invented("The same, with answers of two decimals", [sure.round(2)], [level])
    yield invented("The same, over two rules", [sure, other], [level**0.5] * 2)
    yield invented("5.05% among the surest rows, rising to 7%", [sure], [level - 0.04 * (1 - rank)])
    # No floor in between is safe for long, so this is the hardest case for a search that goes from strict to loose.
    yield invented("Flawless but for the least sure 5.05%", [(rank > JUST_OVER) * 0.09 + 0.9], [rank > JUST_OVER])


def search(population: Population, draw: tuple[Any, ...], labels: int, bound: float) -> BoundedSearch:
    drawn, right, lots = (part[:labels] for part in draw)
    return BoundedSearch(population.rows(drawn, right, lots), population.rules, Targets(bound))


def first_certificate(population: Population, draw: tuple[Any, ...], looks: range) -> Floors | None:
    return next(filter(None, (floors_of(search(population, draw, labels, BOUND)) for labels in looks)), None)


def best_certificate(population: Population, draw: tuple[Any, ...], labels: int) -> tuple[Floors | None, float]:
    """Takes the best bound that `tune` reports after a stricter one."""
    best = search(population, draw, labels, BOUND * 0.8).best_error_bound() or 0.99
    return floors_of(search(population, draw, labels, best)), best


def false_alarms(chance: np.random.Generator, runs: int) -> float:
    """`--check-certificate` after every new label, for 5,000 labels, where the error is exactly the bound."""
    labels = np.arange(1, 5001)
    mistakes = ((chance.random(len(labels)) < BOUND).cumsum() for _ in range(runs))
    return float(np.mean([e_value_above(so_far, labels, BOUND).max() >= 20 for so_far in mistakes]))


def main() -> None:
    options = argparse.ArgumentParser(description=__doc__)
    options.add_argument("--quick", action="store_true")
    runs = 20 if options.parse_known_args()[0].quick else 500
    chance = np.random.default_rng(0)
    print(f"False certificates in {runs} runs, with the default holdout")
    heading("Population", *ROUNDS, *(f"Takes the best bound of {size:,} labels" for size in BEST_BOUND_SIZES))
    for population in populations():
        draws = [(*population.draw(chance, (4000,)), chance.random(4000) / (1 - HOLDOUT)) for _ in range(runs)]
        broken = [
            population.judge([first_certificate(population, draw, looks) for draw in draws], BOUND)[1]
            for looks in ROUNDS.values()
        ]
        for size in BEST_BOUND_SIZES:
            floors, bounds = zip(*(best_certificate(population, draw, size) for draw in draws), strict=True)
            broken.append(population.judge(list(floors), bounds)[1])
        row(population.name, *(f"{share:.1%}" for share in broken))
    print(f"\nFalse alarms of a check after each of 5,000 labels: {false_alarms(chance, runs):.1%} of runs")


if __name__ == "__main__":
    main()
