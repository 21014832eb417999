"""TFLite models whose meaning is easy to misread, with LiteRT's reference kernels as the oracle."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import product
from typing import Any

import flatbuffers
import numpy as np
from ai_edge_litert import schema_py_generated as schema
from tflite_layers import SAME, VALID, interpret, make
from values import Array, Case, NamedCase

noise = np.random.default_rng(0)
UNIT_STRIDES = {"strideH": 1, "strideW": 1}


def reals(*shape: int) -> Array:
    return noise.standard_normal(shape).astype(np.float32)


def integers(*shape: int, dtype: type = np.int8) -> Array:
    limits: np.iinfo[Any] = np.iinfo(dtype)
    return np.asarray(noise.integers(limits.min + 1, limits.max + 1, shape), dtype)


@dataclass(eq=False)
class Tensor:
    """A result's contents only give its shape and its type."""

    contents: Array
    scale: float | Sequence[float] | None = None
    zero: int = 0
    axis: int = 0
    is_input: bool = False


def given(contents: Array, scale: float | None = None, zero: int = 0) -> Tensor:
    return Tensor(contents, scale, zero, is_input=True)


def result(
    shape: Sequence[int], dtype: type = np.float32, scale: float | None = None, zero: int = 0
) -> Tensor:
    return Tensor(np.zeros(shape, dtype), scale, zero)


class Model:
    """The last operator's results are the outputs."""

    def __init__(self) -> None:
        self.places: dict[Tensor, int] = {}
        self.graph = make("SubGraph", tensors=[], operators=[], inputs=[])
        self.file = make(
            "Model", version=3, operatorCodes=[], subgraphs=[self.graph], buffers=[make("Buffer")]
        )

    def place(self, item: Tensor, is_result: bool = False) -> int:
        if item in self.places:
            return self.places[item]
        index = self.places[item] = len(self.places)
        kind = getattr(schema.TensorType, item.contents.dtype.name.upper())
        self.graph.tensors.append(
            make("Tensor", name=f"t{index}", shape=list(item.contents.shape), type=kind)
        )
        if item.scale is not None:
            scales = list(np.atleast_1d(item.scale))
            self.graph.tensors[-1].quantization = make(
                "QuantizationParameters",
                scale=scales,
                zeroPoint=[item.zero] * len(scales),
                quantizedDimension=item.axis,
            )
        if item.is_input:
            self.graph.inputs.append(index)
        elif not is_result:
            self.graph.tensors[-1].buffer = len(self.file.buffers)
            self.file.buffers.append(make("Buffer", data=np.frombuffer(item.contents.tobytes(), np.uint8)))
        return index

    def add(self, op: str, operands: list[Any], *results: Tensor, kind: str = "", **options: Any) -> "Model":
        code = getattr(schema.BuiltinOperator, op)
        operator = make("Operator", opcodeIndex=len(self.graph.operators))
        tensors = [o if isinstance(o, Tensor) else Tensor(np.asarray(o, np.int32)) for o in operands]
        operator.inputs = list(map(self.place, tensors))
        operator.outputs = self.graph.outputs = [self.place(tensor, True) for tensor in results]
        if kind:
            operator.builtinOptionsType = getattr(schema.BuiltinOptions, kind + "Options")
            operator.builtinOptions = make(kind + "Options", **options)
        self.file.operatorCodes.append(
            make("OperatorCode", builtinCode=code, deprecatedBuiltinCode=min(code, 127))
        )
        self.graph.operators.append(operator)
        return self

    def case(self, steps: int = 0, share: float = 0.002) -> Case:
        """Integers may be off by `steps`, and floats by a `share` of the largest."""
        packer = flatbuffers.Builder(1024)
        packer.Finish(self.file.Pack(packer), file_identifier=b"TFL3")
        contents = bytes(packer.Output())
        inputs = {f"t{index}": item.contents for item, index in self.places.items() if item.is_input}
        expected = interpret(contents, [list(inputs.values())])[0]
        tolerances = [share * np.abs(e).max(initial=0) if e.dtype.kind == "f" else steps for e in expected]
        return Case("model.tflite", contents, inputs, expected, tolerances)


def one(op: str, operands: list[Any], *results: Tensor, **options: Any) -> Model:
    return Model().add(op, operands, *results, **options)


