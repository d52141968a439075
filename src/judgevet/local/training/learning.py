"""From labelled rows to a saved model: choose an encoder, set rows aside, and fit every question on the rest."""

from collections.abc import Callable, Iterator, Sequence
from functools import cache
from pathlib import Path
from typing import NamedTuple

import numpy as np

from judgevet.datasets.rows import Row
from judgevet.errors import InputError, ProviderRequestError
from judgevet.local.embedding import Embedder, unit
from judgevet.local.engine.models import ENTAILMENT, MINILM, MULTILINGUAL_MINILM, Pretrained
from judgevet.local.engine.runtime import Floats, encoder
from judgevet.local.engine.tokens import offline_tokenizer
from judgevet.local.engine.vision import picture_vectors
from judgevet.local.prose import prose
from judgevet.local.texts import checked_prose
from judgevet.local.trained.encoded import Encoded
from judgevet.local.trained.manifest import SHORTEST_WINDOW, Manifest
from judgevet.local.trained.model import save
from judgevet.local.trained.seen import seen_arrays
from judgevet.local.training.doubts import Doubt, doubts_about, question_report
from judgevet.local.training.familiar import encoded_strangers
from judgevet.local.training.features import FeatureChoice
from judgevet.local.training.fitting import Fitting
from judgevet.local.training.languages import has_other_languages, translations
from judgevet.local.training.lessons import Lessons
from judgevet.local.training.reports import QuestionReport
from judgevet.local.training.ridge import mean_kernels
from judgevet.local.training.split import Split
from judgevet.local.zero_shot.premises import Tokenized
from judgevet.local.zero_shot.reading import Reading
from judgevet.photos import Photo
from judgevet.questions import Questions

# More rows than this that cannot be used point to a mistake, such as the wrong column.
_MOST_LEFT_OUT = 0.1
_PHOTOS_PER_STEP = 32
_SELF_TRAINING_ROWS = 7000


class Learnt(NamedTuple):
    """`doubts` are by question, and then by the id of a training row."""

    manifest: Manifest
    reports: dict[str, QuestionReport]
    doubts: dict[str, dict[object, Doubt]]


class Pool(NamedTuple):
    """The two `kernels` are of meaning and of words, between every two texts. Each text also has one unit vector."""

    lessons: Lessons
    kernels: list[Floats]
    vectors: Floats


def _photos_of(rows: Sequence[Row]) -> list[Photo]:
    return list({photo.sha256: photo for row in rows for photo in row.item.photos}.values())


def require_askable(questions: Questions) -> None:
    """Any question may keep its zero-shot answer, so it has to be within that model's limits."""
    for name, question in questions.items():
        Tokenized(Reading(name, question), offline_tokenizer(ENTAILMENT))


class Learning:
    """`chosen` is the user's encoder, if they named one."""

    def __init__(self, rows: list[Row], chosen: Pretrained | None, progress: Callable[[str], None]) -> None:
        def encoding(done: int, total: int) -> None:
            progress(f"Encoding: {done:,} of {total:,} passages")

        self._progress = progress
        self._pictures: dict[str, Floats] = {}
        self._embedder = cache(lambda model: Embedder(model, encoding))
        texts = [prose(row.state) for row in rows if row.state]
        self.other_languages = bool(texts) and has_other_languages(texts)
        self._encoders = [chosen] if chosen else [MULTILINGUAL_MINILM, MINILM] if self.other_languages else [MINILM]
        self._rows = self.usable(rows)
        self.left_out = [row for row in rows if row.error]
        if len(self.left_out) > _MOST_LEFT_OUT * len(rows):
            first = self.left_out[0]
            raise InputError(f"{first.error} ({len(self.left_out):,} of {len(rows):,} rows fail)", kind=first.kind)

    def split(self, holdout: float, seed: int) -> Split:
        return Split(self._rows, holdout, seed, self._translations() if self.other_languages else ())

    def pool(self, rows: Sequence[Row], questions: Questions) -> Pool:
        """For learning again and again from rows whose labels are still to come."""
        lessons = self._lessons(rows, [row.item.fingerprint for row in rows], questions)
        features = FeatureChoice(lessons, self._embedder).untested(self._encoders[0], self.other_languages)
        encoded = Encoded(features, lessons.texts, self._embedder(features.encoder) if features.fields else None)
        lesson = next(iter(lessons.by_question.values())).of_all(len(lessons.texts))
        examples = lesson.examples(encoded, lesson.vocabulary(encoded))
        return Pool(lessons, mean_kernels(examples), unit(np.hstack(encoded.vectors)))

    def learn(
        self, split: Split, questions: Questions, folder: Path, *, fast: bool, unlabelled: Sequence[Row] = ()
    ) -> Learnt:
        others = unlabelled[: max(0, _SELF_TRAINING_ROWS - len(split.trained))]
        lessons = self._lessons(
            [*split.trained, *others], [*split.families, *(row.item.fingerprint for row in others)], questions
        )
        places = lessons.places[: len(split.trained)]
        features = FeatureChoice(lessons, self._embedder).best(self._encoders, other_languages=self.other_languages)
        embedder = self._embedder(features.encoder) if features.fields else None
        encoded = Encoded(features, lessons.texts, embedder)
        strangers = None if embedder is None else encoded_strangers(features, embedder)
        fits, reports, doubts = {}, {}, {}
        for name, lesson in lessons.by_question.items():
            self._progress(f"Learning {name!r}")
            fit = fits[name] = Fitting(lesson, encoded, strangers).fit(fast=fast, self_training=bool(others))
            doubts[name] = doubts_about(name, lesson, fit, split.trained, places)
            without = sum(name not in (row.expected or ()) for row in split.trained)
            reports[name] = question_report(lesson, fit, doubts[name], without)
        recipes = {name: fit.recipe for name, fit in fits.items()}
        weights = {name: fit.weights for name, fit in fits.items() if fit.weights is not None}
        seen = seen_arrays(split.sketches, split.boilerplate, [photo.look for photo in _photos_of(split.trained)])
        words = [len(lessons.texts.texts[place].split()) for place in lessons.places]
        window_words = max(SHORTEST_WINDOW, int(np.quantile(words, 0.95)))
        return Learnt(save(folder, features, recipes, weights, encoded.vectors, seen, window_words), reports, doubts)

    def _lessons(self, rows: Sequence[Row], families: Sequence[str], questions: Questions) -> Lessons:
        photos = [photo for photo in _photos_of(rows) if photo.sha256 not in self._pictures]
        for at in range(0, len(photos), _PHOTOS_PER_STEP):
            self._progress(f"Encoding: {at:,} of {len(photos):,} images")
            step = photos[at : at + _PHOTOS_PER_STEP]
            self._pictures.update(zip((photo.sha256 for photo in step), picture_vectors(step, Photo.read), strict=True))
        return Lessons(rows, families, questions, self._pictures)

    def usable(self, rows: list[Row]) -> list[Row]:
        """One that is too long gets its error."""
        for row in rows:
            try:
                for model in self._encoders if prose(row.state).strip() else ():
                    checked_prose(row.state, encoder(model).tokenize)
            except ProviderRequestError as error:
                row.fail(error)
        return [row for row in rows if not row.error]

    def _translations(self) -> Iterator[tuple[str, str]]:
        by_text = {prose(row.state): row.item.fingerprint for row in self._rows if not row.item.photos}
        fingerprints = list(by_text.values())
        for one, other in translations(list(by_text), self._embedder(self._encoders[0])):
            yield fingerprints[one], fingerprints[other]
