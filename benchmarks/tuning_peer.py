"""MAPIE in each of its settings, and safedecide, on the same draws. For the peers' Python: tuning_peer.py JOB.npz

Prints, for each setting, each draw's floors, one a rule, or null where it certified nothing.
"""

import json
import sys
import warnings
from itertools import product
from typing import Any

import numpy as np
from mapie.risk_control import BinaryClassificationController, FWERFixedSequenceTesting
from safedecide import calibrate_selective

METHODS = {
    "Holm": "bonferroni_holm",
    "fixed sequence": "fixed_sequence",
    "3 starts": FWERFixedSequenceTesting(3),
    "10 starts": FWERFixedSequenceTesting(10),
}


def control(trust: Any, right: Any, bound: float, method: Any, grid: Any) -> list[float] | None:
    """A grid of single floors applies each to all the rules."""

    def probabilities(rows: Any) -> Any:
        least = np.clip(rows.min(axis=1), 0, 1)
        return np.c_[1 - least, least]

    def passes(rows: Any, *floors: float) -> Any:
        return (rows >= floors).all(axis=1).astype(int)

    controller = BinaryClassificationController(
        probabilities if grid.ndim == 1 else passes,
        "precision",
        1 - bound,
        0.95,
        "predicted_positive_fraction",
        grid,
        method,
    )
    if method == "split_fixed_sequence":
        part = len(right) // 4
        controller.learn_fixed_sequence_order(trust[:part], right[:part], beta_grid=np.logspace(-25, 0, 30))
        trust, right = trust[part:], right[part:]
    valid = np.array(controller.calibrate(trust, right).valid_predict_params, dtype=float)
    if not valid.size:
        return None
    candidates = valid.reshape(-1, 1 if grid.ndim == 1 else trust.shape[1])
    # The loosest of the floors that it certified, which is its best case for the share passed.
    best = max(candidates, key=lambda floors: passes(trust, *floors).sum())
    return np.broadcast_to(np.maximum(best, 1e-12), trust.shape[1]).tolist()


def selective(trust: Any, right: Any, bound: float) -> list[float] | None:
    floor = calibrate_selective(trust.min(axis=1), right.astype(bool), alpha=bound, delta=0.05).threshold
    return [float(floor)] * trust.shape[1] if np.isfinite(floor) else None


def settings(trust: Any) -> dict[str, tuple[Any, Any]]:
    least = trust.min(axis=1)
    # Just under each quantile, so that tied rows pass whichever way MAPIE compares.
    quantiles = np.unique(np.quantile(least[least >= 0], np.linspace(0, 0.9, 10), method="lower")) - 1e-12
    grids = {"100 even floors": np.linspace(0, 0.99, 100), "10 quantiles": quantiles}
    chosen = {f"{name}, {size}": (method, grid) for name, method in METHODS.items() for size, grid in grids.items()}
    chosen["split sequence, 10 quantiles"] = ("split_fixed_sequence", quantiles)
    if trust.shape[1] > 1:
        each = (np.quantile(column[column >= 0], [0, 0.1, 0.3, 0.6], method="lower") for column in trust.T)
        chosen["Holm, a grid for each rule"] = ("bonferroni_holm", np.array(list(product(*each))))
    return chosen


if __name__ == "__main__":
    warnings.simplefilter("ignore")
    job = dict(np.load(sys.argv[1]))
    floors: dict[str, list[list[float] | None]] = {}
    for rows, right in zip(job["draws"], job["right"].astype(int), strict=True):
        trust = job["trust"][rows]
        floors.setdefault("safedecide", []).append(selective(trust, right, float(job["bound"])))
        for name, (method, grid) in settings(trust).items():
            floors.setdefault(name, []).append(control(trust, right, float(job["bound"]), method, grid))
    print(json.dumps(floors))
