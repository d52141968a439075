"""Choose, by cross-validation, how to answer one question, and fit that.

Embeddings and word n-grams are always tried. The entailment model is some twenty times slower to answer with, so a
method that needs it must do clearly better, unless training did not even beat its zero-shot answer.
"""

from dataclasses import dataclass, replace
from itertools import product

import numpy as np
from scipy.sparse import csr_array

from judgevet.local.engine.runtime import Floats
from judgevet.local.texts import Integers, Texts, unit
from judgevet.local.trained.heads import FADE, LEAST_TRUST, Weights, familiarity, readings, terms
from judgevet.local.trained.manifest import Method, Recipe
from judgevet.local.training.ridge import Calibration, Examples, Setting, accuracy, brier, calibrate, solve
from judgevet.local.zero_shot.formulas import Doubles
from judgevet.local.zero_shot.model import pooled_log_odds
from judgevet.local.zero_shot.options import SHORTLIST, is_taxonomy
from judgevet.local.zero_shot.reading import Reading
from judgevet.local.zero_shot.scores import softmax
from judgevet.questions import Noul, Question

FEWEST_EXAMPLES = 10
_SETTINGS = [Setting(*each) for each in product((0.0, 0.15, 0.5, 1.5), (0.1, 0.5, 2.5))]
_READING_PENALTIES = (2.0, 6.0, 18.0)
_SEARCH_ROWS = 2000
_VOCABULARY = 100_000
# The slow methods are compared on a sample, which is smaller where rows are long or labels many.
_SAMPLE_ROWS = 30, 400
_SAMPLE_TOKENS = 120_000
_CLEAR_GAIN = 0.02
# Of the examples, each set against the others, at most these shares would fade and would get "cannot tell".
_FADING_SHARE, _UNFAMILIAR_SHARE = 0.1, 0.025
_SURELY_FAMILIAR = 0.65
_NONE = np.empty(0, np.float32)


