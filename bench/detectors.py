"""Whole detectors with seeded weights, from a picture to a list of boxes, spelt as PyTorch exports them."""

from collections.abc import Callable

import numpy as np
import onnx
import onnxruntime
from graph_builder import Net, Value
from networks import yolov5n
from onnx import helper, numpy_helper

SIZE = 640
CLASSES = 80
BINS = 16
# More than any scene has, so that only the threshold ends a list.
MOST_BOXES = 1000
# Training starts the scores' biases near here, and they stay, since most places hold nothing.
PRIOR = -4.0
# Of each channel of each convolution.
MEAN, DEVIATION = 0.6, 0.7
YOLOV5_ANCHORS = [[10, 13, 16, 30, 33, 23], [30, 61, 62, 45, 59, 119], [116, 90, 156, 198, 373, 326]]


def _list(net: Net, *integers: int) -> str:
    return net.constant(integers, np.int64)


def _part(net: Net, x: str, axis: int, begin: int, end: int) -> str:
    return net.node("Slice", [x, _list(net, begin), _list(net, end), _list(net, axis)])


def _cells(size: int) -> np.ndarray:
    """The x and the y of each cell, on the last axis."""
    return np.stack(np.meshgrid(np.arange(size), np.arange(size)), -1)


def yolov5n_dense(net: Net) -> tuple[str, str]:
    """Boxes as centres and sizes, and scores, each 1 x anchors x values."""
    levels = []
    priors = np.tile([0] * 4 + [PRIOR / 2] * (1 + CLASSES), 3).reshape(-1, 1, 1)
    for head, anchors in zip(yolov5n(net), YOLOV5_ANCHORS, strict=True):
        size, stride = head.size, SIZE // head.size
        x = net.node("Add", [head.name, net.constant(priors)])
        x = net.node("Reshape", [x, _list(net, 1, 3, 5 + CLASSES, size, size)])
        x = net.node("Sigmoid", [net.node("Transpose", [x], perm=[0, 1, 3, 4, 2])])
        centres, sizes, scores = net.split(x, 4, [2, 2, 1 + CLASSES])
        shape = (1, 3, size, size, 2)
        centres = net.node("Mul", [centres, net.constant(2)])
        centres = net.node("Add", [centres, net.constant(np.broadcast_to(_cells(size) - 0.5, shape))])
        centres = net.node("Mul", [centres, net.constant(stride)])
        sizes = net.node("Pow", [net.node("Mul", [sizes, net.constant(2)]), net.constant(2)])
        sizes = net.node(
            "Mul", [sizes, net.constant(np.broadcast_to(np.reshape(anchors, (3, 1, 1, 2)), shape))]
        )
        joined = net.node("Concat", [centres, sizes, scores], axis=4)
        levels.append(net.node("Reshape", [joined, _list(net, 1, -1, 5 + CLASSES)]))
    rows = net.node("Concat", levels, axis=1)
    scores = net.node("Mul", [_part(net, rows, 2, 5, 5 + CLASSES), _part(net, rows, 2, 4, 5)])
    return _part(net, rows, 2, 0, 4), scores


def _yolov8n_heads(net: Net) -> list[Value]:
    def unit(x: Value, channels: int, kernel: int, stride: int = 1) -> Value:
        return net.silu(net.conv(x, channels, kernel, stride, gain=1.4))

    def c2f(x: Value, channels: int, repeats: int, shortcut: bool = False) -> Value:
        half = channels // 2
        parts = [Value(name, half, x.size) for name in net.split(unit(x, channels, 1).name, 1, [half, half])]
        for _ in range(repeats):
            y = unit(unit(parts[-1], half, 3), half, 3)
            parts.append(net.add(parts[-1], y) if shortcut else y)
        return unit(net.concat(*parts), channels, 1)

    def head(x: Value) -> Value:
        boxes = net.conv(unit(unit(x, 4 * BINS, 3), 4 * BINS, 3), 4 * BINS, 1)
        scores = net.conv(unit(unit(x, CLASSES, 3), CLASSES, 3), CLASSES, 1)
        return net.concat(boxes, net.pointwise("Add", scores, net.constant(PRIOR)))

    levels = [unit(net.input, 16, 3, 2)]
    for channels, repeats in [(32, 1), (64, 2), (128, 2), (256, 1)]:
        levels.append(c2f(unit(levels[-1], channels, 3, 2), channels, repeats, shortcut=True))
    pools = [unit(levels[4], 128, 1)]
    for _ in range(3):
        pools.append(net.max_pool(pools[-1], 5, 1))
    top = unit(net.concat(*pools), 256, 1)
    middle = c2f(net.concat(net.upsample(top), levels[3]), 128, 1)
    small = c2f(net.concat(net.upsample(middle), levels[2]), 64, 1)
    medium = c2f(net.concat(unit(small, 64, 3, 2), middle), 128, 1)
    large = c2f(net.concat(unit(medium, 128, 3, 2), top), 256, 1)
    return [head(x) for x in (small, medium, large)]


