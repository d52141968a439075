"""Texts as vectors. Embedding models are trained on short passages and blur longer ones, so they read in windows."""

from collections.abc import Callable, Sequence

import numpy as np
from numpy.typing import NDArray

from judgevet.local.engine.models import Pretrained
from judgevet.local.engine.runtime import Floats, encoder
from judgevet.local.windows import split_windows

TokenArray = NDArray[np.int32]

_WINDOW = 126
_WINDOWS_PER_STEP = 2048


class Embedder:
    """It remembers every text and window, so make one for each piece of work. `progress` is told (done, to do)."""

    def __init__(self, model: Pretrained, progress: Callable[[int, int], None] = lambda done, total: None) -> None:
        self.model, self._encoder, self._progress = model, encoder(model), progress
        self.window = min(_WINDOW, self._encoder.tokenize.room)
        self.end = self._encoder.tokenize.layout.end
        self._tokens: dict[str, TokenArray] = {}
        self._layers: dict[bytes, Floats] = {}

    def tokens(self, texts: Sequence[str]) -> list[TokenArray]:
        new = [text for text in dict.fromkeys(texts) if text not in self._tokens]
        for at in range(0, len(new), _WINDOWS_PER_STEP):
            step = new[at : at + _WINDOWS_PER_STEP]
            self._tokens.update(
                zip(step, (np.array(each, np.int32) for each in self._encoder.tokenize(step)), strict=True)
            )
        return [self._tokens[text] for text in texts]

    def layers(self, texts: Sequence[str], windows: int | None = None) -> Floats:
        """Of shape (texts, 2, width): a unit vector of style, and the model's own, which is of meaning.

        With `windows`, only so many are read, end to end. Otherwise all of a text is, in windows that overlap.
        """
        cut = [self._cut(tokens, windows) for tokens in self.tokens(texts)]
        return unit(np.array([_mean(layers, each) for layers, each in zip(self._read(cut), cut, strict=True)]))

    def meanings(self, texts: Sequence[str], windows: int | None = None) -> Floats:
        return self.layers(texts, windows)[:, -1]

    def window_meanings(self, text: str) -> Floats:
        [layers] = self._read([self._cut(self.tokens([text])[0], None)])
        return unit(np.array(layers)[:, -1])

    def _cut(self, tokens: TokenArray, windows: int | None) -> list[TokenArray]:
        if windows is None or len(tokens) <= self.window:
            return split_windows(tokens, self.window)
        return [tokens[at : at + self.window] for at in range(0, len(tokens), self.window)[:windows]]

    def _read(self, cut: list[list[TokenArray]]) -> list[list[Floats]]:
        keys = [[window.tobytes() for window in windows] for windows in cut]
        new = list(dict.fromkeys(key for each in keys for key in each if key not in self._layers))
        for at in range(0, len(new), _WINDOWS_PER_STEP):
            self._progress(at, len(new))
            step = new[at : at + _WINDOWS_PER_STEP]
            layers = self._encoder.run([[np.frombuffer(key, np.int32).tolist()] for key in step])
            self._layers.update(zip(step, layers, strict=True))
        return [[self._layers[key] for key in each] for each in keys]


def _mean(layers: list[Floats], windows: list[TokenArray]) -> Floats:
    if len(layers) == 1:
        return layers[0]
    return np.asarray(np.average(layers, axis=0, weights=list(map(len, windows))), np.float32)


def unit(vectors: Floats) -> Floats:
    return np.asarray(vectors / np.maximum(np.linalg.norm(vectors, axis=-1, keepdims=True), 1e-12))
