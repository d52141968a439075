"""From labelled rows to a saved model: choose an encoder, set rows aside, and fit every question on the rest."""

from collections.abc import Callable, Iterator
from functools import cache
from pathlib import Path
from typing import NamedTuple

import numpy as np

from judgevet.datasets.rows import Row
from judgevet.errors import InputError, ProviderRequestError
from judgevet.local.embedding import Embedder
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
from judgevet.local.training.split import Split
from judgevet.local.zero_shot.premises import Tokenized
from judgevet.local.zero_shot.reading import Reading
from judgevet.photos import Photo
from judgevet.questions import Questions

# More rows than this that cannot be used point to a mistake, such as the wrong column.
_MOST_LEFT_OUT = 0.1
_PHOTOS_PER_STEP = 32


class Learnt(NamedTuple):
    """`doubts` are by question, and then by the id of a training row."""

    manifest: Manifest
    reports: dict[str, QuestionReport]
    doubts: dict[str, dict[object, Doubt]]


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
        self._embedder = cache(lambda model: Embedder(model, encoding))
        texts = [prose(row.state) for row in rows if row.state]
        self.other_languages = bool(texts) and has_other_languages(texts)
        self._encoders = [chosen] if chosen else [MULTILINGUAL_MINILM, MINILM] if self.other_languages else [MINILM]
        for row in rows:
            self._check(row)
        self.left_out = [row for row in rows if row.error]
        self._rows = [row for row in rows if not row.error]
        if len(self.left_out) > _MOST_LEFT_OUT * len(rows):
            first = self.left_out[0]
            raise InputError(f"{first.error} ({len(self.left_out):,} of {len(rows):,} rows fail)", kind=first.kind)

    def split(self, holdout: float, seed: int) -> Split:
        return Split(self._rows, holdout, seed, self._translations() if self.other_languages else ())

    def learn(self, split: Split, questions: Questions, folder: Path, *, fast: bool) -> Learnt:
        photos = list({photo.sha256: photo for row in split.trained for photo in row.item.photos}.values())
        lessons = Lessons(split.trained, split.families, questions, self._picture_vectors(photos))
        features = FeatureChoice(lessons, self._embedder).best(self._encoders, other_languages=self.other_languages)
        embedder = self._embedder(features.encoder) if features.fields else None
        encoded = Encoded(features, lessons.texts, embedder)
        strangers = None if embedder is None else encoded_strangers(features, embedder)
        fits, reports, doubts = {}, {}, {}
        for name, lesson in lessons.by_question.items():
            self._progress(f"Learning {name!r}")
            fit = fits[name] = Fitting(lesson, encoded, strangers).fit(fast=fast)
            doubts[name] = doubts_about(name, lesson, fit, split.trained, lessons.places)
            unlabelled = sum(name not in (row.expected or ()) for row in split.trained)
            reports[name] = question_report(lesson, fit, doubts[name], unlabelled)
        recipes = {name: fit.recipe for name, fit in fits.items()}
        weights = {name: fit.weights for name, fit in fits.items() if fit.weights is not None}
        seen = seen_arrays(split.sketches, split.boilerplate, [photo.look for photo in photos])
        words = [len(lessons.texts.texts[place].split()) for place in lessons.places]
        window_words = max(SHORTEST_WINDOW, int(np.quantile(words, 0.95)))
        return Learnt(save(folder, features, recipes, weights, encoded.vectors, seen, window_words), reports, doubts)

    def _picture_vectors(self, photos: list[Photo]) -> dict[str, Floats]:
        vectors: list[Floats] = []
        for at in range(0, len(photos), _PHOTOS_PER_STEP):
            self._progress(f"Encoding: {at:,} of {len(photos):,} images")
            vectors += list(picture_vectors(photos[at : at + _PHOTOS_PER_STEP], Photo.read))
        return {photo.sha256: each for photo, each in zip(photos, vectors, strict=True)}

    def _check(self, row: Row) -> None:
        try:
            for model in self._encoders if prose(row.state).strip() else ():
                checked_prose(row.state, encoder(model).tokenize)
        except ProviderRequestError as error:
            row.fail(error)

    def _translations(self) -> Iterator[tuple[str, str]]:
        by_text = {prose(row.state): row.item.fingerprint for row in self._rows if not row.item.photos}
        fingerprints = list(by_text.values())
        for one, other in translations(list(by_text), self._embedder(self._encoders[0])):
            yield fingerprints[one], fingerprints[other]