def weights_beside_floats() -> Iterator[NamedCase]:
    """LiteRT rounds the input to bytes, which the tolerance allows for."""
    for dtype, zero in [(np.uint8, 0), (np.uint8, 128), (np.int8, 9)]:
        name, bias = f"{np.dtype(dtype)} about {zero}", Tensor(reals(4))
        operands = [given(reals(2, 16)), Tensor(integers(4, 16).view(dtype), 0.01, zero), bias]
        model = one("FULLY_CONNECTED", operands, result([2, 4]), kind="FullyConnected")
        if zero == 0:  # LiteRT refuses any other.
            yield f"fully connected, {name}", "int16", model.case(share=0.03)
        operands = [given(reals(1, 4, 4, 8)), Tensor(integers(4, 3, 3, 8).view(dtype), 0.01, zero), bias]
        model = one("CONV_2D", operands, result([1, 4, 4, 4]), kind="Conv2D", **UNIT_STRIDES)
        yield f"convolution, {name}", "int16", model.case(share=0.03)


def weights_behind_a_conversion() -> Iterator[NamedCase]:
    weights = result([4, 16])
    model = one("DEQUANTIZE", [Tensor(integers(4, 16, dtype=np.uint8), 0.01, 120)], weights)
    operands = [given(reals(2, 16)), weights, Tensor(reals(4))]
    model.add("FULLY_CONNECTED", operands, result([2, 4]), kind="FullyConnected")
    yield "dequantised uint8 weights", "int16", model.case()


