"""Kernel ridge regression, whose leave-one-out predictions come exactly and almost free, and their calibration."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray
from scipy.linalg import cho_solve, lapack
from scipy.optimize import minimize
from scipy.sparse import csr_array
from scipy.special import log_softmax

from judgevet.local.engine.runtime import Floats
from judgevet.local.texts import Integers
from judgevet.local.trained.heads import kernel, reading_kernel
from judgevet.local.zero_shot.formulas import Doubles
from judgevet.local.zero_shot.scores import softmax

# A solve takes time cubic in its rows. More than this are dealt into parts, whose models are averaged.
_ROWS_PER_SOLVE = 12_000
_ROWS_PER_BLOCK = 1024


@dataclass(frozen=True)
class Examples:
    """`labelled` is false for the rows that only hold a label's own wording. Near copies share a family."""

    vectors: Floats
    grams: csr_array
    outcomes: Integers
    families: Integers
    labelled: NDArray[np.bool_]
    outcome_count: int
    readings: Floats | None = None

    @property
    def prior(self) -> Floats:
        return (np.bincount(self.outcomes, minlength=self.outcome_count) / len(self.outcomes)).astype(np.float32)

    def pick(self, rows: Integers) -> "Examples":
        readings = None if self.readings is None else self.readings[rows]
        return Examples(
            self.vectors[rows],
            self.grams[rows],
            self.outcomes[rows],
            self.families[rows],
            self.labelled[rows],
            self.outcome_count,
            readings,
        )


@dataclass(frozen=True)
class Setting:
    word_weight: float
    penalty: float


@dataclass(frozen=True)
class Calibration:
    """Log-odds are the weighted sum of some scores, plus a bias. `shares` are the probabilities that it was fit on."""

    weights: Doubles
    bias: Doubles
    shares: Doubles


def solve(examples: Examples, setting: Setting) -> tuple[Floats, Floats]:
    """Each example's dual weights, and the rough probabilities that it gets from a model of the other families.

    A whole family is left out, since a near copy would vouch for an example whatever its label.
    """
    count = len(examples.outcomes)
    targets = np.eye(examples.outcome_count, dtype=np.float32)[examples.outcomes]
    targets -= examples.prior
    duals, left_out = np.empty_like(targets), np.empty_like(targets)
    parts = -(-count // _ROWS_PER_SOLVE)
    for part in range(parts):
        rows = np.argsort(examples.outcomes, kind="stable")[part::parts]
        factor, _ = lapack.spotrf(_gram_matrix(examples.pick(rows), setting).T, lower=True, overwrite_a=True)
        duals[rows] = cho_solve((factor, True), targets[rows], check_finite=False)
        inverse, _ = lapack.strtri(factor, lower=True, overwrite_c=True)
        left_out[rows] = targets[rows] - _left_out_errors(inverse, duals[rows], examples.families[rows])
    duals /= parts
    return duals, left_out + examples.prior


def _left_out_errors(inverse_factor: Floats, duals: Floats, families: Integers) -> Floats:
    """A family's errors are its duals, solved against its own block of the inverse of the Gram matrix."""
    errors = duals / np.einsum("ij,ij->j", inverse_factor, inverse_factor)[:, None]
    names, sizes = np.unique(families, return_counts=True)
    for family in names[sizes > 1]:
        members = np.flatnonzero(families == family)
        columns = inverse_factor[:, members].astype(np.float64)
        errors[members] = np.linalg.solve(columns.T @ columns, duals[members])
    return np.asarray(errors)


def _gram_matrix(examples: Examples, setting: Setting) -> Floats:
    """Only the upper triangle is filled, which is all that the factorisation reads."""
    count = len(examples.outcomes)
    matrix = np.zeros((count, count), np.float32)
    for at in range(0, count, _ROWS_PER_BLOCK):
        rows = slice(at, at + _ROWS_PER_BLOCK)
        block = kernel(examples.vectors[rows] @ examples.vectors[at:].T)
        if setting.word_weight:
            block += setting.word_weight * (examples.grams[rows] @ examples.grams[at:].T).toarray()
        if examples.readings is not None:
            block += reading_kernel(examples.readings[rows], examples.readings[at:])
        matrix[rows, at:] = block
    matrix[np.diag_indices(count)] += setting.penalty
    return matrix


def calibrate(scores: list[Doubles], outcomes: Integers) -> Calibration:
    """Softmax regression on scores that no model has seen the labels of."""
    stacked = np.stack(scores, axis=-1).astype(np.float64)
    rows, width, terms = stacked.shape
    # Platt's smoothing: a few examples that happen to separate must not give certainty.
    doubt = 1 / (rows + 2)
    targets = np.eye(width)[outcomes] * (1 - doubt) + doubt / width

    def loss(parameters: Doubles) -> tuple[float, Doubles]:
        weights, bias = parameters[:terms], parameters[terms:]
        logs = log_softmax(stacked @ weights + bias, axis=1)
        excess = np.exp(logs) - targets
        # Biases are held near 0, the more so where there are many to overfit with.
        pull = bias * width / 8
        gradient = np.concatenate([np.tensordot(excess, stacked, 2), excess.sum(axis=0) + pull])
        return float(pull @ bias / 2 - (targets * logs).sum()) / rows, gradient / rows

    start = np.concatenate([np.ones(terms), np.zeros(width)])
    bounds = [(0, None)] * terms + [(None, None)] * width
    best = minimize(loss, start, jac=True, bounds=bounds, method="L-BFGS-B").x
    return Calibration(best[:terms], best[terms:], softmax(stacked @ best[:terms] + best[terms:]))


def brier(shares: Doubles, outcomes: Integers) -> float:
    return float(np.square(shares - np.eye(shares.shape[1])[outcomes]).sum(axis=1).mean())


def accuracy(shares: Doubles, outcomes: Integers) -> float:
    return float((shares.argmax(axis=1) == outcomes).mean())
