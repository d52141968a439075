"""BARGAIN on the same jobs. For the peers' Python: cascades_peer.py JOB.npz

Prints the mean share of a job's rows that it asks the costly model about.
"""

import sys
import warnings
from typing import Any

import numpy as np
from BARGAIN import BARGAIN_A, Oracle, Proxy

JOB = dict(np.load(sys.argv[1]))


class Cheap(Proxy):
    """Its answer is always 0, and the costly model's is 1 where the two differ."""

    def get_preds_and_scores(self, positions: Any, rows: Any) -> tuple[Any, Any]:
        return np.zeros(len(rows), int), JOB["chances"][rows]


class Costly(Oracle):
    def get_pred(self, rows: Any, positions: Any) -> Any:
        return JOB["differs"][rows].astype(int)

    def is_answer_correct(self, positions: Any, rows: Any, answers: Any) -> Any:
        return ~JOB["differs"][rows]


def share_asked(rows: Any, seed: int) -> float:
    process = BARGAIN_A(Cheap(), Costly(), target=1 - float(JOB["bound"]), delta=0.05, verbose=False, seed=seed)
    return float(np.mean(process.process(rows, return_oracle_usage=True)[1]))


warnings.simplefilter("ignore")
print(np.mean([share_asked(rows, seed) for seed, rows in enumerate(JOB["jobs"])]))
