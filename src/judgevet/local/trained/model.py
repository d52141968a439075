"""A trained model in memory, and its arrays on disk."""

import hashlib
from collections.abc import Mapping, Sequence
from dataclasses import fields
from pathlib import Path
from typing import Any

import msgspec
import numpy as np
from safetensors import SafetensorError
from safetensors import numpy as safetensors

from judgevet.local.engine.runtime import Floats
from judgevet.local.trained.grams import gram_keys
from judgevet.local.trained.heads import Weights
from judgevet.local.trained.manifest import MANIFEST_FILE, Features, Manifest, Recipe, damaged
from judgevet.local.trained.seen import SeenStates
from judgevet.media import ImageAttachment
from judgevet.outputs import FileKind, replacing
from judgevet.state import State

# The large arrays lose nothing that matters at half precision.
_HALVED = ("vectors", "readings", "gram_weights")
# Both go into a new folder, and replace nothing. The arrays reveal much of the rows.
_ARRAYS = FileKind("a new file", lambda path: False)
_MANIFEST = FileKind("a new file", lambda path: False, private=False)


class Trained:
    def __init__(self, folder: Path, manifest: Manifest) -> None:
        try:
            data = (folder / manifest.arrays_file).read_bytes()
            if hashlib.sha256(data).hexdigest() != manifest.arrays_sha256:
                raise damaged(manifest.arrays_file)
            arrays: dict[str, Any] = {
                name: array.astype(np.float32) if name.endswith(_HALVED) else array
                for name, array in safetensors.load(data).items()
            }
            if manifest.judgevet_model == 1:
                arrays |= _from_format_1(arrays)
            self.vectors = [arrays[f"{part}.vectors"] for part in range(len(manifest.features.sharpness_by_part))]
            self.weights = {
                name: Weights(**{field.name: arrays[f"{name}.{field.name}"] for field in fields(Weights)})
                for name, recipe in manifest.questions.items()
                if recipe.method != "zero-shot"
            }
            self._seen = SeenStates(arrays)
        except OSError, SafetensorError, KeyError:
            raise damaged(manifest.arrays_file) from None
        self.recipes, self.window_words, self.features = manifest.questions, manifest.window_words, manifest.features

    def has_seen(self, state: State, images: Sequence[ImageAttachment] = ()) -> bool:
        return any(self._seen.has_picture(image.data) for image in images) if images else state in self._seen


def _from_format_1(arrays: Mapping[str, Any]) -> dict[str, Any]:
    """It has one field and no pictures, and gives a token 16 bits."""
    migrated = {"0.vectors": arrays["vectors"]}
    for name, keys in arrays.items():
        if name.endswith(".grams"):
            migrated[name] = gram_keys(0, keys >> 16, keys & 0xFFFF)
            migrated[name.removesuffix("grams") + "field_weights"] = np.ones(1, np.float32)
            migrated[name.removesuffix("grams") + "familiar_picture"] = np.empty(0, np.float32)
    return migrated


def save(
    folder: Path,
    features: Features,
    recipes: dict[str, Recipe],
    weights: Mapping[str, Weights],
    vectors: Sequence[Floats],
    seen: Mapping[str, Any],
    window_words: int,
) -> Manifest:
    arrays = {**seen, **{f"{part}.vectors": each for part, each in enumerate(vectors)}}
    arrays |= {f"{name}.{field}": array for name, each in weights.items() for field, array in vars(each).items()}
    data = safetensors.save(
        {
            name: np.ascontiguousarray(array, np.float16 if name.endswith(_HALVED) else None)
            for name, array in arrays.items()
        }
    )
    manifest = Manifest(
        arrays_sha256=hashlib.sha256(data).hexdigest(), window_words=window_words, questions=recipes, features=features
    )
    described = msgspec.json.format(msgspec.json.encode(manifest)) + b"\n"
    for name, kind, content in ((manifest.arrays_file, _ARRAYS, data), (MANIFEST_FILE, _MANIFEST, described)):
        with replacing(folder / name, kind) as file:
            file.write(content)
    return manifest
