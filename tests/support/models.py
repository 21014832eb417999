"""Small ONNX models for the tests that are written in Python."""

from pathlib import Path

import numpy as np
from onnx import TensorProto, helper, numpy_helper

ROOT = Path(__file__).resolve().parents[2]
EXAMPLE = ROOT / "examples/fashion_mnist"


def random(*shape, seed=0):
    return np.random.default_rng(seed).uniform(-1, 1, shape).astype(np.float32)


def model_of(nodes, inputs, outputs, constants=None, element=TensorProto.FLOAT):
    """`inputs` and `outputs` give each name its shape."""

    def declare(shapes):
        return [helper.make_tensor_value_info(name, element, shape) for name, shape in shapes.items()]

    tensors = [numpy_helper.from_array(value, name) for name, value in (constants or {}).items()]
    graph = helper.make_graph(nodes, "test", declare(inputs), declare(outputs), tensors)
    return helper.make_model(graph, opset_imports=[helper.make_opsetid("", 17)], ir_version=8)


def convolutions(names=("first", "softmax", "last"), shape=(1, 4, 12, 12)):
    """Two convolutions on the accelerator, with a node for the host between them."""
    nodes = [
        helper.make_node("Conv", ["x", "w1"], ["a"], names[0], pads=[1] * 4),
        helper.make_node("LogSoftmax", ["a"], ["b"], names[1], axis=1),
        helper.make_node("Conv", ["b", "w2"], ["y"], names[2], pads=[1] * 4),
    ]
    weights = {"w1": random(8, 4, 3, 3, seed=1) / 3, "w2": random(4, 8, 3, 3, seed=2)}
    return model_of(nodes, {"x": shape}, {"y": shape}, weights)
