"""Small random language models, with Optimum's inputs and outputs, and ONNX Runtime as their oracle."""

import numpy as np
import onnx
import onnxruntime
from onnx import TensorProto, helper, numpy_helper

VOCABULARY, WIDTH, HEADS, SIZE, LAYERS, POSITIONS = 96, 64, 4, 16, 2, 80


class Builder:
    def __init__(self, family, weights, window, marks_first):
        self.family, self.weights, self.window, self.marks_first = family, weights, window, marks_first
        self.shared_heads = {"llama": 2, "one_head": 1, "gpt2": HEADS}[family]
        self.rng, self.nodes, self.constants = np.random.default_rng(0), [], []

    def constant(self, value):
        array = np.asarray(value)
        array = array.astype(np.float32) if array.dtype == np.float64 else array
        self.constants.append(numpy_helper.from_array(array, f"c{len(self.constants)}"))
        return self.constants[-1].name

    def op(self, op, *inputs, name=None, **attributes):
        name = name or f"{op.lower()}{len(self.nodes)}"
        names = [each if isinstance(each, str) else self.constant(each) for each in inputs]
        self.nodes.append(helper.make_node(op, names, [name], name, **attributes))
        return name

    def dense(self, x, depth, width):
        if self.weights == "float":
            y = self.op("MatMul", x, self.rng.normal(0, depth**-0.5, (depth, width)))
            return y if self.family != "gpt2" else self.op("Add", y, self.rng.normal(0, 0.1, width))
        shape = (width, depth // 32)
        levels = self.rng.integers(0, 16, (*shape, 32), np.uint8)
        scales = self.rng.uniform(0.1, 0.3, shape) * self.rng.choice([-1, 1], shape) * depth**-0.5
        if self.weights == "int4":
            signed = (levels.astype(int) - 8).reshape(width, depth).T
            self.constants.append(
                helper.make_tensor(f"c{len(self.constants)}", TensorProto.INT4, signed.shape, signed.ravel())
            )
            reals = self.op("DequantizeLinear", self.constants[-1].name, scales.T, axis=0, block_size=32)
            return self.op("MatMul", x, reals)
        inputs = [x, levels[..., ::2] | levels[..., 1::2] << 4, scales.ravel()]
        if self.weights == "asymmetric":
            inputs.append(self.rng.integers(0, 256, width * ((shape[1] + 1) // 2), np.uint8) & 0x33 | 0x66)
        return self.op(
            "MatMulNBits", *inputs, domain="com.microsoft", K=depth, N=width, bits=4, block_size=32
        )

    def normalize(self, x):
        gains = self.rng.uniform(0.5, 1.5, WIDTH)
        if self.family == "gpt2":
            return self.op("LayerNormalization", x, gains, self.rng.normal(0, 0.1, WIDTH))
        mean = self.op("ReduceMean", self.op("Pow", x, 2.0), [-1])
        inverse = self.op("Div", 1.0, self.op("Sqrt", self.op("Add", mean, 1e-5)))
        return self.op("Mul", gains, self.op("Mul", x, inverse))

    def heads(self, x, count, turns):
        split = self.op("Reshape", self.dense(x, WIDTH, count * SIZE), [1, -1, count, SIZE])
        x = self.op("Transpose", split, perm=[0, 2, 1, 3])
        if not turns:
            return x
        low, high = (self.op("Slice", x, [first], [first + SIZE // 2], [3]) for first in (0, SIZE // 2))
        turned = self.op("Concat", self.op("Neg", high), low, axis=3)
        cos, sin = (self.op("Unsqueeze", each, [1]) for each in turns)
        return self.op("Add", self.op("Mul", x, cos), self.op("Mul", turned, sin))

    def with_past(self, x, part):
        x = self.op("Concat", f"past_key_values.{part}", x, axis=2, name=f"present.{part}")
        if self.shared_heads == HEADS:
            return x
        repeated = self.op("Expand", self.op("Unsqueeze", x, [2]), [1, 1, HEADS // self.shared_heads, 1, 1])
        return self.op("Reshape", repeated, [1, HEADS, -1, SIZE])

    def mask(self):
        total = self.op("Gather", self.op("Shape", "attention_mask"), 1)
        past = self.op("Gather", self.op("Shape", "past_key_values.0.key"), 2)
        queries = self.op("Reshape", self.op("Range", past, total, 1), [1, 1, -1, 1])
        ages = self.op("Sub", queries, self.op("Range", 0, total, 1))
        seen = self.op("And", self.op("GreaterOrEqual", ages, 0), self.op("Less", ages, self.window))
        given = self.op("Cast", self.op("Unsqueeze", "attention_mask", [1, 2]), to=TensorProto.BOOL)
        return self.op("Where", self.op("And", seen, given), 0.0, -np.inf)

    def attend(self, x, layer, mask, turns):
        queries = self.heads(x, HEADS, turns)
        keys = self.with_past(self.heads(x, self.shared_heads, turns), f"{layer}.key")
        values = self.with_past(self.heads(x, self.shared_heads, None), f"{layer}.value")
        scores = self.op("MatMul", queries, self.op("Transpose", keys, perm=[0, 1, 3, 2]))
        shares = self.op("Softmax", self.op("Add", self.op("Mul", scores, SIZE**-0.5), mask))
        mixed = self.op("Transpose", self.op("MatMul", shares, values), perm=[0, 2, 1, 3])
        return self.dense(self.op("Reshape", mixed, [1, -1, WIDTH]), WIDTH, WIDTH)

    def feed_forward(self, x):
        gate = self.dense(x, WIDTH, 160)
        if self.family == "gpt2":
            return self.dense(self.op("Gelu", gate, approximate="tanh"), 160, WIDTH)
        active = self.op("Mul", gate, self.op("Sigmoid", gate))
        return self.dense(self.op("Mul", active, self.dense(x, WIDTH, 160)), 160, WIDTH)

    def build(self):
        table = self.constant(self.rng.normal(0, 0.3, (VOCABULARY, WIDTH)))
        x, turns, mask = self.op("Gather", table, "input_ids"), None, self.mask()
        if self.family != "gpt2":
            positions = self.op("Cast", self.op("Unsqueeze", "position_ids", [1]), to=TensorProto.FLOAT)
            rates = np.tile(1000 ** -np.linspace(0, 1, SIZE // 2), 2).reshape(1, SIZE, 1)
            angles = self.op("Transpose", self.op("MatMul", rates, positions), perm=[0, 2, 1])
            turns = self.op("Cos", angles), self.op("Sin", angles)
        else:
            learned = self.rng.normal(0, 0.3, (POSITIONS, WIDTH))
            learned[0, 5] += 20_000 * self.marks_first
            x = self.op("Add", x, self.op("Gather", learned, "position_ids"))
        for layer in range(LAYERS):
            x = self.op("Add", x, self.attend(self.normalize(x), layer, mask, turns))
            x = self.op("Add", x, self.feed_forward(self.normalize(x)))
        self.op("MatMul", self.normalize(x), self.op("Transpose", table), name="logits")

        info, real = helper.make_tensor_value_info, TensorProto.FLOAT
        parts = [f"{layer}.{part}" for layer in range(LAYERS) for part in ("key", "value")]
        given = {"input_ids": "new", "attention_mask": "total", "position_ids": "new"}
        inputs = [info(name, TensorProto.INT64, ["batch", axis]) for name, axis in given.items()]
        inputs += [
            info(f"past_key_values.{p}", real, ["batch", self.shared_heads, "past", SIZE]) for p in parts
        ]
        outputs = [info(name, real, None) for name in ["logits", *(f"present.{part}" for part in parts)]]
        graph = helper.make_graph(self.nodes, "decoder", inputs, outputs, self.constants)
        opsets = [helper.make_opsetid("", 21), helper.make_opsetid("com.microsoft", 1)]
        return helper.make_model(graph, opset_imports=opsets, ir_version=10)


def save_decoder(family="llama", weights="float", window=1000, marks_first=False, path="decoder.onnx"):
    """`family` is llama, one_head (a Llama with one head of keys) or gpt2.

    `weights` is float, nbits, asymmetric or int4. With `marks_first`, position 0 has a huge channel.
    """
    onnx.save(Builder(family, weights, window, marks_first).build(), path)
    return path


def random_tokens(seed, *shape):
    return np.random.default_rng(seed).integers(VOCABULARY, size=shape)


def float_logits(path, tokens):
    """After each of the tokens."""
    options = onnxruntime.SessionOptions()
    options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_DISABLE_ALL
    session = onnxruntime.InferenceSession(path, options)
    feed = {i.name: np.zeros((1, i.shape[1], 0, SIZE), np.float32) for i in session.get_inputs()[3:]}
    feed["input_ids"] = np.array([tokens])
    feed["attention_mask"] = np.ones((1, len(tokens)), np.int64)
    feed["position_ids"] = np.arange(len(tokens))[None]
    return session.run(["logits"], feed)[0][0]
