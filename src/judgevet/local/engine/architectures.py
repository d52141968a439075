"""The transformers that we run, as ONNX graphs over their published safetensors weights.

A graph takes `ids` of shape (rows, length). All rows have the same length, so there is no padding and no mask.
"""

from abc import ABC, abstractmethod
from pathlib import Path
from typing import Any

import msgspec
import numpy as np
from onnx import TensorProto
from safetensors import safe_open

from judgevet.local.engine.graph import Array, Graph, write_probe
from judgevet.local.engine.models import GRAPH_FILE, PROBE_FILE, WEIGHTS_FILE

_EMBEDDING_ROWS = 4096


class Config(msgspec.Struct):
    """The sizes in a model's config.json."""

    hidden_size: int
    num_hidden_layers: int
    num_attention_heads: int
    layer_norm_eps: float


class _Encoder(ABC):
    """What BERT and its descendants share. Hidden states are flat: (rows * length, width)."""

    prefix = ""
    score_terms = 1
    projections = ("attention.self.query", "attention.self.key", "attention.self.value")

    def __init__(self, graph: Graph, checkpoint: Any, config: Config) -> None:
        self.graph, self.op, self._checkpoint = graph, graph.op, checkpoint
        self.layers, self.head_count = config.num_hidden_layers, config.num_attention_heads
        self.width, self.epsilon = config.hidden_size, config.layer_norm_eps
        self.head_width = self.width // self.head_count
        self.grid = self.op("Shape", "ids")
        self.length = self.op("Shape", "ids", start=1)
        self.by_row = self.op("Concat", self.grid, [self.width], axis=0)
        self._by_head = self.op("Concat", self.grid, [3 * self.head_count, self.head_width], axis=0)

    @abstractmethod
    def write(self, folder: Path) -> None: ...

    def tensor(self, name: str) -> Array:
        return np.asarray(self._checkpoint.get_tensor(name), np.float32)

    def pair(self, name: str) -> tuple[Array, Array]:
        return self.tensor(f"{name}.weight"), self.tensor(f"{name}.bias")

    def words(self) -> str:
        table = self._checkpoint.get_slice(f"{self.prefix}embeddings.word_embeddings.weight")
        size = table.get_shape()[0]
        parts = (table[at : min(at + _EMBEDDING_ROWS, size)] for at in range(0, size, _EMBEDDING_ROWS))
        stored = self.graph.stream((part.astype(np.float16) for part in parts), table.get_shape())
        return self.op("Cast", self.op("Gather", stored, "ids"), to=TensorProto.FLOAT)

    def embed(self, summed: str) -> str:
        flat = self.op("Reshape", summed, [-1, self.width])
        scale, shift = self.pair(f"{self.prefix}embeddings.LayerNorm")
        return self.op("LayerNormalization", flat, scale, shift, epsilon=self.epsilon)

    def projection(self, layer: str) -> list[tuple[Array, Array]]:
        """Query, key and value, with the attention scale folded into the query."""
        (weight, bias), key, value = (self.pair(layer + name) for name in self.projections)
        scale = (self.score_terms * self.head_width) ** -0.5
        return [(weight * scale, bias * scale), key, value]

    def heads(self, x: str, layer: str) -> list[str]:
        """Query, key and value, each of shape (heads, rows, length, head width)."""
        weight, bias = (np.concatenate(parts) for parts in zip(*self.projection(layer), strict=True))
        joined = self.op("Reshape", self.op("Add", self.graph.dense(x, weight), bias), self._by_head)
        return self.graph.split(self.op("Transpose", joined, perm=[2, 0, 1, 3]), 3)

    def finish(self, x: str, layer: str, scores: str, value: str) -> str:
        """The rest of a layer, from its attention scores."""
        mixed = self.op("MatMul", self.op("Softmax", scores), value)
        mixed = self.op("Reshape", self.op("Transpose", mixed, perm=[1, 2, 0, 3]), [-1, self.width])
        x = self._residual(x, mixed, f"{layer}attention.output.dense", f"{layer}attention.output.LayerNorm")
        weight, bias = self.pair(f"{layer}intermediate.dense")
        wide = self.op("BiasGelu", self.graph.dense(x, weight), bias)
        return self._residual(x, wide, f"{layer}output.dense", f"{layer}output.LayerNorm")

    def _residual(self, x: str, update: str, dense: str, norm: str) -> str:
        weight, bias = self.pair(dense)
        # The runtime's fused SkipLayerNormalization is several times slower than these three steps.
        x = self.op("Add", self.op("Add", self.graph.dense(update, weight), bias), x)
        return self.op("LayerNormalization", x, *self.pair(norm), epsilon=self.epsilon)


