"""Builds ONNX graphs with seeded weights."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import onnx
from onnx import TensorProto, helper, numpy_helper


@dataclass(frozen=True)
class Value:
    name: str
    channels: int
    size: int  # feature maps are square


class Net:
    """Builds an NCHW float graph at batch 1 and counts its multiply-accumulates."""

    def __init__(self, size: int) -> None:
        self.input = Value("input", 3, size)
        self.shapes: dict[str, list[int]] = {}  # of inputs and outputs that are not feature maps
        self.macs = 0
        self._rng = np.random.default_rng(0)
        self._nodes: list[onnx.NodeProto] = []
        self._constants: list[onnx.TensorProto] = []

    def constant(self, values: object, dtype: type = np.float32) -> str:
        name = f"const{len(self._constants)}"
        self._constants.append(numpy_helper.from_array(np.asarray(values, dtype), name))
        return name

    def node(self, op: str, inputs: list[str], **attributes: Any) -> str:
        name = f"{op.lower()}{len(self._nodes)}"
        self._nodes.append(helper.make_node(op, inputs, [name], name, **attributes))
        return name

    def split(self, x: str, axis: int, sizes: list[int]) -> list[str]:
        name = f"split{len(self._nodes)}"
        parts = [f"{name}_{index}" for index in range(len(sizes))]
        self._nodes.append(
            helper.make_node("Split", [x, self.constant(sizes, np.int64)], parts, name, axis=axis)
        )
        return parts

    def pointwise(self, op: str, x: Value, *others: str, **attributes: object) -> Value:
        return Value(self.node(op, [x.name, *others], **attributes), x.channels, x.size)

    def conv(
        self,
        x: Value,
        channels: int,
        kernel: int,
        stride: int = 1,
        groups: int = 1,
        pad: int | None = None,
        gain: float = 1,
    ) -> Value:
        shape = (channels, x.channels // groups, kernel, kernel)
        fan_in = int(np.prod(shape[1:]))
        pad = kernel // 2 if pad is None else pad
        weights = self.constant(self._rng.normal(0, gain * fan_in**-0.5, shape))
        bias = self.constant(self._rng.normal(0, 0.05, channels))
        name = self.node(
            "Conv",
            [x.name, weights, bias],
            kernel_shape=[kernel] * 2,
            strides=[stride] * 2,
            pads=[pad] * 4,
            group=groups,
        )
        size = (x.size + 2 * pad - kernel) // stride + 1
        self.macs += size * size * channels * fan_in
        return Value(name, channels, size)

    def norm(self, x: Value) -> Value:
        spans = [(0.9, 1.4), (-0.1, 0.1), (-0.1, 0.1), (0.8, 1.2)]  # scale, bias, mean, variance
        inputs = [self.constant(self._rng.uniform(*span, x.channels)) for span in spans]
        return self.pointwise("BatchNormalization", x, *inputs)

    def norm_relu(self, x: Value) -> Value:
        return self.pointwise("Relu", self.norm(x))

    def add(self, a: Value, b: Value) -> Value:
        return self.pointwise("Add", a, b.name)

    def max_pool(self, x: Value, kernel: int, stride: int) -> Value:
        pad = (kernel - 1) // 2
        name = self.node("MaxPool", [x.name], kernel_shape=[kernel] * 2, strides=[stride] * 2, pads=[pad] * 4)
        return Value(name, x.channels, (x.size + 2 * pad - kernel) // stride + 1)

    def silu(self, x: Value) -> Value:
        return self.pointwise("Mul", x, self.pointwise("Sigmoid", x).name)

    def squeeze_excite(self, x: Value, narrow: int) -> Value:
        mean = Value(self.node("GlobalAveragePool", [x.name]), x.channels, 1)
        gate = self.conv(self.pointwise("Relu", self.conv(mean, narrow, 1)), x.channels, 1)
        return self.pointwise("Mul", x, self.pointwise("HardSigmoid", gate, alpha=1 / 6).name)

    def concat(self, *parts: Value) -> Value:
        name = self.node("Concat", [part.name for part in parts], axis=1)
        return Value(name, sum(part.channels for part in parts), parts[0].size)

    def upper_half(self, x: Value) -> Value:
        bounds = [self.constant([v], np.int64) for v in (x.channels // 2, x.channels, 1)]
        return Value(self.node("Slice", [x.name, *bounds]), x.channels // 2, x.size)

    def upsample(self, x: Value) -> Value:
        name = self.node(
            "Resize",
            [x.name, "", self.constant([1, 1, 2, 2])],
            mode="nearest",
            coordinate_transformation_mode="asymmetric",
            nearest_mode="floor",
        )
        return Value(name, x.channels, x.size * 2)

    def classify(self, x: Value, classes: int) -> Value:
        flat = self.node("Flatten", [self.node("GlobalAveragePool", [x.name])])
        weights = self.constant(self._rng.normal(0, x.channels**-0.5, (classes, x.channels)))
        bias = self.constant(self._rng.normal(0, 0.05, classes))
        self.macs += classes * x.channels
        return Value(self.node("Gemm", [flat, weights, bias], transB=1), classes, 0)

    def random(self, deviation: float, *shape: int, mean: float = 0) -> str:
        return self.constant(self._rng.normal(mean, deviation, shape))

    def shape(self, v: Value) -> list[int]:
        return self.shapes.get(v.name) or ([1, v.channels, v.size, v.size] if v.size else [1, v.channels])

    def model(self, name: str, outputs: list[Value]) -> onnx.ModelProto:
        def describe(v: Value) -> onnx.ValueInfoProto:
            return helper.make_tensor_value_info(v.name, TensorProto.FLOAT, self.shape(v))

        graph = helper.make_graph(
            self._nodes, name, [describe(self.input)], [describe(v) for v in outputs], self._constants
        )
        return helper.make_model(graph, opset_imports=[helper.make_opsetid("", 17)], ir_version=8)


class Encoder:
    """Transformer layers on a 1 x tokens x width tensor, spelt as PyTorch exports them at opset 17."""

    def __init__(self, net: Net, tokens: int, width: int, heads: int) -> None:
        self.net, self.tokens, self.width, self.heads = net, tokens, width, heads

    def linear(self, x: str, inputs: int, outputs: int) -> str:
        self.net.macs += self.tokens * inputs * outputs
        product = self.net.node("MatMul", [x, self.net.random(inputs**-0.5, inputs, outputs)])
        return self.net.node("Add", [product, self.net.random(0.05, outputs)])

    def norm(self, x: str) -> str:
        gain, bias = self.net.random(0.1, self.width, mean=1), self.net.random(0.05, self.width)
        return self.net.node("LayerNormalization", [x, gain, bias], axis=-1, epsilon=1e-6)

    def reshape(self, x: str, *shape: int) -> str:
        return self.net.node("Reshape", [x, self.net.constant(shape, np.int64)])

    def attention(self, x: str) -> str:
        net, depth = self.net, self.width // self.heads
        query, key, value = (
            net.node(
                "Transpose",
                [self.reshape(self.linear(x, self.width, self.width), 1, -1, self.heads, depth)],
                perm=order,
            )
            for order in ([0, 2, 1, 3], [0, 2, 3, 1], [0, 2, 1, 3])
        )
        scores = net.node("Mul", [net.node("MatMul", [query, key]), net.constant(depth**-0.5)])
        mixed = net.node("MatMul", [net.node("Softmax", [scores], axis=-1), value])
        net.macs += 2 * self.tokens**2 * self.width
        joined = self.reshape(net.node("Transpose", [mixed], perm=[0, 2, 1, 3]), 1, -1, self.width)
        return self.linear(joined, self.width, self.width)

    def feed_forward(self, x: str) -> str:
        net = self.net
        y = self.linear(x, self.width, 4 * self.width)
        gate = net.node(
            "Add", [net.node("Erf", [net.node("Div", [y, net.constant(2**0.5)])]), net.constant(1)]
        )
        gelu = net.node("Mul", [net.node("Mul", [y, gate]), net.constant(0.5)])
        return self.linear(gelu, 4 * self.width, self.width)
