"""States as a trained model sees them: a vector and the words of each field, and three vectors of pictures."""

from collections.abc import Iterator, Mapping, Sequence

import numpy as np
from numpy.typing import NDArray

from judgevet.local.embedding import Embedder, unit
from judgevet.local.engine.runtime import Floats
from judgevet.local.prose import prose, spaced
from judgevet.local.texts import NO_PICTURES, Integers, Texts
from judgevet.local.trained.grams import Grams
from judgevet.local.trained.letters import without_courtesies
from judgevet.local.trained.manifest import Features, Field
from judgevet.state import State

_ALL = slice(None)


def members(state: Mapping[str, object], path: str = "") -> Iterator[tuple[str, object]]:
    """An object's values by their dotted paths, in which case and spacing do not count."""
    for key, value in state.items():
        name = path + spaced(str(key)).casefold()
        if isinstance(value, Mapping) and value:
            yield from members(value, f"{name}.")
        else:
            yield name, value


def field_texts(fields: Sequence[Field], state: State, text: str) -> list[str]:
    """`text` is the whole state as prose. Every member goes to one field, so nothing is dropped."""
    if len(fields) == 1 or not isinstance(state, Mapping):
        return [text, *[""] * (len(fields) - 1)]
    parts: list[list[str]] = [[] for _ in fields]
    for key, value in sorted(members(state), key=lambda member: (member[0] not in fields[0].keys, member[0])):
        position = next((position for position, field in enumerate(fields) if key in field.keys), 0)
        if value not in (None, "", [], {}):
            parts[position].append(prose(value if fields[position].keys == (key,) else {key: value}))
    return [" ".join(each) for each in parts]


class Encoded:
    """`grams` are by field, and `vectors` by field and then by view of the pictures. What is absent has zeros."""

    def __init__(self, features: Features, texts: Texts, embedder: Embedder | None = None) -> None:
        self.features, self.texts = features, texts
        self.vectors: list[Floats] = []
        self.grams: list[Grams] = []
        self._shares = np.zeros((len(features.fields), len(texts)), np.float32)
        if features.fields:
            self._encode_fields(embedder or Embedder(features.encoder))
        if features.pictures:
            self.vectors += picture_views(texts.pictures)

    def likeness(self, examples: Sequence[Floats], rows: Integers | slice = _ALL) -> list[Floats]:
        """For each of the `vectors`, of shape (texts, examples)."""
        parts = zip(self.vectors, examples, self.features.sharpness_by_part, strict=True)
        return [likeness(vectors[rows], theirs, sharpness) for vectors, theirs, sharpness in parts]

    def of_text(self, likeness: Sequence[Floats], rows: Integers | slice = _ALL) -> Floats:
        """The mean likeness over the fields in which a row has prose. Pictures with no text need none."""
        if len(likeness) == 1:
            return likeness[0]
        bare = (self._shares[:, rows].sum(axis=0) == 0) & self._has_pictures()[rows]
        weighed = (share[rows, None] * each for share, each in zip(self._shares, likeness, strict=False))
        return np.asarray(sum(weighed, np.zeros_like(likeness[0])) + bare[:, None])

    def of_pictures(self, likeness: Sequence[Floats], rows: Integers | slice = _ALL) -> Floats:
        """The mean likeness over the views. Text with no pictures needs none."""
        views = likeness[len(self.features.fields) :]
        return np.where(self._has_pictures()[rows, None], np.mean(views, axis=0), np.float32(1))

    def _has_pictures(self) -> NDArray[np.bool_]:
        return np.array([len(each) > 0 for each in self.texts.pictures])

    def _encode_fields(self, embedder: Embedder) -> None:
        fields, texts = self.features.fields, self.texts
        by_row = (field_texts(fields, *each) for each in zip(texts.states, texts.texts, strict=True))
        for position, (field, parts) in enumerate(zip(fields, zip(*by_row, strict=True), strict=True)):
            tokens = embedder.tokens(parts)
            filled = np.array(list(map(bool, parts)), np.float32)
            embedded = parts if self.features.courtesies else list(map(without_courtesies, parts))
            self.vectors.append(
                unit(embedder.layers(embedded, field.windows).reshape(len(parts), -1)) * filled[:, None]
            )
            self.grams.append(Grams(position, field, tokens, embedder.end))
            texts.tokens_read += list(map(len, tokens))
            self._shares[position] = filled * field.prose
        self._shares /= np.maximum(self._shares.sum(axis=0), 1)


def picture_views(by_row: Sequence[Floats]) -> list[Floats]:
    """Several pictures have their mean meaning, and the most of each detail, so that a flaw in one still counts."""
    views = np.zeros((len(by_row), *NO_PICTURES.shape[1:]), np.float32)
    for row, pictures in enumerate(by_row):
        if len(pictures):
            views[row, 0], views[row, 1:] = unit(pictures[:, 0]).mean(axis=0), pictures[:, 1:].max(axis=0)
    return list(np.ascontiguousarray(unit(views).swapaxes(0, 1)))


def likeness(vectors: Floats, examples: Floats, sharpness: float) -> Floats:
    cosines = vectors @ examples.T
    return cosines if sharpness == 1 else np.asarray(1 - sharpness * (1 - cosines))