@dataclass(frozen=True)
class Fit:
    recipe: Recipe
    weights: Weights | None = None
    accuracy: float | None = None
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
    """`rows` are the question's examples among `texts`, in random order, followed by its labels' own wording."""

    def __init__(
        self, question: Question, texts: Texts, rows: Integers, outcomes: Integers, families: Integers, labelled: int
    ) -> None:
        self._question, self._all_texts, self._rows = question, texts, rows
        self._outcomes, self._families, self._labelled = outcomes, families, labelled
        self._texts = texts.pick(rows)
        self._reading = Reading("", question)
        self._claim = self._reading.main_claim

    def fit(self, fingerprint: str, *, fast: bool) -> Fit:
        if not self._labelled:
            return Fit(Recipe(fingerprint, "zero-shot"))
        sample = self._sample()
        truth = self._outcomes[sample]
        zero_shot = pooled_log_odds(self._texts.pick(sample), self._question)
        untrained = accuracy(softmax(zero_shot), truth)
        best = self._choose(sample, zero_shot, fast) if self._can_learn() else None
        if best is None:
            return Fit(Recipe(fingerprint, "zero-shot"), None, untrained, untrained, len(sample))
        recipe = Recipe(
            fingerprint,
            best.method,
            familiar=self._familiar(best.examples.vectors),
            zero_shot_weight=float(best.calibration.weights[2:].sum()),
            claim=self._claim if best.method == "entailment" else None,
        )
        trained = accuracy(best.calibration.shares, self._outcomes[best.rows])
        return Fit(recipe, self._weights(best), trained, untrained, len(sample))

    def _can_learn(self) -> bool:
        counts = np.bincount(self._outcomes[: self._labelled])
        return self._labelled >= FEWEST_EXAMPLES and int((counts >= 2).sum()) >= 2

    def _sample(self) -> Integers:
        claims = min(len(self._reading.claims), SHORTLIST)
        fewest, most = _SAMPLE_ROWS
        costs = [claims * (len(text) // 4 + 15) for text in self._texts.texts[: min(most, self._labelled)]]
        return np.arange(min(len(costs), max(fewest, int((np.cumsum(costs) <= _SAMPLE_TOKENS).sum()))))

    def _choose(self, sample: Integers, zero_shot: Doubles, fast: bool) -> _Trial | None:
        """The best trained method, or None where the zero-shot answer is best."""
        examples = self._examples()
        quick = self._try(examples, self._search(examples, _SETTINGS))
        if fast:
            return quick
        truth = self._outcomes[sample]
        margin = _CLEAR_GAIN + 1 / len(sample)
        untrained = brier(softmax(zero_shot), truth)
        # A question that the zero-shot model would refuse has to be learnt.
        best = quick if quick.brier(sample) < untrained or self._reading.instructions.unusable else None
        to_beat = min(quick.brier(sample), untrained) - margin
        if to_beat <= 0:
            return best
        blend = calibrate([*terms(quick.left_out[sample]), zero_shot], truth)
        trials = [replace(quick, method="blend", calibration=blend, rows=sample)]
        if not is_taxonomy(self._question):
            # Reading every example is slow, so it must first show promise with the sample alone to learn from.
            few = examples.pick(sample)
            promise = min(self._try(few, quick.setting).brier(sample) - margin, quick.brier(sample) + margin)
            if self._try_readings(few, quick.setting).brier(sample) < promise:
                trials.append(self._try_readings(examples, quick.setting))
        slow = min(trials, key=lambda trial: trial.brier(sample))
        return slow if slow.brier(sample) < to_beat else best

    def _examples(self) -> Examples:
        rows, keys, _ = self._all_texts.grams
        grams, counts = np.unique(keys[np.isin(rows, self._rows)], return_counts=True)
        kept = np.sort(np.argsort(-counts, kind="stable")[:_VOCABULARY])
        self._grams = grams[kept]
        self._rarity = (1 + np.log((1 + len(self._rows)) / (1 + counts[kept]))).astype(np.float32)
        starts, columns, values = self._all_texts.weigh_grams(self._grams, self._rarity)
        weighed = csr_array((values, columns, starts), shape=(len(self._all_texts), len(kept)))
        outcomes = 2 if isinstance(self._question, Noul) else len(self._question.criteria)
        labelled = np.arange(len(self._rows)) < self._labelled
        vectors = self._all_texts.vectors[self._rows]
        return Examples(vectors, weighed[self._rows], self._outcomes, self._families, labelled, outcomes)

    def _search(self, examples: Examples, settings: list[Setting]) -> Setting:
        few = examples.pick(np.flatnonzero((np.arange(len(examples.labelled)) < _SEARCH_ROWS) | ~examples.labelled))
        return min(settings, key=lambda setting: (trial := self._try(few, setting)).brier(trial.rows))

    def _try(self, examples: Examples, setting: Setting) -> _Trial:
        duals, left_out = solve(examples, setting)
        rows = np.flatnonzero(examples.labelled)
        calibration = calibrate(terms(left_out[rows]), examples.outcomes[rows])
        method: Method = "embeddings+words" if setting.word_weight else "embeddings"
        return _Trial(method, examples, setting, duals, left_out, calibration, rows)

    def _try_readings(self, examples: Examples, setting: Setting) -> _Trial:
        read = readings(self._texts.pick(np.arange(len(examples.outcomes))), self._claim)
        self._centre, self._spread = read.mean(axis=0), read.std(axis=0) + 1e-3
        examples = replace(examples, readings=unit((read - self._centre) / self._spread))
        settings = [replace(setting, penalty=penalty) for penalty in _READING_PENALTIES]
        return replace(self._try(examples, self._search(examples, settings)), method="entailment")

    def _familiar(self, vectors: Floats) -> float:
        known = []
        for rows in np.array_split(np.arange(min(self._labelled, _SEARCH_ROWS)), 8):
            likeness = vectors[rows] @ vectors.T
            likeness[self._families[rows, None] == self._families] = -1
            known.append(familiarity(likeness))
        fading, unfamiliar = np.quantile(np.concatenate(known), [_FADING_SHARE, _UNFAMILIAR_SHARE]).tolist()
        return max(-1.0, min(fading, unfamiliar + FADE * (1 - LEAST_TRUST), _SURELY_FAMILIAR))

    def _weights(self, trial: _Trial) -> Weights:
        words, read = trial.setting.word_weight, trial.examples.readings
        return Weights(
            rows=self._rows,
            duals=trial.duals,
            prior=trial.examples.prior,
            slopes=trial.calibration.weights[:2].astype(np.float32),
            bias=trial.calibration.bias.astype(np.float32),
            grams=self._grams if words else self._grams[:0],
            rarity=self._rarity if words else _NONE,
            gram_weights=words * (trial.examples.grams.T @ trial.duals) if words else _NONE,
            readings=_NONE if read is None else read,
            reading_centre=_NONE if read is None else self._centre,
            reading_spread=_NONE if read is None else self._spread,
        )
