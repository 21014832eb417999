#!/usr/bin/env python3
"""Write the benchmark networks as ONNX files, with seeded weights.

Cycle counts depend on a network's shapes and not on its values, so these stand in for trained
models in speed measurements. They say nothing about accuracy.

    networks.py OUT_DIR [NAME ...]     writes OUT_DIR/NAME.onnx and OUT_DIR/NAME.input.npy
"""

import sys
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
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

    def pointwise(self, op: str, x: Value, *others: str, **attributes: object) -> Value:
        return Value(self.node(op, [x.name, *others], **attributes), x.channels, x.size)

    def conv(self, x: Value, channels: int, kernel: int, stride: int = 1, groups: int = 1) -> Value:
        shape = (channels, x.channels // groups, kernel, kernel)
        fan_in = int(np.prod(shape[1:]))
        weights = self.constant(self._rng.normal(0, fan_in**-0.5, shape))
        bias = self.constant(self._rng.normal(0, 0.05, channels))
        name = self.node(
            "Conv",
            [x.name, weights, bias],
            kernel_shape=[kernel] * 2,
            strides=[stride] * 2,
            pads=[kernel // 2] * 4,
            group=groups,
        )
        size = (x.size - 1) // stride + 1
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

    def concat(self, a: Value, b: Value) -> Value:
        return Value(self.node("Concat", [a.name, b.name], axis=1), a.channels + b.channels, a.size)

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

    def model(self, name: str, outputs: list[Value]) -> onnx.ModelProto:
        def describe(v: Value) -> onnx.ValueInfoProto:
            shape = [1, v.channels, v.size, v.size] if v.size else [1, v.channels]
            return helper.make_tensor_value_info(v.name, TensorProto.FLOAT, shape)

        graph = helper.make_graph(
            self._nodes, name, [describe(self.input)], [describe(v) for v in outputs], self._constants
        )
        return helper.make_model(graph, opset_imports=[helper.make_opsetid("", 13)], ir_version=8)


def resnet20v2(net: Net) -> list[Value]:
    """The CIFAR-10 pre-activation bottleneck network of depth 20."""
    x = net.norm_relu(net.conv(net.input, 16, 3))
    for stage, (narrow, wide) in enumerate([(16, 64), (64, 128), (128, 256)]):
        for block in range(2):
            stride = 2 if stage and not block else 1
            y = net.norm_relu(x) if stage or block else x
            y = net.norm_relu(net.conv(y, narrow, 1, stride))
            y = net.conv(net.norm_relu(net.conv(y, narrow, 3)), wide, 1)
            x = net.add(x if block else net.conv(x, wide, 1, stride), y)
    return [net.classify(net.norm_relu(x), 10)]


RESNET50_STAGES = [(64, 3), (128, 4), (256, 6), (512, 3)]


def resnet50(net: Net) -> list[Value]:
    """ResNet-50 v1.5, as in torchvision and MLPerf: the 3x3 convolution carries the stride."""
    x = net.max_pool(net.norm_relu(net.conv(net.input, 64, 7, 2)), 3, 2)
    for stage, (width, blocks) in enumerate(RESNET50_STAGES):
        for block in range(blocks):
            stride = 2 if stage and not block else 1
            y = net.norm_relu(net.conv(net.norm_relu(net.conv(x, width, 1)), width, 3, stride))
            y = net.norm(net.conv(y, 4 * width, 1))
            shortcut = x if block else net.norm(net.conv(x, 4 * width, 1, stride))
            x = net.pointwise("Relu", net.add(shortcut, y))
    return [net.classify(x, 1000)]


def resnet50v2(net: Net) -> list[Value]:
    """ResNet-50 v2, as in Keras: pre-activation, and a stage's last block carries the stride."""
    x = net.max_pool(net.conv(net.input, 64, 7, 2), 3, 2)
    for stage, (width, blocks) in enumerate(RESNET50_STAGES):
        for block in range(blocks):
            stride = 2 if stage < 3 and block == blocks - 1 else 1
            activated = net.norm_relu(x)
            if not block:
                x = net.conv(activated, 4 * width, 1)
            elif stride == 2:
                x = net.max_pool(x, 1, 2)
            y = net.norm_relu(net.conv(activated, width, 1))
            y = net.norm_relu(net.conv(y, width, 3, stride))
            x = net.add(x, net.conv(y, 4 * width, 1))
    return [net.classify(net.norm_relu(x), 1000)]


def yolov4_tiny(net: Net) -> list[Value]:
    """YOLOv4-tiny up to its two raw detection heads."""

    def unit(x: Value, channels: int, kernel: int, stride: int = 1) -> Value:
        return net.pointwise("LeakyRelu", net.norm(net.conv(x, channels, kernel, stride)), alpha=0.1)

    x = unit(unit(net.input, 32, 3, 2), 64, 3, 2)
    for width in (64, 128, 256):
        whole = unit(x, width, 3)
        first = unit(net.upper_half(whole), width // 2, 3)
        merged = unit(net.concat(unit(first, width // 2, 3), first), width, 1)
        x = net.max_pool(net.concat(whole, merged), 2, 2)
    neck = unit(unit(x, 512, 3), 256, 1)
    coarse = net.conv(unit(neck, 512, 3), 255, 1)
    fine = net.conv(unit(net.concat(net.upsample(unit(neck, 128, 1)), merged), 256, 3), 255, 1)
    return [coarse, fine]


def mobilenetv2(net: Net) -> list[Value]:
    """MobileNetV2 at width 1.0."""

    def unit(x: Value, channels: int, kernel: int, stride: int = 1, groups: int = 1) -> Value:
        y = net.norm(net.conv(x, channels, kernel, stride, groups))
        return net.pointwise("Clip", y, net.constant(0), net.constant(6))

    x = unit(net.input, 32, 3, 2)
    stages = [
        (1, 16, 1, 1),
        (6, 24, 2, 2),
        (6, 32, 3, 2),
        (6, 64, 4, 2),
        (6, 96, 3, 1),
        (6, 160, 3, 2),
        (6, 320, 1, 1),
    ]
    for expansion, channels, blocks, stride in stages:
        for block in range(blocks):
            y = unit(x, x.channels * expansion, 1) if expansion > 1 else x
            y = unit(y, y.channels, 3, 1 if block else stride, y.channels)
            y = net.norm(net.conv(y, channels, 1))
            x = net.add(x, y) if block else y
    return [net.classify(unit(x, 1280, 1), 1000)]


NETWORKS: dict[str, tuple[Callable[[Net], list[Value]], int]] = {
    "resnet20v2": (resnet20v2, 32),
    "resnet50": (resnet50, 224),
    "resnet50v2": (resnet50v2, 224),
    "yolov4-tiny-192": (yolov4_tiny, 192),
    "yolov4-tiny-416": (yolov4_tiny, 416),
    "mobilenetv2": (mobilenetv2, 224),
}


def write(name: str, folder: Path) -> int:
    """Write one network and one input for it; return its multiply-accumulates."""
    build, size = NETWORKS[name]
    net = Net(size)
    model = net.model(name, build(net))
    onnx.checker.check_model(model)
    folder.mkdir(parents=True, exist_ok=True)
    onnx.save(model, folder / f"{name}.onnx")
    image = np.random.default_rng(1).uniform(-1, 1, (1, 3, size, size))
    np.save(folder / f"{name}.input.npy", image.astype(np.float32))
    return net.macs


if __name__ == "__main__":
    if len(sys.argv) < 2:
        sys.exit(__doc__)
    for network in sys.argv[2:] or NETWORKS:
        print(f"{network}: {write(network, Path(sys.argv[1])):,} MACs")
