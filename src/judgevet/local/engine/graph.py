"""Write an ONNX graph whose dense layers multiply in 8 bits, with the weights in a file that the runtime maps."""

import math
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import Any, BinaryIO

import numpy as np
import onnx
from numpy.typing import NDArray
from onnx import TensorProto, helper, numpy_helper

from judgevet.local.engine.models import WEIGHTS_FILE

Array = NDArray[Any]
Value = str | Array | list[int]

_RUNTIME_OPERATORS = {"BiasGelu", "FastGelu", "FusedMatMul", "MatMulIntegerToFloat"}
_TOKEN_IDS = ("ids", TensorProto.INT32, ("rows", "length"))
_INLINE_BYTES = 4096
_ALIGNMENT = 64
_BLOCK = 32
_TINY = 1e-20  # a pruned model has rows and columns of zeros
_HADAMARD = (-1.0) ** np.bitwise_count(np.arange(_BLOCK)[:, None] & np.arange(_BLOCK))
_ZERO, _ONE = np.array(128, np.uint8), np.array(1, np.float32)


class Graph:
    def __init__(self, weights: BinaryIO) -> None:
        self._weights = weights
        self._nodes: list[onnx.NodeProto] = []
        self._constants: list[TensorProto] = []
        self._inline: dict[tuple[str, tuple[int, ...], bytes], str] = {}

    def constant(self, value: Value) -> str:
        if isinstance(value, str):
            return value
        array = np.asarray(value)
        if array.nbytes > _INLINE_BYTES:
            return self.stream([array], array.shape)
        key = (array.dtype.str, array.shape, array.tobytes())
        if key not in self._inline:
            self._inline[key] = f"c{len(self._constants)}"
            self._constants.append(numpy_helper.from_array(array, self._inline[key]))
        return self._inline[key]

    def stream(self, parts: Iterable[Array], shape: Iterable[int]) -> str:
        """Store a tensor a few rows at a time, so that a large one is never in memory whole."""
        self._weights.write(bytes(-self._weights.tell() % _ALIGNMENT))
        start = self._weights.tell()
        tensor = TensorProto(name=f"c{len(self._constants)}", dims=shape, data_location=TensorProto.EXTERNAL)
        for part in parts:
            tensor.data_type = helper.np_dtype_to_tensor_dtype(part.dtype)
            self._weights.write(part.tobytes())
        for key, value in {"location": WEIGHTS_FILE, "offset": start, "length": self._weights.tell() - start}.items():
            tensor.external_data.add(key=key, value=str(value))
        self._constants.append(tensor)
        return tensor.name

    def op(self, kind: str, *inputs: Value, **attributes: Any) -> str:
        return self._node(kind, inputs, [f"n{len(self._nodes)}"], attributes)[0]

    def split(self, value: str, parts: int) -> list[str]:
        names = [f"n{len(self._nodes)}.{part}" for part in range(parts)]
        return self._node("Split", [value], names, {"num_outputs": parts})

    def _node(self, kind: str, inputs: Iterable[Value], outputs: list[str], attributes: dict[str, Any]) -> list[str]:
        domain = "com.microsoft" if kind in _RUNTIME_OPERATORS else None
        names = [self.constant(value) for value in inputs]
        self._nodes.append(helper.make_node(kind, names, outputs, domain=domain, **attributes))
        return outputs

    def dense(self, x: str, weight: Array) -> str:
        """`x @ weight.T` for x of shape (tokens, inputs), on the CPU's integer kernels.

        A few channels of a transformer are hundreds of times larger than the rest, and plain 8-bit rounding loses
        the rest. So each channel's size is first shared between x and the weight, and blocks of channels are mixed
        by a Hadamard rotation that the weight undoes. Each token has its own scale: no row affects another.
        """
        width = weight.shape[1]
        block = math.gcd(width, _BLOCK)
        hadamard = _HADAMARD[:block, :block]
        balance = np.maximum(np.sqrt(np.square(weight, dtype=np.float64).mean(axis=0)) ** 0.5, _TINY)
        rotated = ((weight / balance).reshape(-1, block) @ hadamard / block).reshape(weight.shape)
        weight_step = np.maximum(np.abs(rotated).max(axis=1) / 127, _TINY)
        rounded = np.rint(rotated.T / weight_step).astype(np.int8)

        blocks = self.op("Reshape", self.op("Mul", x, balance.astype(np.float32)), [-1, block])
        x = self.op("Reshape", self.op("MatMul", blocks, hadamard.astype(np.float32)), [-1, width])
        step = self.op("Mul", self.op("ReduceMax", self.op("Abs", x), [1], keepdims=0), np.array(1 / 127, np.float32))
        x = self.op("QuantizeLinear", x, step, self.op("Expand", _ZERO, self.op("Shape", step)), axis=0)
        product = self.op("MatMulIntegerToFloat", x, rounded, _ONE, weight_step.astype(np.float32), _ZERO)
        return self.op("Mul", product, self.op("Unsqueeze", step, [1]))

    def exact(self, x: str, weight: Array, bias: Array) -> str:
        """A dense layer in full precision, for where there is one token to a row."""
        return self.op("Add", self.op("MatMul", x, weight.T), bias)

    def save(self, path: Path, output: str, takes: tuple[str, int, Sequence[Any]] = _TOKEN_IDS) -> None:
        given = helper.make_tensor_value_info(*takes)
        result = helper.make_tensor_value_info(output, TensorProto.FLOAT, None)
        graph = helper.make_graph(self._nodes, "encoder", [given], [result], self._constants)
        opsets = [helper.make_opsetid("", 20), helper.make_opsetid("com.microsoft", 1)]
        onnx.save(helper.make_model(graph, opset_imports=opsets, ir_version=9), path)


def write_probe(weights: BinaryIO, path: Path) -> None:
    """A graph that sums 127 times each of a row's 32 ids, as `Graph.dense` would, to see whether a CPU overflows."""
    graph = Graph(weights)
    x = graph.op("Cast", "ids", to=TensorProto.UINT8)
    graph.save(path, graph.op("MatMulIntegerToFloat", x, np.full((32, 32), 127, np.int8), _ONE, _ONE))
