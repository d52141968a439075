"""Choose how a model sees its states: the encoder, the fields, and how much of a long one is worth embedding.

All questions share these, so each choice goes by their mean Brier score in cross-validation on a sample.
"""

from collections.abc import Callable, Iterator, Sequence
from typing import Literal

import numpy as np
from msgspec.structs import replace

from judgevet.local.embedding import Embedder, unit
from judgevet.local.engine.models import MINILM, Pretrained
from judgevet.local.engine.runtime import Floats
from judgevet.local.trained.encoded import Encoded, field_texts, picture_views
from judgevet.local.trained.letters import without_courtesies
from judgevet.local.trained.manifest import Features, Field, Pictures
from judgevet.local.training.fields import fields_for
from judgevet.local.training.lessons import Lessons
from judgevet.local.training.search import SEARCH_ROWS, Search
from judgevet.local.training.strangers import STRANGERS
from judgevet.local.zero_shot.formulas import Doubles

_MINILM_DISTANCE = 0.72  # between two strangers, on average
_PICTURE_DISTANCE = 0.25
_SEVERAL_SHARE = 0.25
# With fewer texts than this that go on past a window, nothing shows whether the rest matters, so all is read.
_LONG_TEXTS = 50
_MOST_WINDOWS = 16
_LETTERS = 50  # fewer do not show whether greetings matter
_LEAST_GAIN = 0.001
_LONG_OPENING = 48  # tokens


class FeatureChoice:
    def __init__(self, lessons: Lessons, embedder: Callable[[Pretrained], Embedder]) -> None:
        self._texts, self._lessons = lessons.sample(SEARCH_ROWS)
        self._embedder = embedder
        self._measured: dict[Features, Doubles] = {}
        self._fields = fields_for(lessons.texts.states[: lessons.first_wording]) if any(lessons.texts.texts) else ()
        self._pictures = _pictures_for(lessons.texts.pictures)

    def best(self, encoders: Sequence[Pretrained], *, other_languages: bool) -> Features:
        """The first of the encoders is kept unless another is clearly better."""
        if not self._fields:
            return Features(fields=(), pictures=self._pictures)
        features, *others = (self._first_windows(each, other_languages) for each in encoders)
        if not self._lessons:
            return features
        features = next((other for other in others if self._clearly_better(other, features)), features)
        if self._has_letters() and self._clearly_better(whole := replace(features, courtesies=True), features):
            features = whole  # as for "Is it polite?"
        for position, lengths in enumerate(self._lengths(features.encoder)):
            if np.quantile(lengths, 0.75) >= _LONG_OPENING:
                both = features, _with_field(features, position, words="early")
                features = min(both, key=lambda each: self._errors(each).mean())
            features = self._with_enough_windows(features, position, lengths)
        return features

    def untested(self, model: Pretrained, other_languages: bool) -> Features:
        """With no labels to go by, the start of a long text stands for it."""
        if not self._fields:
            return Features(fields=(), pictures=self._pictures)
        features = self._first_windows(model, other_languages)
        return replace(features, fields=tuple(replace(field, windows=1) for field in features.fields))

    def _first_windows(self, model: Pretrained, other_languages: bool) -> Features:
        window = self._embedder(model).window
        fields = tuple(
            replace(field, windows=1) if self._lessons and (lengths > window).sum() >= _LONG_TEXTS else field
            for field, lengths in zip(self._fields, self._lengths(model), strict=True)
        )
        multilingual = other_languages or set(model.languages) != {"en"}
        entailment: Literal["multilingual", "base"] = "multilingual" if multilingual else "base"
        return Features(model, entailment, self._sharpness(model), fields, self._pictures, courtesies=False)

    def _with_enough_windows(self, features: Features, position: int, lengths: np.ndarray) -> Features:
        """Twice as many are read for as long as that helps, or until too few texts are longer to tell."""
        window = self._embedder(features.encoder).window
        while (windows := features.fields[position].windows) and windows < _MOST_WINDOWS:
            more = _with_field(features, position, windows=2 * windows)
            if (lengths > windows * window).sum() < _LONG_TEXTS:
                return _with_field(features, position, windows=_MOST_WINDOWS)
            if not self._clearly_better(more, features):
                break
            features = more
        return features

    def _by_field(self) -> Iterator[tuple[str, ...]]:
        by_row = (field_texts(self._fields, *each) for each in zip(self._texts.states, self._texts.texts, strict=True))
        return zip(*by_row, strict=True)

    def _has_letters(self) -> bool:
        letters = sum(without_courtesies(text) != text for texts in self._by_field() for text in texts)
        return letters >= _LETTERS

    def _lengths(self, model: Pretrained) -> list[np.ndarray]:
        """By field, each text's number of tokens."""
        return [np.array(list(map(len, self._embedder(model).tokens(texts)))) for texts in self._by_field()]

    def _sharpness(self, model: Pretrained) -> float:
        if model == MINILM:
            return 1.0
        vectors = unit(self._embedder(model).layers(STRANGERS).reshape(len(STRANGERS), -1))
        distance = float(1 - (vectors @ vectors.T)[np.triu_indices(len(STRANGERS), 1)].mean())
        return round(_MINILM_DISTANCE / max(distance, 0.001), 1)

    def _clearly_better(self, features: Features, than: Features) -> bool:
        """By more than the standard error of the difference."""
        gains = self._errors(than) - self._errors(features)
        return bool(gains.mean() > max(_LEAST_GAIN, gains.std() / np.sqrt(len(gains))))

    def _errors(self, features: Features) -> Doubles:
        if features not in self._measured:
            encoded = Encoded(features, self._texts, self._embedder(features.encoder))
            searches = (Search(each.examples(encoded, each.vocabulary(encoded))) for each in self._lessons)
            self._measured[features] = np.concatenate(
                [each.errors(each.examples.even_setting(1.0, 0.5)) for each in searches]
            )
        return self._measured[features]


def _pictures_for(by_row: Sequence[Floats]) -> Pictures | None:
    """Photos of one part on one rig are all much alike, so distances are scaled by those among the examples."""
    with_some = [each for each in by_row if len(each)]
    if not with_some:
        return None
    distances = (1 - float(np.square(view.mean(axis=0)).sum()) for view in picture_views(with_some))
    meaning, early, late = (round(_PICTURE_DISTANCE / max(distance, 0.001), 1) for distance in distances)
    together = sum(len(each) > 1 for each in with_some) >= _SEVERAL_SHARE * len(with_some)
    return Pictures((meaning, early, late), required=len(with_some) == len(by_row), together=together)


def _with_field(features: Features, position: int, **changes: object) -> Features:
    fields: list[Field] = list(features.fields)
    fields[position] = replace(fields[position], **changes)
    return replace(features, fields=tuple(fields))
