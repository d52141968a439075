"""Choose, by cross-validation, how to answer one question, and fit that.

Embeddings and word n-grams are always tried. The entailment model is some twenty times slower to answer with, so a
method that needs it must do clearly better, unless training did not even beat its zero-shot answer.
"""

from contextlib import suppress
from dataclasses import dataclass, replace

import numpy as np

from judgevet.errors import ProviderRequestError
from judgevet.local.embedding import unit
from judgevet.local.engine.runtime import Floats
from judgevet.local.images.captions import captions_of
from judgevet.local.texts import Integers
from judgevet.local.trained.encoded import Encoded
from judgevet.local.trained.heads import Weights, readings, terms, zero_shot_log_odds
from judgevet.local.trained.manifest import Method, Recipe
from judgevet.local.training.familiar import familiar_picture, familiar_text
from judgevet.local.training.lessons import Lesson
from judgevet.local.training.ridge import (
    Calibration,
    Examples,
    Setting,
    accuracy,
    brier,
    calibrate,
    gram_matrix,
    solve,
    solve_one,
)
from judgevet.local.training.search import Search
from judgevet.local.training.self_training import calibrated, self_trained
from judgevet.local.zero_shot.formulas import Doubles
from judgevet.local.zero_shot.options import SHORTLIST, is_taxonomy
from judgevet.local.zero_shot.reading import Reading
from judgevet.local.zero_shot.scores import softmax
from judgevet.questions import question_fingerprint

_READING_PENALTIES = (2.0, 6.0, 18.0)
# The slow methods are compared on a sample, which is smaller where rows are long or labels many.
_SAMPLE_ROWS = 30, 400
_SAMPLE_TOKENS = 120_000
# With this many examples they seldom win, so they are tried only if half as many fit in the sample.
_PLENTY = 400
_CLEAR_GAIN = 0.02
_NONE = np.empty(0, np.float32)


@dataclass(frozen=True)
class Fit:
    """`shares` are the labelled examples' probabilities, each from a model that did not see it."""

    recipe: Recipe
    weights: Weights | None = None
    shares: Doubles | None = None
    zero_shot_accuracy: float | None = None
    zero_shot_rows: int = 0


@dataclass(frozen=True)
class _Trial:
    """`rows` are those that the calibration has shares for."""

    method: Method
    examples: Examples
    setting: Setting
    duals: Floats
    prior: Floats
    left_out: Floats
    calibration: Calibration
    rows: Integers

    def brier(self, rows: Integers) -> float:
        return brier(self.calibration.shares[np.searchsorted(self.rows, rows)], self.examples.outcomes[rows])


