"""Run SigLIP on pictures and captions. Its files are fetched, and each tower is loaded, only when first needed."""

import threading
from collections.abc import Callable, Sequence
from functools import cache
from typing import Any, TypeVar

import numpy as np
import tokenizers

from judgevet.errors import ErrorKind, ProviderRequestError
from judgevet.local.engine.cores import map_on_cores
from judgevet.local.engine.models import CAPTION_TOKENS, GRAPH_FILE, PICTURE_SIDE, SIGLIP, TOKENIZER_FILE, VISION_FILE
from judgevet.local.engine.runtime import Floats, open_graph, ready_folder
from judgevet.local.engine.store import loading
from judgevet.pictures import opened

_Picture = TypeVar("_Picture")
_END, _PADDING = 1, 0
_loading = threading.Lock()


def picture_vectors(pictures: Sequence[_Picture], read: Callable[[_Picture], bytes]) -> Floats:
    """Of shape (pictures, 3, width): meaning, then detail. There is only a file for each core in memory."""
    with _loading:
        tower = _tower(VISION_FILE)

    def run(picture: _Picture) -> Floats:
        return np.asarray(tower.run(None, {"pixels": pixels(read(picture))[None]})[0][0])

    return np.array(map_on_cores(run, pictures))


def pixels(data: bytes) -> Any:
    """The whole picture, stretched to a square as the model was trained on."""
    from PIL.Image import Resampling

    return np.asarray(opened(data, 2 * PICTURE_SIDE).resize((PICTURE_SIDE, PICTURE_SIDE), Resampling.BILINEAR))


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