class _MiniLM(_Encoder):
    """Gives the mean token after the fourth layer, which tells style, and after the last, which tells meaning."""

    def write(self, folder: Path) -> None:
        places = self.tensor("embeddings.position_embeddings.weight")
        places = places + self.tensor("embeddings.token_type_embeddings.weight")[0]
        x = self.embed(self.op("Add", self.words(), self.op("Slice", places, [0], self.length)))
        means = []
        for index in range(self.layers):
            layer = f"encoder.layer.{index}."
            query, key, value = self.heads(x, layer)
            x = self.finish(x, layer, self.op("FusedMatMul", query, key, transB=1), value)
            if index in (3, 5):
                means.append(self.op("ReduceMean", self.op("Reshape", x, self.by_row), [1]))
        self.graph.save(folder / GRAPH_FILE, self.op("Concat", *means, axis=1))


class _Deberta(_Encoder):
    """Gives the log-odds of entailment, followed by the first token's last hidden state.

    An attention score adds two terms for the distance between query and key, whose projections are worked out here.
    """

    prefix = "deberta."
    score_terms = 3
    projections = ("attention.self.query_proj", "attention.self.key_proj", "attention.self.value_proj")

    def write(self, folder: Path) -> None:
        op = self.op
        distances = self._distance_embeddings()
        reach, of_query, of_key = self._distance_lookups()
        x = self.embed(self.words())
        for index in range(self.layers):
            layer = f"deberta.encoder.layer.{index}."
            query, key, value = self.heads(x, layer)
            if index == self.layers - 1:
                # Only the first token reaches the classifier.
                x = op("Gather", op("Reshape", x, self.by_row), np.array(0), axis=1)
                query, of_query, of_key = (op("Slice", each, [0], [1], [2]) for each in (query, of_query, of_key))
            as_query, as_key = (
                op(
                    "Slice",
                    (distances @ weight.T + bias).T.reshape(self.head_count, -1, 512).astype(np.float32),
                    *reach,
                    [2],
                )
                for weight, bias in self.projection(layer)[:2]
            )
            scores = op("FusedMatMul", query, key, transB=1)
            scores = op("Add", scores, self._by_distance(query, as_key, of_query))
            scores = op("Add", scores, self._by_distance(key, as_query, of_key))
            x = self.finish(x, layer, scores, value)
        weight, bias = self.pair("pooler.dense")
        pooled = op("BiasGelu", op("MatMul", x, weight.T), bias)
        weight, bias = self.pair("classifier")
        log_odds = op("Add", op("MatMul", pooled, (weight[0] - weight[1])[:, None]), bias[:1] - bias[1:])
        self.graph.save(folder / GRAPH_FILE, op("Concat", log_odds, x, axis=1))

    def _distance_embeddings(self) -> Array:
        table = self.tensor("deberta.encoder.rel_embeddings.weight").astype(np.float64)
        scale, shift = self.pair("deberta.encoder.LayerNorm")
        spread = np.sqrt(table.var(axis=1, keepdims=True) + self.epsilon)
        return np.asarray((table - table.mean(axis=1, keepdims=True)) / spread * scale + shift)

    def _distance_lookups(self) -> tuple[tuple[str, str], str, str]:
        """The range of distance buckets that this length uses, and where each (query, key) finds its two terms."""
        op = self.op
        place = np.arange(512, dtype=np.int32)
        behind = place[:, None] - place
        far = 128 + np.ceil(np.log(np.maximum(abs(behind), 128) / 128) / np.log(511 / 128) * 127)
        buckets = (256 + np.sign(behind) * np.where(abs(behind) <= 128, abs(behind), far)).astype(np.int32)
        square = op("Concat", self.length, self.length, axis=0)
        used = op("Slice", buckets, [0, 0], square)
        low, high = (op(kind, op("Reshape", used, [-1])) for kind in ("ReduceMin", "ReduceMax"))
        high = op("Add", high, np.array(1, np.int32))
        starts = op("Mul", op("Slice", place, [0], self.length), op("Sub", high, low))
        used = op("Sub", used, low)
        shape = op("Concat", [self.head_count], self.grid, self.length, axis=0)
        of_query, of_key = (op("Expand", op("Add", used, op("Unsqueeze", starts, [axis])), shape) for axis in (1, 0))
        return (op("Cast", low, to=TensorProto.INT64), op("Cast", high, to=TensorProto.INT64)), of_query, of_key

    def _by_distance(self, tokens: str, buckets: str, lookup: str) -> str:
        op = self.op
        products = op("MatMul", op("Reshape", tokens, [self.head_count, -1, self.head_width]), buckets)
        flat_lookup = op("Reshape", lookup, [0, 0, -1])
        products = op("Reshape", products, op("Concat", op("Shape", lookup, end=2), [-1], axis=0))
        return op("Reshape", op("GatherElements", products, flat_lookup, axis=2), op("Shape", lookup))


_ARCHITECTURES: dict[str, type[_Encoder]] = {"deberta": _Deberta, "minilm": _MiniLM}


def build(architecture: str, config: Path, checkpoint: Path, folder: Path) -> None:
    sizes = msgspec.json.decode(config.read_bytes(), type=Config)
    with safe_open(checkpoint, "numpy") as tensors, (folder / WEIGHTS_FILE).open("wb") as weights:
        _ARCHITECTURES[architecture](Graph(weights), tensors, sizes).write(folder)
        write_probe(weights, folder / PROBE_FILE)
