"""Run SigLIP on pictures and captions. Its files are fetched, and each tower is loaded, only when first needed."""

import threading
from collections.abc import Callable, Sequence
from functools import cache
from typing import Any

import numpy as np
import tokenizers
from PIL.Image import Image, Resampling

from judgevet.errors import ErrorKind, ProviderRequestError
from judgevet.local.engine.cores import map_on_cores
from judgevet.local.engine.models import CAPTION_TOKENS, GRAPH_FILE, PICTURE_SIDE, SIGLIP, TOKENIZER_FILE, VISION_FILE
from judgevet.local.engine.runtime import Floats, open_graph, ready_folder
from judgevet.local.engine.store import loading
from judgevet.pictures import opened

_CORNER = 0.55
_END, _PADDING = 1, 0
_loading = threading.Lock()


def picture_vectors[Picture](pictures: Sequence[Picture], read: Callable[[Picture], bytes]) -> Floats:
    """Of shape (pictures, 3, width): meaning, then detail. There is only a file for each core in memory."""
    return np.array(map_on_cores(lambda picture: _looked_at(opened(read(picture), 2 * PICTURE_SIDE)), pictures))


def corner_meanings(data: bytes) -> Floats:
    """Of the four corners, which overlap a little. In the whole, the model sees little but the main subject."""
    picture = opened(data, 4 * PICTURE_SIDE)
    width, height = picture.size
    spans = (0, _CORNER), (1 - _CORNER, 1)
    boxes = [(left * width, top * height, right * width, low * height) for left, right in spans for top, low in spans]
    return np.array(map_on_cores(lambda box: _looked_at(picture, box)[0], boxes))


def _looked_at(picture: Image, box: tuple[float, float, float, float] | None = None) -> Floats:
    """It is stretched to a square, as in the model's training."""
    with _loading:
        tower = _tower(VISION_FILE)
    pixels = np.asarray(picture.resize((PICTURE_SIDE, PICTURE_SIDE), Resampling.BILINEAR, box))
    return np.asarray(tower.run(None, {"pixels": pixels[None]})[0][0])


def caption_vectors(captions: Sequence[str]) -> Floats:
    with _loading:
        tower, tokenizer = _tower(GRAPH_FILE), _tokenizer()
    rows = []
    for caption, encoded in zip(captions, tokenizer.encode_batch(captions, add_special_tokens=False), strict=True):
        if len(encoded.ids) >= CAPTION_TOKENS:
            raise ProviderRequestError(
                f"the description {caption!r:.60}... is over the image model's limit of {CAPTION_TOKENS - 1} tokens; "
                "shorten it to what can be seen, or train a model",
                kind=ErrorKind.CAPABILITY,
            )
        rows.append(np.array([[*encoded.ids, _END, *[_PADDING] * CAPTION_TOKENS][:CAPTION_TOKENS]], np.int32))
    return np.array(map_on_cores(lambda ids: tower.run(None, {"ids": ids})[0][0], rows))


@cache
def _tower(graph: str) -> Any:
    return open_graph(ready_folder(SIGLIP), graph)


@cache
def _tokenizer() -> tokenizers.Tokenizer:
    folder = ready_folder(SIGLIP)
    with loading(folder):
        tokenizer = tokenizers.Tokenizer.from_file(str(folder / TOKENIZER_FILE))
    tokenizer.no_padding()
    tokenizer.encode_special_tokens = True
    return tokenizer
