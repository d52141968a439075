"""BERT and its close kin, as ONNX graphs over their published safetensors weights.

A graph takes `ids` of shape (rows, length). All rows have the same length, so there is no padding and no mask.
"""

from collections.abc import Iterator
from typing import Any

import numpy as np
from onnx import TensorProto

from judgevet.errors import ConfigurationError
from judgevet.local.engine.configs import ACTIVATIONS, FAMILIES, Config
from judgevet.local.engine.graph import Array, Graph, Value
from judgevet.local.engine.models import CHECKPOINT_FILE

MOST_TOKENS = 512
_EMBEDDING_ROWS = 4096


class Checkpoint:
    """Tensors by name, whether or not a model was saved inside one with a head, and under BERT's older names too."""

    def __init__(self, tensors: Any, prefix: str) -> None:
        self._tensors = tensors
        self._names: dict[str, str] = {
            name.removeprefix(prefix).replace(".gamma", ".weight").replace(".beta", ".bias"): name
            for name in tensors.keys()  # noqa: SIM118, as it is no mapping
        }

    def __contains__(self, name: str) -> bool:
        return name in self._names

    def tensor(self, name: str) -> Array:
        return np.asarray(self._tensors.get_tensor(self._stored(name)), np.float32)

    def pair(self, name: str) -> tuple[Array, Array]:
        return self.tensor(f"{name}.weight"), self.tensor(f"{name}.bias")

    def lookup(self, graph: Graph, name: str, ids: str) -> str:
        """The rows of a large table, which is stored at half precision."""
        table = self._tensors.get_slice(self._stored(name))
        size = table.get_shape()[0]
        parts = (table[at : min(at + _EMBEDDING_ROWS, size)] for at in range(0, size, _EMBEDDING_ROWS))
        stored = graph.stream((part.astype(np.float16) for part in parts), table.get_shape())
        return graph.op("Cast", graph.op("Gather", stored, ids), to=TensorProto.FLOAT)

    def _stored(self, name: str) -> str:
        if name not in self._names:
            raise ConfigurationError(f"{CHECKPOINT_FILE} lacks {name}")
        return self._names[name]


def split_heads(graph: Graph, x: str, projection: list[tuple[Array, Array]], by_head: Value) -> list[str]:
    """Query, key and value, each of shape (heads, rows, length, head width)."""
    weight, bias = (np.concatenate(parts) for parts in zip(*projection, strict=True))
    joined = graph.op("Reshape", graph.op("Add", graph.dense(x, weight), bias), by_head)
    return graph.split(graph.op("Transpose", joined, perm=[2, 0, 1, 3]), 3)


def attended(graph: Graph, scores: str, value: str, width: int) -> str:
    mixed = graph.op("MatMul", graph.op("Softmax", scores), value)
    return graph.op("Reshape", graph.op("Transpose", mixed, perm=[1, 2, 0, 3]), [-1, width])


