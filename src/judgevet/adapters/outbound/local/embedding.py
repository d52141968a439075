"""Sentence embeddings of whole texts."""

from collections.abc import Sequence

import numpy as np

from .runtime import Floats, encoder
from .store import Pretrained
from .windows import split_windows

# The embedding models were trained on short passages, and blur longer ones.
_WINDOW = 126


def embed_windows(model: Pretrained, texts: Sequence[str]) -> list[Floats]:
    """For each text, a unit vector for each of its windows."""
    runner = encoder(model)
    windows = [split_windows(tokens, _WINDOW) for tokens in runner.tokenize(texts)]
    vectors = unit(runner.run([[window] for each in windows for window in each]))
    return np.split(vectors, np.cumsum([len(each) for each in windows[:-1]], dtype=int))


def embed(model: Pretrained, texts: Sequence[str]) -> Floats:
    return pooled(embed_windows(model, texts))


def pooled(windows: Sequence[Floats]) -> Floats:
    return unit(np.array([each[0] if len(each) == 1 else each.mean(axis=0) for each in windows]))


def unit(vectors: Floats) -> Floats:
    return np.asarray(vectors / np.linalg.norm(vectors, axis=1, keepdims=True))
