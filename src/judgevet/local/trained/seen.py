"""The states that a model was trained on. An answer about one of them, or a near copy, is no test of the model."""

from collections.abc import Mapping, Sequence
from itertools import chain
from typing import Any

import numpy as np

from judgevet.items import Item
from judgevet.near_copies import CopyIndex, Sketch, copies_among, lookup_keys, sketch_of
from judgevet.pictures import as_array, is_copy, look_of
from judgevet.state import State

_FINGERPRINT_BYTES = 16


def seen_arrays(sketches: Mapping[str, Sketch], boilerplate: frozenset[int], looks: Sequence[bytes]) -> dict[str, Any]:
    """The sketches are stored with their index, which would otherwise have to be built at every start."""
    states = sorted(sketches)
    in_order = [sketches[state] for state in states]
    filed = sorted((key, position) for key, held in CopyIndex(in_order).positions.items() for position in held)
    return {
        "states": np.frombuffer(bytes.fromhex("".join(states)), np.uint8).reshape(-1, _FINGERPRINT_BYTES),
        "looks": as_array(looks),
        "boilerplate": np.array(sorted(boilerplate), np.uint32),
        "letters": np.array([sketch.letters for sketch in in_order], np.uint64),
        "pairs": np.fromiter(chain.from_iterable(sketch.pairs for sketch in in_order), np.uint32),
        "pair_starts": np.cumsum([0, *(len(sketch.pairs) for sketch in in_order)]),
        "lookup_keys": np.array([key for key, _ in filed], np.uint64),
        "lookup_positions": np.array([position for _, position in filed], np.uint32),
    }


class SeenStates:
    """A model that was stored without sketches knows only exact copies."""

    def __init__(self, arrays: Mapping[str, Any]) -> None:
        self._arrays = arrays
        self._states = {state.tobytes().hex() for state in arrays["states"]}
        self._boilerplate = frozenset(arrays["boilerplate"].tolist()) if "boilerplate" in arrays else None

    def __contains__(self, state: State) -> bool:
        if Item(state).fingerprint in self._states:
            return True
        if self._boilerplate is None:
            return False
        sketch = sketch_of(state, self._boilerplate)
        keys, wanted = self._arrays["lookup_keys"], np.array(lookup_keys(sketch), np.uint64)
        spans = zip(
            keys.searchsorted(wanted, "left").tolist(), keys.searchsorted(wanted, "right").tolist(), strict=True
        )
        filed = [self._arrays["lookup_positions"][start:end].tolist() for start, end in spans]
        return bool(copies_among(sketch, filed, self._sketch_at))

    def has_picture(self, data: bytes) -> bool:
        return "looks" in self._arrays and is_copy(as_array([look_of(data)])[0], self._arrays["looks"])

    def _sketch_at(self, position: int) -> Sketch:
        start, end = self._arrays["pair_starts"][position : position + 2]
        return Sketch(int(self._arrays["letters"][position]), self._arrays["pairs"][start:end].tolist())
