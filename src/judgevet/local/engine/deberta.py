"""DeBERTa-v2 and v3. An attention score adds two terms for the distance between query and key.

Their projections do not depend on the text, so they are worked out here, once.
"""

from typing import Any

import numpy as np
from onnx import TensorProto

from judgevet.local.engine.architectures import MOST_TOKENS, Bert
from judgevet.local.engine.configs import Config
from judgevet.local.engine.graph import Array, Graph


class Deberta(Bert):
    projections = ("attention.self.query_proj", "attention.self.key_proj", "attention.self.value_proj")
    head = ("pooler.dense", "Gelu", "classifier")
    score_terms = 3

    def __init__(self, graph: Graph, tensors: Any, config: Config, separator: int) -> None:
        super().__init__(graph, tensors, config, separator)
        self._distances = self._distance_embeddings()
        self._reach, self._lookups = self._distance_lookups()

    def positions(self) -> Array | None:
        return super().positions() if self.config.position_biased_input else None

    def scores(self, layer: str, query: str, key: str, first_only: bool) -> str:
        of_query, of_key = (self.op("Slice", each, [0], [1], [2]) if first_only else each for each in self._lookups)
        as_query, as_key = (self._projected(weight, bias) for weight, bias in self.projection(layer)[:2])
        scores = self.op("Add", super().scores(layer, query, key, first_only), self._term(query, as_key, of_query))
        return self.op("Add", scores, self._term(key, as_query, of_key))

    def after_first_layer(self, embedded: str, x: str) -> str:
        """Version 2 adds a convolution of the embeddings."""
        config, op = self.config, self.op
        if not config.conv_kernel_size:
            return x
        by_channel = op("Transpose", self.by_row(embedded), perm=[0, 2, 1])
        pads = [(config.conv_kernel_size - 1) // 2] * 2
        local = op("Conv", by_channel, *self.weights.pair("encoder.conv.conv"), pads=pads, group=config.conv_groups)
        local = op("Reshape", op("Transpose", op(config.conv_act.title(), local), perm=[0, 2, 1]), [-1, self.width])
        return self.normalised(op("Add", x, local), "encoder.conv.LayerNorm")

    def _distance_embeddings(self) -> Array:
        table = self.weights.tensor("encoder.rel_embeddings.weight").astype(np.float64)
        scale, shift = self.weights.pair("encoder.LayerNorm")
        spread = np.sqrt(table.var(axis=1, keepdims=True) + self.config.layer_norm_eps)
        return np.asarray((table - table.mean(axis=1, keepdims=True)) / spread * scale + shift)

    def _projected(self, weight: Array, bias: Array) -> str:
        table = (self._distances @ weight.T + bias).T.reshape(self.head_count, self.head_width, -1)
        return self.op("Slice", table.astype(np.float32), *self._reach, [2])

    def _buckets(self) -> Array:
        """Near distances have a bucket each, and far ones share buckets that widen."""
        span, near = self.config.position_buckets, self.config.position_buckets // 2
        limit = self.config.max_relative_positions
        farthest = (limit if limit > 0 else self.config.max_position_embeddings) - 1
        behind = np.arange(MOST_TOKENS)[:, None] - np.arange(MOST_TOKENS)
        far = near + np.ceil(np.log(np.maximum(abs(behind), near) / near) / np.log(farthest / near) * (near - 1))
        buckets = span + np.sign(behind) * np.where(abs(behind) <= near, abs(behind), far)
        return np.asarray(np.clip(buckets, 0, 2 * span - 1), np.int32)

    def _distance_lookups(self) -> tuple[list[str], list[str]]:
        """The range of distance buckets that this length uses, and where each (query, key) finds its two terms."""
        op = self.op
        used = op("Slice", self._buckets(), [0, 0], self.square)
        low, high = (op(kind, op("Reshape", used, [-1])) for kind in ("ReduceMin", "ReduceMax"))
        high = op("Add", high, np.array(1, np.int32))
        starts = op("Mul", op("Slice", np.arange(MOST_TOKENS, dtype=np.int32), [0], self.length), op("Sub", high, low))
        used = op("Sub", used, low)
        shape = op("Concat", [self.head_count], self.grid, self.length, axis=0)
        lookups = [op("Expand", op("Add", used, op("Unsqueeze", starts, [axis])), shape) for axis in (1, 0)]
        return [op("Cast", end, to=TensorProto.INT64) for end in (low, high)], lookups

    def _term(self, tokens: str, buckets: str, lookup: str) -> str:
        op = self.op
        products = op("MatMul", op("Reshape", tokens, [self.head_count, -1, self.head_width]), buckets)
        flat_lookup = op("Reshape", lookup, [0, 0, -1])
        products = op("Reshape", products, op("Concat", op("Shape", lookup, end=2), [-1], axis=0))
        return op("Reshape", op("GatherElements", products, flat_lookup, axis=2), op("Shape", lookup))
