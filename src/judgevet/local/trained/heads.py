"""What was learnt for one question: kernel ridge regression on its examples, with calibrated log-odds."""

import threading
from collections.abc import Sequence
from contextlib import ExitStack
from dataclasses import dataclass
from functools import cache
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray
from threadpoolctl import ThreadpoolController  # type: ignore[import-untyped]

from judgevet.local.embedding import unit
from judgevet.local.engine.models import Pretrained
from judgevet.local.engine.runtime import Floats, encoder, token_count
from judgevet.local.images.captions import captions_of
from judgevet.local.images.matching import match
from judgevet.local.texts import Integers, Texts
from judgevet.local.trained.encoded import Encoded
from judgevet.local.trained.manifest import Features, Recipe
from judgevet.local.zero_shot.formulas import Doubles
from judgevet.local.zero_shot.model import pooled_log_odds
from judgevet.local.zero_shot.premises import quoted_windows
from judgevet.local.zero_shot.reading import Reading
from judgevet.local.zero_shot.scores import softmax
from judgevet.questions import Question

_READING_WEIGHT = 5.0
_NOISE = 0.02
_NEIGHBOURS = 10
# An answer goes flat as its text's likeness to the examples falls by this much below the recipe's `familiar`.
FADE = 0.03
# With no more than this share of the answer left, the model cannot tell.
LEAST_TRUST = 0.25


class Prediction(NamedTuple):
    """`shares` has the shape (texts, outcomes)."""

    shares: Doubles
    unfamiliar: NDArray[np.bool_]


@dataclass(frozen=True)
class Weights:
    """`rows` are the question's examples among the model's vectors. Arrays that a method does not use are empty.

    `familiar_picture` is to pictures what the recipe's `familiar` is to text.
    """

    field_weights: Floats
    familiar_picture: Floats
    rows: Integers
    duals: Floats
    prior: Floats
    slopes: Floats
    bias: Floats
    grams: Integers
    rarity: Floats
    gram_weights: Floats
    readings: Floats
    reading_centre: Floats
    reading_spread: Floats


def kernel(likeness: Floats) -> Floats:
    return np.asarray(np.exp(3 * likeness - 3))


def readings(model: Pretrained, texts: Texts, claim: str) -> Floats:
    """The entailment model's last hidden state as it weighs `claim` against each text: features to train on."""
    tokenize = encoder(model).tokenize
    [asked] = tokenize([claim])
    pairs = [
        [(window, asked) for window in quoted_windows(tokenize, each, len(asked))] for each in tokenize(texts.texts)
    ]
    texts.tokens_read += [sum(map(token_count, each)) for each in pairs]
    return np.array([windows.mean(axis=0) for windows in encoder(model).run_groups(pairs, slice(1, None))])


def reading_kernel(readings: Floats, examples: Floats) -> Floats:
    return np.asarray(_READING_WEIGHT * np.exp(readings @ examples.T - 1))


def terms(estimates: Floats) -> list[Doubles]:
    """Ridge regression gives rough probabilities. Calibrated log-odds are a mix of those and their logarithms."""
    rough = estimates.astype(np.float64)
    return [rough, np.log(np.maximum(rough, _NOISE))]


def familiarity(likeness: Floats) -> Floats:
    """Each text's mean likeness to its nearest examples."""
    count = min(_NEIGHBOURS, 1 + likeness.shape[1] // 20)
    return np.asarray(np.partition(likeness, -count, axis=1)[:, -count:].mean(axis=1))


class Neighbours:
    """Texts beside a model's examples, field by field. Questions with the same examples share all of this."""

    def __init__(self, encoded: Encoded, examples: Sequence[Floats]) -> None:
        self.encoded = encoded
        with _one_blas_thread:
            self._likeness = encoded.likeness(examples)
        self._last: tuple[Integers, list[Floats], list[Floats]] | None = None

    def among(self, rows: Integers) -> tuple[list[Floats], list[Floats]]:
        """The kernels, and the familiarity of each row's text and then of any pictures."""
        if self._last is None or not np.array_equal(self._last[0], rows):
            encoded, likeness = self.encoded, [each.take(rows, axis=1) for each in self._likeness]
            kinds = [encoded.of_text, encoded.of_pictures] if encoded.features.pictures else [encoded.of_text]
            self._last = rows, list(map(kernel, likeness)), [familiarity(kind(likeness)) for kind in kinds]
        return self._last[1:]


def zero_shot_log_odds(features: Features, texts: Texts, question: Question) -> Doubles:
    """Of shape (texts, outcomes). For a model of pictures they are about those, and even for a row that has none."""
    if not features.pictures:
        return pooled_log_odds(features.entailment_model, texts, question)
    captions = captions_of(Reading("", question))
    by_row = (match(captions, pictures[:, 0]).log_odds for pictures in texts.pictures)
    return np.array([each.sum(axis=0) / max(1, len(each)) for each in by_row])


def predict(question: Question, recipe: Recipe, weights: Weights, neighbours: Neighbours) -> Prediction:
    encoded = neighbours.encoded
    texts, entailment = encoded.texts, encoded.features.entailment_model
    kernels, known = neighbours.among(weights.rows)
    terms_of_kernel = list(zip(weights.field_weights, kernels, strict=True))
    if recipe.claim is not None:
        read = unit((readings(entailment, texts, recipe.claim) - weights.reading_centre) / weights.reading_spread)
        terms_of_kernel.append((1, reading_kernel(read, weights.readings)))
    with _one_blas_thread:
        estimates = weights.prior + sum(weight * (each @ weights.duals) for weight, each in terms_of_kernel)
        for grams in encoded.grams if weights.grams.size else ():
            starts, columns, values = grams.weighed(weights.grams, weights.rarity)
            for row, part in enumerate(map(slice, starts[:-1], starts[1:], strict=True)):
                estimates[row] += values[part] @ weights.gram_weights[columns[part]]
    scores = np.stack(terms(estimates), axis=-1) @ weights.slopes + weights.bias
    if recipe.zero_shot_weight:
        scores += recipe.zero_shot_weight * zero_shot_log_odds(encoded.features, texts, question)
    margins = np.array(known, np.float64).T - [recipe.familiar, *weights.familiar_picture]
    trust = np.clip(1 + margins.min(axis=1, keepdims=True) / FADE, 0, 1)
    return Prediction(trust * softmax(scores) + (1 - trust) / scores.shape[1], trust[:, 0] <= LEAST_TRUST)


class _OneBlasThread:
    """BLAS's other threads would go on spinning while the encoder needs their cores.

    The setting is the whole process's, so the first thread in makes it, and the last one out undoes it.
    """

    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._inside = 0
        self._setting = ExitStack()

    def __enter__(self) -> None:
        with self._lock:
            if not self._inside:
                self._setting.enter_context(_libraries().limit(limits=1, user_api="blas"))
            self._inside += 1

    def __exit__(self, *exception: object) -> None:
        with self._lock:
            self._inside -= 1
            if not self._inside:
                self._setting.close()


_libraries = cache(ThreadpoolController)
_one_blas_thread = _OneBlasThread()
