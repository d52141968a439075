"""The languages of the rows, and which rows are translations of each other.

A multilingual model that learnt one translation knows the answer to the others. Like near copies, they would vouch for
each other in cross-validation and in the holdout, though they share no words.
"""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from itertools import combinations

import numpy as np

from judgevet.local.embedding import Embedder
from judgevet.local.engine.models import MINILM
from judgevet.local.engine.runtime import Floats, encoder
from judgevet.local.zero_shot.grounds import Grounds, identifier

_SAMPLE_ROWS, _OPENING_CHARACTERS = 1000, 600
_FOREIGN_SHARE = 0.02
_LANGUAGE_ROWS = 10
# Two texts are translations if each is the other's nearest in its language, they are close, and their next few are
# farther by a margin. Both are shares of the mean distance between two texts.
_CLOSE, _MARGIN, _NEXT = 0.33, 0.15, 4
_ROWS_PER_BLOCK = 1024


def has_other_languages(texts: Sequence[str]) -> bool:
    """Whether more than a stray few are not in English."""
    sample = texts[:: -(-len(texts) // _SAMPLE_ROWS)]
    grounds = Grounds(encoder(MINILM).tokenize)
    return sum(grounds.is_foreign(text[:_OPENING_CHARACTERS]) for text in sample) >= _FOREIGN_SHARE * len(sample)


def translations(texts: Sequence[str], embedder: Embedder) -> Iterator[tuple[int, int]]:
    """Pairs of positions among distinct texts."""
    by_language = defaultdict(list)
    for position, text in enumerate(texts):
        by_language[identifier().classify(text[:_OPENING_CHARACTERS])[0]].append(position)
    languages = [positions for positions in by_language.values() if len(positions) >= _LANGUAGE_ROWS]
    if len(languages) < 2:
        return
    vectors = embedder.meanings(texts, 1)
    usual = 1 - np.square(vectors.mean(axis=0)).sum()
    for these, those in combinations(languages, 2):
        nearest, margins = _nearest(vectors[these], vectors[those])
        back, margins_back = _nearest(vectors[those], vectors[these])
        distances = 1 - (vectors[these] * vectors[those][nearest]).sum(axis=1)
        paired = (back[nearest] == np.arange(len(these))) & (distances <= _CLOSE * usual)
        paired &= (margins + margins_back[nearest]) / 2 >= _MARGIN * usual
        yield from ((these[one], those[nearest[one]]) for one in np.flatnonzero(paired))


def _nearest(vectors: Floats, others: Floats) -> tuple[np.ndarray, Floats]:
    nearest, margins = [], []
    for at in range(0, len(vectors), _ROWS_PER_BLOCK):
        likeness = vectors[at : at + _ROWS_PER_BLOCK] @ others.T
        top = np.sort(np.partition(likeness, -_NEXT - 1, axis=1)[:, -_NEXT - 1 :], axis=1)
        nearest.append(likeness.argmax(axis=1))
        margins.append(top[:, -1] - top[:, :-1].mean(axis=1))
    return np.concatenate(nearest), np.concatenate(margins)
