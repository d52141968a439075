"""Run a pretrained model on token sequences. A sequence's output does not depend on those run with it."""

import os
import threading
from collections import defaultdict
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from judgevet.errors import needs_extra
from judgevet.local.engine.cores import CORES, map_on_cores
from judgevet.local.engine.models import GRAPH_FILE, PROBE_FILE, Pretrained
from judgevet.local.engine.store import cached_folder, loading, writing_to_cache
from judgevet.local.engine.tokens import Tokenizer, Tokens

# ONNX Runtime reports usage to its maker unless this is set before it starts.
os.environ.setdefault("ORT_DISABLE_TELEMETRY", "1")

import onnxruntime

Floats = NDArray[np.float32]

# Enough to keep the integer kernels busy, and few enough to stay in the CPU's cache.
_TOKENS_PER_RUN = 256


class Encoder:
    def __init__(self, model: Pretrained) -> None:
        self.model = model
        folder = ready_folder(model)
        with ThreadPoolExecutor(1) as pool:
            tokenizer = pool.submit(Tokenizer, model, folder)
            self._session = open_graph(folder, GRAPH_FILE)
            self.tokenize = tokenizer.result()

    def run(self, inputs: Sequence[Sequence[Tokens]], columns: slice = slice(None)) -> Floats:
        """One row of output for each input, which is one segment of tokens or a pair of them."""
        sequences = [self.tokenize.marked(segments) for segments in inputs]
        lengths = list(map(len, sequences))
        by_length = defaultdict(list)
        for index, length in enumerate(lengths):
            by_length[length].append(index)
        budget = min(_TOKENS_PER_RUN, sum(lengths) // CORES)
        runs = []
        for length, indexes in sorted(by_length.items(), reverse=True):
            size = max(1, budget // length)
            runs += [indexes[at : at + size] for at in range(0, len(indexes), size)]

        def run_one(indexes: list[int]) -> Floats:
            ids = np.array([sequences[index] for index in indexes], np.int32)
            return np.array(self._session.run(None, {"ids": ids})[0][:, columns])

        outputs = np.concatenate(map_on_cores(run_one, runs))
        return outputs[np.argsort(np.concatenate(runs))]

    def run_groups(self, groups: Sequence[Sequence[Sequence[Tokens]]], columns: slice = slice(None)) -> list[Floats]:
        """The outputs of each group of inputs."""
        outputs = self.run([segments for group in groups for segments in group], columns)
        return np.split(outputs, np.cumsum([len(group) for group in groups[:-1]], dtype=int))


def ready_folder(model: Pretrained) -> Path:
    """The model's folder in the cache, downloaded and built if this is its first use."""
    folder = cached_folder(model)
    with writing_to_cache():
        if not folder.is_dir():
            with needs_extra("local"):
                from judgevet.local.engine.first_use import install
            install(model)
    return folder


def open_graph(folder: Path, name: str) -> onnxruntime.InferenceSession:
    with loading(folder):
        return _open_session(folder / name, unsigned=_overflows(folder / PROBE_FILE))


def _open_session(graph: Path, *, unsigned: bool = False) -> onnxruntime.InferenceSession:
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = 1
    options.enable_mem_pattern = False
    options.log_severity_level = 4
    # The graphs are already as they should run, and optimising them again only slows the start.
    levels = onnxruntime.GraphOptimizationLevel
    options.graph_optimization_level = levels.ORT_ENABLE_EXTENDED if unsigned else levels.ORT_DISABLE_ALL
    options.add_session_config_entry("session.x64quantprecision", str(int(unsigned)))
    return onnxruntime.InferenceSession(graph, options, providers=["CPUExecutionProvider"], enable_fallback=False)


def _overflows(probe: Path) -> bool:
    """On x86 without VNNI, kernels for signed weights saturate. Unsigned ones are exact there, but much slower."""
    [sums] = _open_session(probe).run(None, {"ids": np.full((8, 32), 255, np.int32)})
    return bool((sums != 32 * 255 * 127).any())


_loaded: dict[Pretrained, Encoder] = {}
_loading = threading.Lock()


def encoder(model: Pretrained) -> Encoder:
    """The process's one copy of a model, loaded on first use."""
    with _loading:
        if model not in _loaded:
            _loaded[model] = Encoder(model)
        return _loaded[model]


def token_count(segments: Sequence[Tokens]) -> int:
    return 1 + sum(len(segment) + 1 for segment in segments)
