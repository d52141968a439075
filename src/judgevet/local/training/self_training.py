"""Learning from rows that have no label. The model's own probabilities for them count as weak examples, which draws
its borders into the gaps between groups of rows.
"""

import numpy as np
from scipy.linalg import cho_factor, cho_solve

from judgevet.local.engine.runtime import Floats
from judgevet.local.texts import Integers
from judgevet.local.trained.heads import terms
from judgevet.local.training.ridge import Calibration
from judgevet.local.zero_shot.formulas import Doubles
from judgevet.local.zero_shot.scores import softmax

_GUESS_WEIGHT = 0.1


def calibrated(estimates: Floats, calibration: Calibration) -> Doubles:
    return softmax(np.stack(terms(estimates), axis=-1) @ calibration.weights + calibration.bias)


def self_trained(
    matrix: Floats, guesses: Doubles, rows: Integers, outcomes: Integers, penalty: float
) -> tuple[Floats, Floats]:
    """The duals and the prior of a model of all the texts.

    It reads the upper triangle of their Gram `matrix`, and overwrites it. The labelled `rows` have these `outcomes`.
    """
    targets, penalties = guesses.astype(np.float32), np.full(len(guesses), penalty / _GUESS_WEIGHT, np.float32)
    targets[rows], penalties[rows] = np.eye(targets.shape[1])[outcomes], penalty
    prior = targets.mean(axis=0)
    matrix[np.diag_indices(len(matrix))] += penalties
    factor = cho_factor(matrix.T, lower=True, overwrite_a=True, check_finite=False)
    duals = cho_solve(factor, targets - prior, check_finite=False)
    return duals, prior
