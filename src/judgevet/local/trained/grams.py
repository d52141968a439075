"""Word features: a text's tokens and pairs of tokens. An encoder's tokens also split languages that have no spaces."""

from collections.abc import Sequence

import numpy as np

from judgevet.local.embedding import TokenArray
from judgevet.local.engine.runtime import Floats
from judgevet.local.texts import Integers
from judgevet.local.trained.manifest import Field

_TOKEN_BITS = 21
_KEY_BITS = 45  # two tokens and a field, which leaves the rest of 63 bits for a row
# A word's weight falls with the root of its place, by 30% over this many tokens.
_OPENING = 16


def gram_keys(field: int, previous: Integers | int, tokens: Integers) -> Integers:
    """A lone token has 0 for the one before it."""
    return np.asarray((field << _TOKEN_BITS | previous) << _TOKEN_BITS | tokens)


class Grams:
    """Each text's distinct grams in one field, in order of text: their `rows` and `keys`."""

    def __init__(self, position: int, field: Field, texts: Sequence[TokenArray], end: int) -> None:
        self._field, self._texts = field, len(texts)
        lengths = np.array([len(each) + 1 for each in texts])
        tokens = np.concatenate([part for each in texts for part in (each, [end])], dtype=np.int64)
        rows = np.repeat(np.arange(len(texts)), lengths) << _KEY_BITS
        keyed = [rows | gram_keys(position, previous, tokens) for previous in (0, np.roll(tokens, 1))]
        if field.words == "often":
            found, counts = np.unique(keyed, return_counts=True)
            self._weights = (1 + np.log(counts)).astype(np.float32)
        else:
            found, first = np.unique(keyed, return_index=True)
            places = first % len(tokens) - (np.cumsum(lengths) - lengths)[found >> _KEY_BITS]
            self._weights = ((1 + places / _OPENING) ** -0.5).astype(np.float32)
        self.rows: Integers = found >> _KEY_BITS
        self.keys: Integers = found & (1 << _KEY_BITS) - 1

    def vocabulary(self, rows: Integers, size: int) -> tuple[Integers, Floats]:
        """The commonest grams among these rows, in order, and the rarity of each."""
        keys, counts = np.unique(self.keys[np.isin(self.rows, rows)], return_counts=True)
        kept = np.sort(np.argsort(-counts, kind="stable")[:size])
        return keys[kept], (1 + np.log((1 + len(rows)) / (1 + counts[kept]))).astype(np.float32)

    def weighed(self, known: Integers, rarity: Floats) -> tuple[Integers, Integers, Floats]:
        """TF-IDF as sparse rows: where each row starts, columns and values. Grams not `known` only dilute the rest."""
        columns = np.minimum(np.searchsorted(known, self.keys), len(known) - 1)
        found = known[columns] == self.keys
        rarities = np.where(found, rarity[columns], rarity.max())
        # An opening says most with its common words: "how do I", "is it possible".
        values = self._weights * (rarities if self._field.words == "often" else np.sqrt(rarities))
        values /= np.sqrt(np.bincount(self.rows, values**2))[self.rows]
        return np.searchsorted(self.rows[found], np.arange(self._texts + 1)), columns[found], values[found]
