"""Choose, by cross-validation, how to answer one question, and fit that.

Embeddings and word n-grams are always tried. The entailment model is some twenty times slower to answer with, so a
method that needs it must do clearly better, unless training did not even beat its zero-shot answer.
"""

from dataclasses import dataclass, replace

import numpy as np

from judgevet.local.embedding import unit
from judgevet.local.engine.runtime import Floats
from judgevet.local.texts import Integers
from judgevet.local.trained.encoded import Encoded
from judgevet.local.trained.heads import Weights, readings, terms
from judgevet.local.trained.manifest import Method, Recipe
from judgevet.local.training.familiar import familiar_from
from judgevet.local.training.lessons import Lesson
from judgevet.local.training.ridge import Calibration, Examples, Setting, accuracy, brier, calibrate, solve
from judgevet.local.training.search import Search
from judgevet.local.zero_shot.formulas import Doubles
from judgevet.local.zero_shot.model import pooled_log_odds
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
    left_out: Floats
    calibration: Calibration
    rows: Integers

    def brier(self, rows: Integers) -> float:
        return brier(self.calibration.shares[np.searchsorted(self.rows, rows)], self.examples.outcomes[rows])


class Fitting:
    def __init__(self, lesson: Lesson, encoded: Encoded, strangers: Encoded) -> None:
        self._lesson, self._encoded, self._strangers = lesson, encoded, strangers
        self._texts, self._entailment = encoded.texts.pick(lesson.rows), encoded.features.entailment_model
        self._reading = Reading("", lesson.question)

    def fit(self, *, fast: bool) -> Fit:
        lesson = self._lesson
        untrained = Fit(Recipe(question_fingerprint(lesson.question), "zero-shot"))
        quick = self._quick() if lesson.can_be_learnt else None
        sample = self._sample()
        if fast or not sample.size or (lesson.labelled >= _PLENTY and len(sample) < _PLENTY / 2):
            return untrained if quick is None else self._fitted(quick)
        zero_shot = pooled_log_odds(self._entailment, self._texts.pick(sample), lesson.question)
        best = None if quick is None else self._choose(quick, sample, zero_shot)
        fit = replace(untrained, shares=softmax(zero_shot)) if best is None else self._fitted(best)
        measured = accuracy(softmax(zero_shot), lesson.outcomes[sample])
        return replace(fit, zero_shot_accuracy=measured, zero_shot_rows=len(sample))

    def _quick(self) -> _Trial:
        self._vocabulary = self._lesson.vocabulary(self._encoded)
        examples = self._lesson.examples(self._encoded, self._vocabulary)
        return self._try(examples, Search(examples).best())

    def _sample(self) -> Integers:
        claims = min(len(self._reading.claims), SHORTLIST)
        fewest, most = _SAMPLE_ROWS
        costs = [claims * (len(text) // 4 + 15) for text in self._texts.texts[: min(most, self._lesson.labelled)]]
        return np.arange(min(len(costs), max(fewest, int((np.cumsum(costs) <= _SAMPLE_TOKENS).sum()))))

    def _choose(self, quick: _Trial, sample: Integers, zero_shot: Doubles) -> _Trial | None:
        """The best trained method, or None where the zero-shot answer is best."""
        truth = self._lesson.outcomes[sample]
        margin = _CLEAR_GAIN + 1 / len(sample)
        untrained = brier(softmax(zero_shot), truth)
        # A question that the zero-shot model would refuse has to be learnt.
        best = quick if quick.brier(sample) < untrained or self._reading.instructions.unusable else None
        to_beat = min(quick.brier(sample), untrained) - margin
        if to_beat <= 0:
            return best
        blend = calibrate([*terms(quick.left_out[sample]), zero_shot], truth)
        trials = [replace(quick, method="blend", calibration=blend, rows=sample)]
        if not is_taxonomy(self._lesson.question):
            # Reading every example is slow, so it must first show promise with the sample alone to learn from.
            few = quick.examples.pick(sample)
            promise = min(self._try(few, quick.setting).brier(sample) - margin, quick.brier(sample) + margin)
            if self._try_readings(few, quick.setting).brier(sample) < promise:
                trials.append(self._try_readings(quick.examples, quick.setting))
        slow = min(trials, key=lambda trial: trial.brier(sample))
        return slow if slow.brier(sample) < to_beat else best

    def _try(self, examples: Examples, setting: Setting) -> _Trial:
        duals, left_out = solve(examples, setting)
        rows = np.flatnonzero(examples.labelled)
        calibration = calibrate(terms(left_out[rows]), examples.outcomes[rows])
        method: Method = "embeddings+words" if any(setting.words) else "embeddings"
        return _Trial(method, examples, setting, duals, left_out, calibration, rows)

    def _try_readings(self, examples: Examples, setting: Setting) -> _Trial:
        texts = self._texts.pick(np.arange(len(examples.outcomes)))
        read = readings(self._entailment, texts, self._reading.main_claim)
        self._centre, self._spread = read.mean(axis=0), read.std(axis=0) + 1e-3
        examples = replace(examples, readings=unit((read - self._centre) / self._spread))
        settings = (replace(setting, penalty=penalty) for penalty in _READING_PENALTIES)
        return replace(self._try(examples, Search(examples).best_of(settings)), method="entailment")

    def _fitted(self, trial: _Trial) -> Fit:
        recipe = Recipe(
            question_fingerprint(self._lesson.question),
            trial.method,
            familiar=familiar_from(self._lesson, self._encoded, trial.examples.vectors, self._strangers),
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
            rows=self._lesson.rows,
            duals=trial.duals,
            prior=trial.examples.prior,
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
