"""SigLIP's two towers as ONNX graphs. Unlike BERT's, their layers normalise first and add afterwards."""

from collections.abc import Iterator
from pathlib import Path
from typing import Any, BinaryIO

import numpy as np
from onnx import TensorProto

from judgevet.local.engine.architectures import Checkpoint, attended, split_heads
from judgevet.local.engine.graph import Graph, Value
from judgevet.local.engine.models import CAPTION_TOKENS, GRAPH_FILE, PICTURE_SIDE, VISION_FILE

_LAYERS, _HEADS, _WIDTH, _PATCH = 12, 12, 768, 16
_HEAD_WIDTH = _WIDTH // _HEADS
_DETAIL_LAYERS = 6, 8


def write_towers(weights: BinaryIO, tensors: Any, folder: Path) -> None:
    _Tower(Graph(weights), Checkpoint(tensors, "text_model."), CAPTION_TOKENS).write_text(folder / GRAPH_FILE)
    patches = (PICTURE_SIDE // _PATCH) ** 2
    _Tower(Graph(weights), Checkpoint(tensors, "vision_model."), patches).write_vision(folder / VISION_FILE)


class _Tower:
    """Hidden states are flat: (rows * length, width)."""

    def __init__(self, graph: Graph, weights: Checkpoint, length: int) -> None:
        self._graph, self._op, self._weights, self._length = graph, graph.op, weights, length

    def write_text(self, path: Path) -> None:
        """It gives each caption's vector, which is read off its last place."""
        op = self._op
        *_, x = self._states(self._weights.lookup(self._graph, "embeddings.token_embedding.weight", "ids"))
        last = op("Gather", self._by_row(x), np.array(-1), axis=1)
        self._graph.save(path, self._exact(self._normalised(last, "final_layer_norm"), "head"))

    def write_vision(self, path: Path) -> None:
        """It takes RGB bytes. For each picture it gives its meaning, which is SigLIP's own vector, and two of detail:
        the most that any patch has of each feature in a middle layer, where a small flaw still shows.
        """
        op, across = self._op, PICTURE_SIDE // _PATCH
        grid = op("Reshape", op("Cast", "pixels", to=TensorProto.FLOAT), [-1, across, _PATCH, across, _PATCH * 3])
        patches = op("Reshape", op("Transpose", grid, perm=[0, 1, 3, 2, 4]), [-1, self._length, _PATCH * _PATCH * 3])
        weight, bias = self._weights.pair("embeddings.patch_embedding")
        weight = weight.transpose(2, 3, 1, 0).reshape(-1, _WIDTH)
        # The model wants each byte scaled to lie from -1 to 1, which is folded into the weights.
        states = list(self._states(op("Add", op("MatMul", patches, weight / 127.5), bias - weight.sum(axis=0))))
        meaning = self._pooled(self._normalised(states[-1], "post_layernorm"))
        views = [op("Unsqueeze", meaning, [1])]
        for layers in _DETAIL_LAYERS:
            patches = self._by_row(self._normalised(states[layers - 1], f"encoder.layers.{layers}.layer_norm1"))
            views.append(op("ReduceMax", patches, [1]))
        shape = ["rows", PICTURE_SIDE, PICTURE_SIDE, 3]
        self._graph.save(path, op("Concat", *views, axis=1), ("pixels", TensorProto.UINT8, shape))

    def _states(self, embedded: str) -> Iterator[str]:
        op, graph = self._op, self._graph
        x = op(
            "Reshape", op("Add", embedded, self._weights.tensor("embeddings.position_embedding.weight")), [-1, _WIDTH]
        )
        for index in range(_LAYERS):
            layer = f"encoder.layers.{index}."
            (weight, bias), *others = (self._weights.pair(f"{layer}self_attn.{name}_proj") for name in "qkv")
            projection = [(weight * _HEAD_WIDTH**-0.5, bias * _HEAD_WIDTH**-0.5), *others]
            by_head = [-1, self._length, 3 * _HEADS, _HEAD_WIDTH]
            query, key, value = split_heads(graph, self._normalised(x, f"{layer}layer_norm1"), projection, by_head)
            mixed = attended(graph, op("FusedMatMul", query, key, transB=1), value, _WIDTH)
            x = op("Add", x, self._dense(mixed, f"{layer}self_attn.out_proj"))
            x = self._fed_forward(x, f"{layer}layer_norm2", f"{layer}mlp")
            yield x

    def _pooled(self, x: str) -> str:
        """One learnt query attends to the patches. Being constant, it is folded into the keys."""
        op = self._op
        weights, biases = (
            np.split(self._weights.tensor(f"head.attention.in_proj_{each}"), 3) for each in ("weight", "bias")
        )
        query = (weights[0] @ self._weights.tensor("head.probe").ravel() + biases[0]) * _HEAD_WIDTH**-0.5
        asking = (query[:, None] * weights[1]).reshape(_HEADS, _HEAD_WIDTH, _WIDTH).sum(axis=1)
        shares = op("Softmax", op("FusedMatMul", asking, self._by_row(x), transB=1))
        by_head = op("Unsqueeze", op("MatMul", shares, self._by_row(x)), [2])
        values = op("MatMul", by_head, weights[2].reshape(_HEADS, _HEAD_WIDTH, _WIDTH).transpose(0, 2, 1))
        mixed = self._exact(op("Add", op("Reshape", values, [-1, _WIDTH]), biases[2]), "head.attention.out_proj")
        return self._fed_forward(mixed, "head.layernorm", "head.mlp")

    def _fed_forward(self, x: str, norm: str, mlp: str) -> str:
        weight, bias = self._weights.pair(f"{mlp}.fc1")
        wide = self._op("FastGelu", self._graph.dense(self._normalised(x, norm), weight), bias)
        return self._op("Add", x, self._dense(wide, f"{mlp}.fc2"))

    def _dense(self, x: str, name: str) -> str:
        weight, bias = self._weights.pair(name)
        return self._op("Add", self._graph.dense(x, weight), bias)

    def _exact(self, x: str, name: str) -> str:
        return self._graph.exact(x, *self._weights.pair(name))

    def _normalised(self, x: Value, name: str) -> str:
        return self._op("LayerNormalization", x, *self._weights.pair(name), epsilon=1e-6)

    def _by_row(self, x: str) -> str:
        return self._op("Reshape", x, [-1, self._length, _WIDTH])
