"""States as prose, with what the models make of them worked out once for all questions."""

from collections.abc import Callable, Sequence
from itertools import chain
from typing import Generic, TypeVar

import numpy as np
from numpy.typing import NDArray

from judgevet import limits
from judgevet.errors import ErrorKind, ProviderRequestError
from judgevet.local.engine.models import MINILM, Pretrained
from judgevet.local.engine.runtime import Floats, encoder
from judgevet.local.engine.tokens import Tokenize, Tokens
from judgevet.local.prose import prose
from judgevet.local.windows import split_windows
from judgevet.state import State, require_content, state_text

# The embedding model was trained on short passages, and blurs longer ones.
_EMBEDDING_WINDOW = 126
# Normalising can turn one character into eighteen. Text shorter than this is within the limit even then.
_SURELY_SHORT = limits.LOCAL_STATE_TOKENS // 20
# JSON spends up to six characters on one. Longer than this, it is refused without the time of turning it into prose.
_SURELY_LONG = 6 * limits.LOCAL_STATE_CHARACTERS

Integers = NDArray[np.int64]
_Value = TypeVar("_Value")


def readable(state: State, reader: Pretrained) -> str:
    return checked_prose(state, lambda texts: encoder(reader).tokenize(texts))


def checked_prose(state: State, tokenize: Tokenize) -> str:
    """The state as the models read it, if it is within their limits."""
    if len(state_text(require_content(state))) <= _SURELY_LONG:
        text = prose(state)
        if len(text) <= _SURELY_SHORT:
            return text
        if len(text) <= limits.LOCAL_STATE_CHARACTERS and len(tokenize([text])[0]) <= limits.LOCAL_STATE_TOKENS:
            return text
    raise ProviderRequestError(
        f"the state is over the local model's limit of {limits.LOCAL_STATE_TOKENS:,} tokens or "
        f"{limits.LOCAL_STATE_CHARACTERS:,} characters; split it, and judge the parts",
        kind=ErrorKind.TOO_LONG,
    )


class _once(Generic[_Value]):
    """functools.cached_property without the lock that, in Python 3.11, makes every request wait for a long one."""

    def __init__(self, compute: Callable[["Texts"], _Value]) -> None:
        self._compute = compute

    def __get__(self, texts: "Texts", owner: type) -> _Value:
        value = self._compute(texts)
        setattr(texts, self._compute.__name__, value)
        return value


class Texts:
    """`states` are what the texts were made from."""

    def __init__(self, texts: Sequence[str], states: Sequence[State] | None = None) -> None:
        self.texts, self.states = texts, texts if states is None else states
        self.tokens_read = np.zeros(len(texts), int)

    def __len__(self) -> int:
        return len(self.texts)

    def pick(self, rows: Integers) -> "Texts":
        return Texts([self.texts[row] for row in rows], [self.states[row] for row in rows])

    @_once
    def embedding_tokens(self) -> list[Tokens]:
        return encoder(MINILM).tokenize(self.texts)

    @_once
    def _layers_by_window(self) -> list[Floats]:
        windows = [[[each] for each in split_windows(tokens, _EMBEDDING_WINDOW)] for tokens in self.embedding_tokens]
        self.tokens_read += [len(tokens) for tokens in self.embedding_tokens]
        return encoder(MINILM).run_groups(windows)

    @_once
    def _layers(self) -> Floats:
        return unit(pooled(self._layers_by_window))

    def window_meanings(self, row: int) -> Floats:
        return unit(self._layers_by_window[row][:, -1])

    @property
    def meanings(self) -> Floats:
        """The embedding model's own sentence vectors."""
        return self._layers[:, -1]

    @_once
    def vectors(self) -> Floats:
        """Unit vectors of style and meaning."""
        return unit(self._layers.reshape(len(self), -1))

    @_once
    def grams(self) -> tuple[Integers, Integers, Floats]:
        """Each text's distinct tokens and pairs of tokens, in order of text: the row, a key, and a damped count."""
        ended = [[*tokens, MINILM.separator] for tokens in self.embedding_tokens]
        tokens = np.fromiter(chain.from_iterable(ended), np.int64)
        previous = np.roll(tokens, 1)
        rows = np.repeat(np.arange(len(self)), [len(each) for each in ended]) << 32
        found, counts = np.unique([rows | tokens, rows | previous << 16 | tokens], return_counts=True)
        return found >> 32, found & 0xFFFFFFFF, (1 + np.log(counts)).astype(np.float32)

    def weigh_grams(self, known: Integers, rarity: Floats) -> tuple[Integers, Integers, Floats]:
        """TF-IDF as sparse rows: where each row starts, columns and values. Grams not `known` only dilute the rest."""
        rows, keys, counts = self.grams
        columns = np.minimum(np.searchsorted(known, keys), len(known) - 1)
        found = known[columns] == keys
        values = counts * np.where(found, rarity[columns], rarity.max())
        values /= np.sqrt(np.bincount(rows, values**2))[rows]
        return np.searchsorted(rows[found], np.arange(len(self) + 1)), columns[found], values[found]


def pooled(groups: Sequence[Floats]) -> Floats:
    return np.array([group[0] if len(group) == 1 else group.mean(axis=0) for group in groups])


def unit(vectors: Floats) -> Floats:
    return np.asarray(vectors / np.maximum(np.linalg.norm(vectors, axis=-1, keepdims=True), 1e-12))