class Fitting:
    def __init__(self, lesson: Lesson, encoded: Encoded, strangers: Encoded | None) -> None:
        self._lesson, self._encoded, self._strangers = lesson, encoded, strangers
        self._texts, self._entailment = encoded.texts.pick(lesson.rows), encoded.features.entailment_model
        self._reading = Reading("", lesson.question)

    def fit(self, *, fast: bool, self_training: bool = False) -> Fit:
        """With `self_training`, the texts that have no label are learnt from too."""
        self._self_training = self_training
        lesson = self._lesson
        untrained = Fit(Recipe(question_fingerprint(lesson.question), "zero-shot"))
        quick = self._quick() if lesson.can_be_learnt else None
        sample = self._sample(fast)
        zero_shot = self._zero_shot(sample)
        if zero_shot is None:
            return untrained if quick is None else self._fitted(quick)
        best = None if quick is None else self._choose(quick, sample, zero_shot)
        fit = replace(untrained, shares=softmax(zero_shot)) if best is None else self._fitted(best)
        measured = accuracy(softmax(zero_shot), lesson.outcomes[sample])
        return replace(fit, zero_shot_accuracy=measured, zero_shot_rows=len(sample))

    def _quick(self) -> _Trial:
        self._vocabulary = self._lesson.vocabulary(self._encoded)
        examples = self._lesson.examples(self._encoded, self._vocabulary)
        return self._try(examples, Search(examples).best())

    def _sample(self, fast: bool) -> Integers:
        """The rows to try zero-shot answers on. For pictures that costs next to nothing."""
        labelled = self._lesson.labelled
        if self._encoded.features.pictures:
            return np.arange(0 if captions_of(self._reading).cannot_tell else labelled)
        claims = min(len(self._reading.claims), SHORTLIST)
        fewest, most = _SAMPLE_ROWS
        costs = [claims * (len(text) // 4 + 15) for text in self._texts.texts[: min(most, labelled)]]
        size = min(len(costs), max(fewest, int((np.cumsum(costs) <= _SAMPLE_TOKENS).sum())))
        return np.arange(0 if fast or (labelled >= _PLENTY and size < _PLENTY / 2) else size)

    def _zero_shot(self, sample: Integers) -> Doubles | None:
        """None too for a question that is past the zero-shot model's limits, which can still be learnt."""
        if sample.size:
            with suppress(ProviderRequestError):
                return zero_shot_log_odds(self._encoded.features, self._texts.pick(sample), self._lesson.question)
        return None

    def _choose(self, quick: _Trial, sample: Integers, zero_shot: Doubles) -> _Trial | None:
        """The best trained method, or None where the zero-shot answer is best."""
        truth = self._lesson.outcomes[sample]
        of_pictures = self._encoded.features.pictures is not None
        margin = (0 if of_pictures else _CLEAR_GAIN) + 1 / len(sample)
        untrained = brier(softmax(zero_shot), truth)
        # A question that the zero-shot model would refuse has to be learnt. For pictures, a blend takes its place.
        must_learn = of_pictures or self._reading.instructions.unusable
        best = quick if quick.brier(sample) < untrained or must_learn else None
        to_beat = (quick.brier(sample) if of_pictures else min(quick.brier(sample), untrained)) - margin
        if to_beat <= 0:
            return best
        blend = calibrate([*terms(quick.left_out[sample]), zero_shot], truth)
        # A blend is calibrated on the very rows that judge it. What that alone would gain is no merit of the blend's.
        flattery = quick.brier(sample) - brier(calibrate(terms(quick.left_out[sample]), truth).shares, truth)
        trials = [
            (brier(blend.shares, truth) + flattery, replace(quick, method="blend", calibration=blend, rows=sample))
        ]
        if not (of_pictures or is_taxonomy(self._lesson.question)):
            # Reading every example is slow, so it must first show promise with the sample alone to learn from.
            few = quick.examples.pick(sample)
            promise = min(self._try(few, quick.setting).brier(sample) - margin, quick.brier(sample) + margin)
            if self._try_readings(few, quick.setting).brier(sample) < promise:
                read = self._try_readings(quick.examples, quick.setting)
                trials.append((read.brier(sample), read))
        error, slow = min(trials, key=lambda trial: trial[0])
        return slow if error < to_beat else best

    def _try(self, examples: Examples, setting: Setting) -> _Trial:
        duals, left_out = solve(examples, setting)
        rows = np.flatnonzero(examples.labelled)
        calibration = calibrate(terms(left_out[rows]), examples.outcomes[rows])
        method: Method = "embeddings+words" if any(setting.words) else "embeddings"
        return _Trial(method, examples, setting, duals, examples.prior, left_out, calibration, rows)

    def _try_readings(self, examples: Examples, setting: Setting) -> _Trial:
        texts = self._texts.pick(np.arange(len(examples.outcomes)))
        read = readings(self._entailment, texts, self._reading.main_claim)
        self._centre, self._spread = read.mean(axis=0), read.std(axis=0) + 1e-3
        examples = replace(examples, readings=unit((read - self._centre) / self._spread))
        settings = (replace(setting, penalty=penalty) for penalty in _READING_PENALTIES)
        return replace(self._try(examples, Search(examples).best_of(settings)), method="entailment")

    def _self_trained(self, trial: _Trial) -> _Trial:
        """Its calibration stays that of the real labels, since guesses would vouch for themselves."""
        lesson, setting = self._lesson, trial.setting
        self._lesson = lesson.of_all(len(self._encoded.texts))
        self._vocabulary = self._lesson.vocabulary(self._encoded)
        examples = self._lesson.examples(self._encoded, self._vocabulary)
        matrix = gram_matrix(examples, setting)
        by_example = np.triu(matrix)[lesson.rows] + np.triu(matrix, 1)[:, lesson.rows].T
        among = np.ascontiguousarray(by_example[:, lesson.rows])
        duals, _ = solve_one(lesson.outcomes, lesson.families, among, setting.penalty, trial.prior)
        guesses = calibrated(by_example.T @ duals + trial.prior, trial.calibration)
        duals, prior = self_trained(matrix, guesses, lesson.rows, lesson.outcomes, setting.penalty)
        return replace(trial, examples=examples, duals=duals, prior=prior)

    def _fitted(self, trial: _Trial) -> Fit:
        if self._self_training and trial.method.startswith("embeddings"):
            trial = self._self_trained(trial)
        recipe = Recipe(
            question_fingerprint(self._lesson.question),
            trial.method,
            familiar=familiar_text(self._lesson, self._encoded, trial.examples.vectors, self._strangers),
            zero_shot_weight=float(trial.calibration.weights[2:].sum()),
            claim=self._reading.main_claim if trial.method == "entailment" else None,
        )
        return Fit(recipe, self._weights(trial), trial.calibration.shares)

    def _weights(self, trial: _Trial) -> Weights:
        setting, read, (grams, rarity) = trial.setting, trial.examples.readings, self._vocabulary
        words = any(setting.words)
        by_field = zip(setting.words, trial.examples.grams, strict=True)
        return Weights(
            field_weights=np.array(setting.meanings, np.float32),
            familiar_picture=np.array(
                familiar_picture(self._lesson, self._encoded, trial.examples.vectors), np.float32
            ),
            rows=self._lesson.rows,
            duals=trial.duals,
            prior=trial.prior,
            slopes=trial.calibration.weights[:2].astype(np.float32),
            bias=trial.calibration.bias.astype(np.float32),
            grams=grams if words else grams[:0],
            rarity=rarity if words else _NONE,
            gram_weights=np.asarray(sum(weight * (each.T @ trial.duals) for weight, each in by_field))
            if words
            else _NONE,
            readings=_NONE if read is None else read,
            reading_centre=_NONE if read is None else self._centre,
            reading_spread=_NONE if read is None else self._spread,
        )
