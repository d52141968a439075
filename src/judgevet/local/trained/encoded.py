"""States as a trained model sees them: a vector and the words of each field."""

from collections.abc import Iterator, Mapping, Sequence

import numpy as np

from judgevet.local.embedding import Embedder, unit
from judgevet.local.engine.runtime import Floats
from judgevet.local.prose import prose, spaced
from judgevet.local.texts import Integers, Texts
from judgevet.local.trained.grams import Grams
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
    """`vectors` and `grams` are by field. An empty field's vector is zero."""

    def __init__(self, features: Features, texts: Texts, embedder: Embedder | None = None) -> None:
        self.features, self.texts = features, texts
        embedder = embedder or Embedder(features.encoder)
        by_row = (field_texts(features.fields, *each) for each in zip(texts.states, texts.texts, strict=True))
        self.vectors: list[Floats] = []
        self.grams: list[Grams] = []
        counted = []
        for position, (field, parts) in enumerate(zip(features.fields, zip(*by_row, strict=True), strict=True)):
            tokens = embedder.tokens(parts)
            filled = np.array(list(map(bool, parts)), np.float32)
            self.vectors.append(unit(embedder.layers(parts, field.windows).reshape(len(parts), -1)) * filled[:, None])
            self.grams.append(Grams(position, field, tokens, embedder.end))
            texts.tokens_read += list(map(len, tokens))
            counted.append(filled * field.prose)
        self._shares = np.array(counted) / np.maximum(sum(counted), 1)

    def likeness(self, examples: Sequence[Floats], rows: Integers | slice = _ALL) -> list[Floats]:
        """By field, of shape (texts, examples)."""
        by_field = zip(self.vectors, examples, strict=True)
        return [likeness(vectors[rows], theirs, self.features.sharpness) for vectors, theirs in by_field]

    def overall(self, likeness: Sequence[Floats], rows: Integers | slice = _ALL) -> Floats:
        """The mean likeness over the fields in which a text has prose."""
        if len(likeness) == 1:
            return likeness[0]
        return np.asarray(sum(share[rows, None] * each for share, each in zip(self._shares, likeness, strict=True)))


def likeness(vectors: Floats, examples: Floats, sharpness: float) -> Floats:
    cosines = vectors @ examples.T
    return cosines if sharpness == 1 else np.asarray(1 - sharpness * (1 - cosines))
