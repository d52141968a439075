"""A trained model in memory, and its arrays on disk."""

import hashlib
from collections.abc import Collection, Mapping
from dataclasses import fields
from pathlib import Path
from typing import Any

import msgspec
import numpy as np
from safetensors import SafetensorError
from safetensors import numpy as safetensors

from judgevet.files import replacing
from judgevet.state import State, state_fingerprint

from .heads import Weights
from .manifest import MANIFEST_FILE, Manifest, Recipe, damaged
from .runtime import Floats

# The large arrays lose nothing that matters at half precision.
_HALVED = ("vectors", "readings", "gram_weights")
_FINGERPRINT_BYTES = 16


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
            self.vectors = arrays["vectors"]
            self.weights = {
                name: Weights(**{field.name: arrays[f"{name}.{field.name}"] for field in fields(Weights)})
                for name, recipe in manifest.questions.items()
                if recipe.method != "zero-shot"
            }
            self._states = {state.tobytes().hex() for state in arrays["states"]}
        except (OSError, SafetensorError, KeyError):
            raise damaged(manifest.arrays_file) from None
        self.recipes, self.window_words = manifest.questions, manifest.window_words

    def has_seen(self, state: State) -> bool:
        return state_fingerprint(state) in self._states


def save(
    folder: Path,
    recipes: dict[str, Recipe],
    weights: Mapping[str, Weights],
    vectors: Floats,
    states: Collection[str],
    window_words: int,
) -> Manifest:
    fingerprints = np.frombuffer(bytes.fromhex("".join(sorted(states))), np.uint8).reshape(-1, _FINGERPRINT_BYTES)
    arrays = {"vectors": vectors, "states": fingerprints}
    arrays |= {f"{name}.{field}": array for name, each in weights.items() for field, array in vars(each).items()}
    data = safetensors.save(
        {
            name: np.ascontiguousarray(array, np.float16 if name.endswith(_HALVED) else None)
            for name, array in arrays.items()
        }
    )
    manifest = Manifest(arrays_sha256=hashlib.sha256(data).hexdigest(), window_words=window_words, questions=recipes)
    described = msgspec.json.format(msgspec.json.encode(manifest)) + b"\n"
    for name, content in ((manifest.arrays_file, data), (MANIFEST_FILE, described)):
        with replacing(folder / name, private=False) as file:
            file.write(content)
    return manifest
