"""Does the bound hold, and how many rows pass, beside MAPIE and safedecide? Each draw is judged on its population."""

import json
import math
from collections import defaultdict

import numpy as np

from benchmarks.harness import HERE, heading, measure, parser, row, scratch_folder
from benchmarks.populations import Population, floors_of, real, synthetic
from judgevet.tuning import Targets
from judgevet.tuning.search import BoundedSearch

SIZES, BOUNDS = (300, 1000, 3000), (0.02, 0.05, 0.1)
UNLABELLED = 3000
OURS, PLANNED, SAFEDECIDE, MAPIE_DEFAULT = "judgevet", "with unlabelled rows", "safedecide", "Holm, 100 even floors"


def cell(population: Population, size: int, bound: float, draws: int, peer: str) -> dict[str, tuple[float, float]]:
    chance = np.random.default_rng(size)
    drawn, right = population.draw(chance, (draws, size))
    np.savez("job.npz", trust=np.maximum(population.trust, -1), draws=drawn, right=right.all(axis=2), bound=bound)
    floors = json.loads(measure(peer, HERE / "tuning_peer.py", "job.npz").output)
    with_unlabelled = np.hstack([drawn, population.draw(chance, (draws, UNLABELLED))[0]])
    for name, samples in ((OURS, drawn), (PLANNED, with_unlabelled)):
        floors[name] = [
            floors_of(BoundedSearch(population.rows(*draw), population.rules, Targets(bound)))
            for draw in zip(samples, right, strict=True)
        ]
    return {name: population.judge(by_draw, bound) for name, by_draw in floors.items()}


def main() -> None:
    options = parser(__doc__).parse_args()
    draws = 10 if options.quick else 50
    passed: dict[int, dict[str, list[float]]] = defaultdict(lambda: defaultdict(list))
    breaches = []
    print(f"Share passed in {draws} draws: judgevet (bound broken) / MAPIE at its best for the cell / safedecide")
    heading("Population", "Labels", *(f"Bound {bound:.0%}" for bound in BOUNDS))
    with scratch_folder():
        for population in (*(real(options.data) if options.data else ()), *synthetic()):
            for size in SIZES:
                shown = []
                for bound in BOUNDS:
                    results = cell(population, size, bound, draws, options.peers)
                    for name, (share, _) in results.items():
                        passed[size][name].append(share)
                    share, broken = results[OURS]
                    breaches.append(broken)
                    best = max(results[name][0] for name in results.keys() - {OURS, PLANNED, SAFEDECIDE})
                    shown.append(f"{share:.1%} ({broken:.1%}) / {best:.1%} / {results[SAFEDECIDE][0]:.1%}")
                row(population.name, size, *shown)
    heading("Labels", OURS, f"With {UNLABELLED:,} unlabelled rows", SAFEDECIDE, "MAPIE, default", "MAPIE, best setting")
    for size, shares in passed.items():
        means = {name: np.mean(each) for name, each in shares.items() if len(each) == len(shares[OURS])}
        named = [f"{means.pop(name):.1%}" for name in (OURS, PLANNED, SAFEDECIDE)]
        setting = max(means, key=means.get)
        row(size, *named, f"{means[MAPIE_DEFAULT]:.1%}", f"{means[setting]:.1%} ({setting})")
    error = math.sqrt(0.05 * 0.95 / draws)
    print(f"\nBound broken: {np.mean(breaches):.1%} of all draws; {max(breaches):.1%} in the worst cell", end="")
    print(f" (one standard error at 5% is {error:.1%}).")


if __name__ == "__main__":
    main()
