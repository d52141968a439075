"""Kernel ridge regression, whose leave-one-out predictions come exactly and almost free, and their calibration."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace

import numpy as np
from numpy.typing import NDArray
from scipy.linalg import cho_solve, lapack
from scipy.optimize import minimize
from scipy.sparse import csr_array
from scipy.special import log_softmax

from judgevet.local.engine.runtime import Floats
from judgevet.local.texts import Integers
from judgevet.local.trained.encoded import likeness
from judgevet.local.trained.heads import kernel, reading_kernel
from judgevet.local.zero_shot.formulas import Doubles
from judgevet.local.zero_shot.scores import softmax

# A solve takes time cubic in its rows. More than this are dealt into parts, whose models are averaged.
_ROWS_PER_SOLVE = 12_000
_ROWS_PER_BLOCK = 1024


@dataclass(frozen=True)
class Examples:
    """`vectors` and `grams` are as in `Encoded`. `labelled` is false for rows that only hold a label's own wording.

    Near copies share a family.
    """

    vectors: list[Floats]
    grams: list[csr_array]
    outcomes: Integers
    families: Integers
    labelled: NDArray[np.bool_]
    outcome_count: int
    sharpness: tuple[float, ...] = (1.0,)
    readings: Floats | None = None

    @property
    def prior(self) -> Floats:
        return (np.bincount(self.outcomes, minlength=self.outcome_count) / len(self.outcomes)).astype(np.float32)

    def even_setting(self, words: float, penalty: float) -> Setting:
        return Setting((1.0,) * len(self.vectors), (words,) * len(self.grams), penalty)

    def pick(self, rows: Integers) -> Examples:
        return replace(
            self,
            vectors=[each[rows] for each in self.vectors],
            grams=[each[rows] for each in self.grams],
            outcomes=self.outcomes[rows],
            families=self.families[rows],
            labelled=self.labelled[rows],
            readings=None if self.readings is None else self.readings[rows],
        )

    def kernels(self, rows: slice, columns: slice) -> Iterator[Floats]:
        """In the order that a setting mixes them."""
        for vectors, sharpness in zip(self.vectors, self.sharpness, strict=True):
            yield kernel(likeness(vectors[rows], vectors[columns], sharpness))
        for grams in self.grams:
            yield (grams[rows] @ grams[columns].T).toarray()
        if self.readings is not None:
            yield reading_kernel(self.readings[rows], self.readings[columns])


@dataclass(frozen=True)
class Setting:
    """How much the meaning and the words of each field count."""

    meanings: tuple[float, ...]
    words: tuple[float, ...]
    penalty: float

    def mix(self, kernels: Iterable[Floats]) -> Floats:
        """Any kernel of readings has the weight 1."""
        weights = (*self.meanings, *self.words, 1.0)
        return np.asarray(sum(weight * each for weight, each in zip(weights, kernels, strict=False)))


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
    shape = len(examples.outcomes), examples.outcome_count
    duals, left_out = np.empty(shape, np.float32), np.empty(shape, np.float32)
    parts = -(-len(duals) // _ROWS_PER_SOLVE)
    for part in range(parts):
        rows = np.argsort(examples.outcomes, kind="stable")[part::parts]
        some = examples.pick(rows)
        duals[rows], left_out[rows] = solve_one(
            some.outcomes, some.families, gram_matrix(some, setting), setting.penalty, examples.prior
        )
    duals /= parts
    return duals, left_out


def solve_one(
    outcomes: Integers, families: Integers, matrix: Floats, penalty: float, prior: Floats
) -> tuple[Floats, Floats]:
    """It reads the upper triangle of the Gram `matrix`, and overwrites it."""
    matrix[np.diag_indices(len(matrix))] += penalty
    targets = np.eye(len(prior), dtype=np.float32)[outcomes] - prior
    factor, _ = lapack.spotrf(matrix.T, lower=True, overwrite_a=True)
    duals = cho_solve((factor, True), targets, check_finite=False)
    inverse, _ = lapack.strtri(factor, lower=True, overwrite_c=True)
    return duals, targets - _left_out_errors(inverse, duals, families) + prior


def _left_out_errors(inverse_factor: Floats, duals: Floats, families: Integers) -> Floats:
    """A family's errors are its duals, solved against its own block of the inverse of the Gram matrix."""
    errors = duals / np.einsum("ij,ij->j", inverse_factor, inverse_factor)[:, None]
    names, sizes = np.unique(families, return_counts=True)
    for family in names[sizes > 1]:
        members = np.flatnonzero(families == family)
        columns = inverse_factor[:, members].astype(np.float64)
        errors[members] = np.linalg.solve(columns.T @ columns, duals[members])
    return np.asarray(errors)


def gram_matrix(examples: Examples, setting: Setting) -> Floats:
    """Only the upper triangle is filled, which is all that the factorisation reads."""
    count = len(examples.outcomes)
    matrix = np.zeros((count, count), np.float32)
    for at in range(0, count, _ROWS_PER_BLOCK):
        rows = slice(at, at + _ROWS_PER_BLOCK)
        matrix[rows, at:] = setting.mix(examples.kernels(rows, slice(at, None)))
    return matrix


def mean_kernels(examples: Examples) -> list[Floats]:
    """Of meaning and of words, over the fields. In blocks, since a whole product of grams takes thrice the memory."""
    count, fields = len(examples.outcomes), len(examples.vectors)
    meaning, words = np.zeros((2, count, count), np.float32)
    for at in range(0, count, _ROWS_PER_BLOCK):
        rows = slice(at, at + _ROWS_PER_BLOCK)
        for position, block in enumerate(examples.kernels(rows, slice(None))):
            if position < fields:
                meaning[rows] += block / fields
            else:
                words[rows] += block / len(examples.grams)
    return [meaning, words]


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


def squared_errors(shares: Doubles, outcomes: Integers) -> Doubles:
    return np.asarray(np.square(shares - np.eye(shares.shape[1])[outcomes]).sum(axis=1))


def brier(shares: Doubles, outcomes: Integers) -> float:
    return float(squared_errors(shares, outcomes).mean())


def accuracy(shares: Doubles, outcomes: Integers) -> float:
    return float((shares.argmax(axis=1) == outcomes).mean())