def yolov8n_dense(net: Net) -> tuple[str, str]:
    """The same as yolov5n_dense. Each side of a box is the mean of a distribution over 16 distances."""
    heads = _yolov8n_heads(net)
    flat = [net.node("Reshape", [head.name, _list(net, 1, head.channels, -1)]) for head in heads]
    bins, scores = net.split(net.node("Concat", flat, axis=2), 1, [4 * BINS, CLASSES])
    bins = net.node("Transpose", [net.node("Reshape", [bins, _list(net, 1, 4, BINS, -1)])], perm=[0, 2, 1, 3])
    ramp = net.constant(np.arange(BINS).reshape(1, BINS, 1, 1))
    sides = net.node("Conv", [net.node("Softmax", [bins], axis=1), ramp])
    sides = net.node("Reshape", [sides, _list(net, 1, 4, -1)])
    points = np.concatenate([_cells(head.size).reshape(-1, 2) + 0.5 for head in heads]).T[None]
    strides = np.concatenate([np.full(head.size**2, SIZE / head.size) for head in heads])[None]
    first = net.node("Sub", [net.constant(points), _part(net, sides, 1, 0, 2)])
    last = net.node("Add", [net.constant(points), _part(net, sides, 1, 2, 4)])
    centres = net.node("Div", [net.node("Add", [first, last]), net.constant(2)])
    boxes = net.node("Concat", [centres, net.node("Sub", [last, first])], axis=1)
    boxes = net.node("Mul", [boxes, net.constant(strides)])
    columns = net.node("Concat", [boxes, net.node("Sigmoid", [scores])], axis=1)
    boxes, scores = net.split(net.node("Transpose", [columns], perm=[0, 2, 1]), 2, [4, CLASSES])
    return boxes, scores


def _select(net: Net, boxes: str, scores: str, best: str, threshold: float) -> str:
    """A row for each box: centre, size, score and class. Classes move apart, to be suppressed at once."""
    classes = net.node("Cast", [net.node("ArgMax", [scores], axis=2)], to=onnx.TensorProto.FLOAT)
    passes = net.node("Greater", [net.node("Squeeze", [best, _list(net, 2)]), net.constant(threshold)])
    places = net.node("Transpose", [net.node("NonZero", [passes])])
    boxes, best, classes = (net.node("GatherND", [x, places]) for x in (boxes, best, classes))
    apart = net.node("Add", [boxes, net.node("Mul", [classes, net.constant([2 * SIZE, 2 * SIZE, 0, 0])])])
    inputs = [
        net.node("Unsqueeze", [apart, _list(net, 0)]),
        net.node("Reshape", [best, _list(net, 1, 1, -1)]),
    ]
    limits = [_list(net, MOST_BOXES), net.constant([0.45])]
    kept = net.node("NonMaxSuppression", [*inputs, *limits], center_point_box=1)
    kept = net.node("Gather", [kept, net.constant(2, np.int64)], axis=1)
    return net.node("Gather", [net.node("Concat", [boxes, best, classes], axis=1), kept])


DETECTORS: dict[str, Callable[[Net], tuple[str, str]]] = {"YOLOv5n": yolov5n_dense, "YOLOv8n": yolov8n_dense}


def _standardise(model: onnx.ModelProto) -> None:
    """Scales the weights as batch norms do. Otherwise the picture fades on its way to the scores."""
    constants = {tensor.name: tensor for tensor in model.graph.initializer}
    convolutions = [node for node in model.graph.node if node.op_type == "Conv" and len(node.input) == 3]
    probe = onnx.ModelProto()
    probe.CopyFrom(model)
    del probe.graph.node[:], probe.graph.output[:]
    for node in model.graph.node:
        probe.graph.node.append(node)
        if node in convolutions:
            raw, gain, shift = (f"{node.name}/{part}" for part in ("raw", "gain", "shift"))
            probe.graph.node[-1].output[0] = raw
            probe.graph.output.add().name = raw
            probe.graph.node.append(
                helper.make_node("InstanceNormalization", [raw, gain, shift], node.output)
            )
            for name, value in (gain, DEVIATION), (shift, MEAN):
                values = np.full(list(constants[node.input[2]].dims), value, np.float32)
                probe.graph.initializer.append(numpy_helper.from_array(values, name))
    results = onnxruntime.InferenceSession(probe.SerializeToString()).run(None, as_floats(scene(0)))
    for node, (result,) in zip(convolutions, results, strict=True):
        gains = DEVIATION / np.sqrt(result.var((1, 2)) + 1e-5)
        weights, biases = (numpy_helper.to_array(constants[name]) for name in node.input[1:])
        scaled = weights * gains.reshape(-1, 1, 1, 1), (biases - result.mean((1, 2))) * gains + MEAN
        for name, values in zip(node.input[1:], scaled, strict=True):
            constants[name].CopyFrom(numpy_helper.from_array(values.astype(np.float32), name))


def detector(name: str, threshold: float | None) -> onnx.ModelProto:
    """With no threshold, it ends in each anchor's best score."""
    net = Net(SIZE)
    boxes, scores = DETECTORS[name](net)
    best = net.node("ReduceMax", [scores], axes=[2])
    output = best if threshold is None else _select(net, boxes, scores, best, threshold)
    model = net.model(name, [Value(output, 0, 0)])
    model.graph.output[0].type.tensor_type.ClearField("shape")
    _standardise(model)
    return model


def scene(seed: int) -> np.ndarray:
    """A frame of coloured patches, with a sensor's noise."""
    chance = np.random.default_rng(seed)
    frame = np.full((SIZE, SIZE, 3), 114.0)
    for side in np.geomspace(300, 12, 80).astype(int):
        top, left = chance.integers(SIZE - side, size=2)
        frame[top : top + side, left : left + chance.integers(side // 2, 2 * side)] = chance.uniform(
            0, 255, 3
        )
    return np.asarray(np.clip(frame + chance.normal(0, 6, frame.shape), 0, 255), np.uint8)[None]


def as_floats(frame: np.ndarray) -> dict[str, np.ndarray]:
    """From OpenCV's bytes to what the model takes."""
    return {"input": np.ascontiguousarray(frame[..., ::-1].transpose(0, 3, 1, 2), np.float32) / 255}