class Bert:
    """Hidden states are flat: (rows * length, width). Tokens after the first `separator` are of the second text."""

    projections = ("attention.self.query", "attention.self.key", "attention.self.value")
    attention_output = ("attention.output.dense", "attention.output.LayerNorm")
    head = ("pooler.dense", "Tanh", "classifier")
    score_terms = 1

    def __init__(self, graph: Graph, tensors: Any, config: Config, separator: int) -> None:
        self.graph, self.op, self.config, self._separator = graph, graph.op, config, separator
        self.weights = Checkpoint(tensors, f"{FAMILIES[config.model_type]}.")
        self.head_count, self.width = config.num_attention_heads, config.hidden_size
        if self.weights.tensor("embeddings.LayerNorm.weight").shape != (self.width,) or self.width % self.head_count:
            raise ValueError("the widths differ")
        self.head_width = self.width // self.head_count
        self.grid = self.op("Shape", "ids")
        self.length = self.op("Shape", "ids", start=1)
        self.square = self.op("Concat", self.length, self.length, axis=0)
        self._by_row = self.op("Concat", self.grid, [self.width], axis=0)
        self._by_head = self.op("Concat", self.grid, [3 * self.head_count, self.head_width], axis=0)

    @property
    def first_position(self) -> int:
        return 0

    @property
    def most_tokens(self) -> int:
        return min(MOST_TOKENS, self.config.max_position_embeddings - self.first_position)

    def states(self, *, classifying: bool = False) -> Iterator[str]:
        """The hidden states after each layer. Only the first token reaches a classifier, so the last has no other."""
        x = embedded = self._embedded(classifying)
        for index in range(self.config.num_hidden_layers):
            layer = f"encoder.layer.{index}."
            query, key, value = split_heads(self.graph, x, self.projection(layer), self._by_head)
            first_only = classifying and index == self.config.num_hidden_layers - 1
            if first_only:
                x, query = self.first_token(x), self.op("Slice", query, [0], [1], [2])
            x = self._finish(x, layer, self.scores(layer, query, key, first_only), value)
            if index == 0:
                x = self.after_first_layer(embedded, x)
            yield x

    def logits(self, first_token: str) -> str:
        hidden, activation, output = self.head
        pooled = self.op(activation, self.graph.exact(first_token, *self.weights.pair(hidden)))
        return self.graph.exact(pooled, *self.weights.pair(output))

    def by_row(self, x: str) -> str:
        return self.op("Reshape", x, self._by_row)

    def first_token(self, x: str) -> str:
        return self.op("Gather", self.by_row(x), np.array(0), axis=1)

    def positions(self) -> Array | None:
        return self.weights.tensor("embeddings.position_embeddings.weight")[self.first_position :][:MOST_TOKENS]

    def scores(self, layer: str, query: str, key: str, first_only: bool) -> str:
        return self.op("FusedMatMul", query, key, transB=1)

    def after_first_layer(self, embedded: str, x: str) -> str:
        return x

    def normalised(self, x: Value, name: str) -> str:
        return self.op("LayerNormalization", x, *self.weights.pair(name), epsilon=self.config.layer_norm_eps)

    def projection(self, layer: str) -> list[tuple[Array, Array]]:
        """Query, key and value, with the attention scale folded into the query."""
        (weight, bias), key, value = (self.weights.pair(layer + name) for name in self.projections)
        scale = (self.score_terms * self.head_width) ** -0.5
        return [(weight * scale, bias * scale), key, value]

    def _embedded(self, pairs: bool) -> str:
        op = self.op
        x = self.weights.lookup(self.graph, "embeddings.word_embeddings.weight", "ids")
        places = self.positions()
        if (name := "embeddings.token_type_embeddings.weight") in self.weights:
            kinds = self.weights.tensor(name)
            places = kinds[0] + (np.zeros((MOST_TOKENS, 1), np.float32) if places is None else places)
            if pairs and len(kinds) > 1:
                is_separator = op("Cast", op("Equal", "ids", np.array(self._separator, np.int32)), to=TensorProto.INT32)
                x = op("Add", x, op("Gather", kinds - kinds[0], op("CumSum", is_separator, np.array(1), exclusive=1)))
        if places is not None:
            x = op("Add", x, op("Slice", places, [0], self.length))
        return self.normalised(op("Reshape", x, [-1, self.width]), "embeddings.LayerNorm")

    def _finish(self, x: str, layer: str, scores: str, value: str) -> str:
        """The rest of a layer, from its attention scores."""
        mixed = attended(self.graph, scores, value, self.width)
        x = self._residual(x, mixed, *(layer + name for name in self.attention_output))
        weight, bias = self.weights.pair(f"{layer}intermediate.dense")
        wide = self.op(ACTIVATIONS[self.config.hidden_act], self.graph.dense(x, weight), bias)
        return self._residual(x, wide, f"{layer}output.dense", f"{layer}output.LayerNorm")

    def _residual(self, x: str, update: str, dense: str, norm: str) -> str:
        weight, bias = self.weights.pair(dense)
        # The runtime's fused SkipLayerNormalization is several times slower than these three steps.
        return self.normalised(self.op("Add", self.op("Add", self.graph.dense(update, weight), bias), x), norm)


class Roberta(Bert):
    """Also XLM-R. Positions are counted from just after the id of the padding token."""

    head = ("classifier.dense", "Tanh", "classifier.out_proj")

    @property
    def first_position(self) -> int:
        return (self.config.pad_token_id or 0) + 1


class MPNet(Roberta):
    """Every layer adds the same bias to an attention score, by the bucket of the distance from query to key."""

    projections = ("attention.attn.q", "attention.attn.k", "attention.attn.v")
    attention_output = ("attention.attn.o", "attention.LayerNorm")

    def __init__(self, graph: Graph, tensors: Any, config: Config, separator: int) -> None:
        super().__init__(graph, tensors, config, separator)
        ahead = np.arange(MOST_TOKENS) - np.arange(MOST_TOKENS)[:, None]
        # Each direction has a bucket for each distance below 8, and 8 more that widen by halves of an octave.
        far = np.minimum(15, 2 + np.floor(np.log2(np.maximum(ahead**2, 1))))
        buckets = (16 * (ahead > 0) + np.where(abs(ahead) < 8, abs(ahead), far)).astype(np.int32)
        table = self.weights.tensor("encoder.relative_attention_bias.weight").T[:, None]
        self._bias = self.op("Gather", table, self.op("Slice", buckets, [0, 0], self.square), axis=2)

    def scores(self, layer: str, query: str, key: str, first_only: bool) -> str:
        bias = self.op("Slice", self._bias, [0], [1], [2]) if first_only else self._bias
        return self.op("Add", super().scores(layer, query, key, first_only), bias)