def unread_parameters() -> Iterator[NamedCase]:
    scales = [0.002, 0.004, 0.007, 0.01]
    for bias_scale, zero in [(1e-4, 0), (None, 0), (0.0, 0), ([1.0, 2, 3, 4], 0), (1e-4, 7)]:
        name = f"a bias's scale of {bias_scale} and the weights' zero point of {zero}"
        x, y = given(integers(1, 3, 3, 4), 0.05, 3), result([1, 3, 3, 4], np.int8, 0.1)
        bias = Tensor(integers(4, dtype=np.int16).astype(np.int32) // 4, bias_scale)
        filters = Tensor(integers(4, 1, 1, 4), scales, zero)
        if zero == 0:
            yield (
                f"convolution, {name}",
                "int8",
                one("CONV_2D", [x, filters, bias], y, kind="Conv2D", **UNIT_STRIDES).case(1),
            )
        model = one(
            "TRANSPOSE_CONV", [[1, 3, 3, 4], filters, x, bias], y, kind="TransposeConv", **UNIT_STRIDES
        )
        yield f"transposed convolution, {name}", "int8", model.case(1)
        operands = [x, Tensor(integers(1, 3, 3, 4), scales, zero, 3), bias]
        model = one(
            "DEPTHWISE_CONV_2D", operands, y, kind="DepthwiseConv2D", depthMultiplier=1, **UNIT_STRIDES
        )
        yield f"depthwise convolution, {name}", "int8", model.case(1)
    operands = [
        given(integers(3, 4), 0.05),
        Tensor(integers(4, 4), 0.004),
        Tensor(np.int32([900, -5000, 70, 3000]), 9e-4),
    ]
    model = one("FULLY_CONNECTED", operands, result([3, 4], np.int8, 0.1), kind="FullyConnected")
    yield "fully connected, with a bias's scale a little off", "int8", model.case(1)
    operands = [x, Tensor(integers(4, 1, 1, 4), [0.002, 0, 0.007, 0.01]), bias]
    model = one("CONV_2D", operands, y, kind="Conv2D", **UNIT_STRIDES)
    yield "a channel whose scale is 0", "int8", model.case(1)
    operands = [given(reals(2, 3)), Tensor(np.asarray([3, 2], np.int32), 0.5)]
    yield "a shape with a scale", "int16", one("RESHAPE", operands, result([3, 2])).case()


def bare_integers() -> Iterator[NamedCase]:
    window = {
        "kind": "Pool2D",
        "padding": VALID,
        "strideH": 2,
        "strideW": 2,
        "filterHeight": 2,
        "filterWidth": 2,
    }
    square = [1, 4, 4, 4]
    forms: list[tuple[str, list[Any], list[int], dict[str, Any]]] = [
        ("MAX_POOL_2D", [], [1, 2, 2, 4], window),
        ("AVERAGE_POOL_2D", [], [1, 2, 2, 4], window),
        ("RESHAPE", [[8, 8]], [8, 8], {}),
        ("SQUEEZE", [], [4, 4, 4], {"kind": "Squeeze"}),
        ("TRANSPOSE", [[0, 3, 1, 2]], square, {}),
        ("SLICE", [[0, 1, 1, 0], [1, 2, 3, 4]], [1, 2, 3, 4], {}),
        ("STRIDED_SLICE", [[0, 0, 0, 0], square, [1, 2, 1, 1]], [1, 2, 4, 4], {"kind": "StridedSlice"}),
        ("GATHER", [[3, 0]], [1, 2, 4, 4], {"kind": "Gather", "axis": 1}),
        ("PAD", [[[0, 0], [1, 0], [0, 1], [0, 0]]], [1, 5, 5, 4], {}),
        ("TILE", [[1, 2, 1, 1]], [1, 8, 4, 4], {}),
        ("REVERSE_V2", [[2]], square, {}),
        ("SPACE_TO_DEPTH", [], [1, 2, 2, 16], {"kind": "SpaceToDepth", "blockSize": 2}),
        ("DEPTH_TO_SPACE", [], [1, 8, 8, 1], {"kind": "DepthToSpace", "blockSize": 2}),
        ("RESIZE_BILINEAR", [[8, 8]], [1, 8, 8, 4], {"kind": "ResizeBilinear"}),
        ("RESIZE_NEAREST_NEIGHBOR", [[8, 8]], [1, 8, 8, 4], {"kind": "ResizeNearestNeighbor"}),
        ("NEG", [], square, {}),
        ("MAXIMUM", [given(integers(*square), 0.3, 5)], square, {}),
        ("MINIMUM", [Tensor(integers(4), 0.3, 5)], square, {}),
    ]
    quantizations = [
        ((0.1, -7), (0.23, 20)),
        ((0.1, -7), (None, 0)),
        ((0.1, -7), (0.0, 0)),
        ((None, 0), (0.23, 20)),
    ]
    for index, (op, settings, shape, options) in enumerate(forms):
        for before, after in quantizations[:1] + quantizations[1 + index % 3 :][:1]:
            model = one(
                op, [given(integers(*square), *before), *settings], result(shape, np.int8, *after), **options
            )
            blends = op in ("AVERAGE_POOL_2D", "RESIZE_BILINEAR")
            yield f"{op} from {before} to {after}", "int8", model.case(int(blends))
    x, y = given(integers(*square, dtype=np.uint8), 0.1, 100), result([1, 2, 2, 4], np.uint8, 0.05, 90)
    yield (
        "a pool's Relu6 on another quantization",
        "int8",
        one("MAX_POOL_2D", [x], y, **window, fusedActivationFunction=3).case(),
    )
    halves = [result([2, 3], np.int8, scale) for scale in (0.3, 0.05)]
    model = one("SPLIT", [0, given(integers(4, 3), 0.1)], *halves, kind="Split", numSplits=2)
    yield "SPLIT onto two quantizations", "int8", model.case()
    for dtype, steps in [(np.uint8, 1), (np.int16, 0)]:  # Only uint8 is rescaled.
        parts = [given(integers(2, 3, dtype=dtype), scale) for scale in (0.1, 0.15)]
        model = one("CONCATENATION", parts, result([4, 3], dtype, 0.2), kind="Concatenation")
        yield f"CONCATENATION of {np.dtype(dtype)}", "int16", model.case(steps)


def nearest_pixels() -> Iterator[NamedCase]:
    modes = [{}, {"halfPixelCenters": True}, {"alignCorners": True}]
    for (before, after), mode in product([(28, 64), (20, 6), (14, 46), (2, 82), (27, 23), (5, 1)], modes):
        operands = [given(integers(1, before, before, 2), 0.1), [after, after + 1]]
        y = result([1, after, after + 1, 2], np.int8, 0.1)
        model = one("RESIZE_NEAREST_NEIGHBOR", operands, y, kind="ResizeNearestNeighbor", **mode)
        yield f"nearest from {before} to {after} with {mode}", "int8", model.case()


def shapes_and_norms() -> Iterator[NamedCase]:
    for dtype, kind in [(np.int32, schema.TensorType.INT32), (np.int64, schema.TensorType.INT64)]:
        model = one("SHAPE", [given(reals(1, 4))], result([2], dtype), kind="Shape", outType=kind)
        yield f"SHAPE as {np.dtype(dtype)}", "int16", model.case()
    yield (
        "RESHAPE to [0]",
        "int16",
        one("RESHAPE", [given(reals(1, 1))], result([]), kind="Reshape", newShape=[0]).case(),
    )
    rows = reals(4, 5) * np.asarray([[1], [1e-7], [1e-9], [0]], np.float32)
    yield (
        "the norms of faint rows",
        "int16",
        one("L2_NORMALIZATION", [given(rows)], result([4, 5]), kind="L2Norm").case(),
    )
    operands = [given(np.arange(-4, 9, dtype=np.int32)), [1]]
    model = one("ADD", operands, result([13], np.int32), kind="Add", fusedActivationFunction=3)
    yield "Relu6 of integers", "int16", model.case()


def sixteen_bit_functions() -> Iterator[NamedCase]:
    x = given(np.arange(-32768, 32768).astype(np.int16).reshape(1, 64, 64, 16), 1 / 256)
    for ratio, alpha in [(0.42, 0.3), (1, 0.1), (2.5, 0.01), (0.75, -0.5)]:
        model = one(
            "LEAKY_RELU", [x], result(x.contents.shape, np.int16, ratio / 256), kind="LeakyRelu", alpha=alpha
        )
        yield f"int16 LEAKY_RELU onto {ratio} of the step", "int16", model.case(1)


def filled_pads() -> Iterator[NamedCase]:
    window = {"kind": "Pool2D", "strideH": 2, "strideW": 2, "filterHeight": 3, "filterWidth": 3}
    for fill, padding in product([-np.inf, np.finfo(np.float32).min, -1e9], [VALID, SAME]):
        before = int(padding == VALID)
        margins = [[0, 0], [before, 1], [before, 1], [0, 0]]
        y, padded = result([1, 9, 9, 8]), result([1, 10 + before, 10 + before, 8])
        operands = [given(reals(1, 9, 9, 4)), Tensor(reals(8, 1, 1, 4)), Tensor(reals(8))]
        model = one("CONV_2D", operands, y, kind="Conv2D", **UNIT_STRIDES)
        model.add("PADV2", [y, margins, Tensor(np.asarray(fill, np.float32))], padded)
        model.add("MAX_POOL_2D", [padded], result([1, 5, 5, 8]), padding=padding, **window)
        case = model.case()
        case.stays_on_chip = True
        yield f"a pool with padding {padding} of PADV2 with {fill}", "int16", case


def encoder_block() -> Model:
    """As Keras writes LayerNormalization and MultiHeadAttention."""
    model = Model()

    def op(name: str, shape: Sequence[int], *operands: Any, **options: Any) -> Tensor:
        made = result(shape)
        model.add(name, [Tensor(o) if isinstance(o, np.ndarray) else o for o in operands], made, **options)
        return made

    def dense(x: Tensor) -> Tensor:
        return op("FULLY_CONNECTED", [6, 8], x, reals(8, 8) / 3, reals(8), kind="FullyConnected")

    def heads(x: Tensor) -> Tensor:
        return op(
            "TRANSPOSE", [1, 2, 6, 4], op("RESHAPE", [1, 6, 2, 4], dense(x), [1, 6, 2, 4]), [0, 2, 1, 3]
        )

    whole, each = [1, 6, 8], [1, 6, 1]
    x = given(reals(*whole))
    mean = op("MEAN", each, x, [2], kind="Reducer", keepDims=True)
    variance = op("MEAN", each, op("SQUARED_DIFFERENCE", whole, x, mean), [2], kind="Reducer", keepDims=True)
    root = op("RSQRT", each, op("ADD", each, variance, np.asarray(1e-3, np.float32)))
    gains = op("MUL", whole, root, reals(8))
    shifts = op("SUB", whole, reals(8), op("MUL", whole, mean, gains))
    normed = op("ADD", whole, op("MUL", whole, x, gains), shifts)
    scores = op("BATCH_MATMUL", [1, 2, 6, 6], heads(normed), heads(normed), kind="BatchMatMul", adjY=True)
    shares = op("SOFTMAX", [1, 2, 6, 6], scores, kind="Softmax", beta=0.5)
    mixed = op("BATCH_MATMUL", [1, 2, 6, 4], shares, heads(normed), kind="BatchMatMul")
    projected = dense(op("TRANSPOSE", [1, 6, 2, 4], mixed, [0, 2, 1, 3]))
    op("ADD", whole, x, op("RESHAPE", whole, projected, whole))
    return model


def named_cases() -> Iterator[NamedCase]:
    yield from weights_beside_floats()
    yield from weights_behind_a_conversion()
    yield from unread_parameters()
    yield from bare_integers()
    yield from nearest_pixels()
    yield from shapes_and_norms()
    yield from sixteen_bit_functions()
    yield from filled_pads()
    yield "an encoder's block", "int16", encoder_block().case()
