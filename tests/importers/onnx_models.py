"""Each model is its ends, its nodes in ONNX's text, the shapes of its random weights, and other values.

Run as a script, it writes them into tests/fuzz/seeds.
"""

import re
from pathlib import Path

import numpy as np
import onnx
from onnx import TensorProto, helper, numpy_helper

INT4, UINT4 = (helper.tensor_dtype_to_np_dtype(kind) for kind in (TensorProto.INT4, TensorProto.UINT4))


def build(ends, nodes, weights="", values=None, opset=21):
    """The model, and a feed for it. An input without a shape is taken from `values`."""
    random = np.random.default_rng(0)

    def draw(words, scale):
        shapes = dict(word.split(":") for word in words if ":" in word)
        extents = {name: [int(extent) for extent in shape.split(",")] for name, shape in shapes.items()}
        return {
            name: random.uniform(-scale, scale, shape).astype(np.float32) for name, shape in extents.items()
        }

    inputs, outputs = (side.split() for side in ends.split("->"))
    constants = draw(weights.split(), 0.5) | (values or {})
    feed = draw(inputs, 1) | {name: constants.pop(name) for name in inputs if ":" not in name}
    graph = onnx.parser.parse_graph(f"g () => ({', '.join(outputs)}) {{ {nodes} }}")
    for name, value in feed.items():
        kind = helper.np_dtype_to_tensor_dtype(value.dtype)
        graph.input.append(helper.make_tensor_value_info(name, kind, value.shape))
    graph.initializer.extend(numpy_helper.from_array(np.asarray(v), name) for name, v in constants.items())
    domains = set(re.findall(r"= ([a-z_.]+)\.[A-Z]", nodes))
    opsets = [helper.make_opsetid("", opset), *(helper.make_opsetid(name, 1) for name in sorted(domains))]
    return helper.make_model(graph, opset_imports=opsets, ir_version=10), feed


def ints(*shape, end, dtype=np.uint8):
    return (np.arange(np.prod(shape)) * 89 % end).reshape(shape).astype(dtype)


def numbers(**values):
    return {name: np.float32(v) if isinstance(v, float) else np.array(v) for name, v in values.items()}


def fused(op, ends, weights="", values=None):
    return ends, f"{ends.split('->')[1].strip().replace(' ', ', ')} = com.microsoft.{op}", weights, values


LSTM = "w:2,20,4 r:2,20,5 b:2,40 p:2,15"
STEP = "(int64 i, bool c, float[1,4] a) => (bool d, float[1,4] n"
MASK = np.int32([[1, 1, 1], [1, 1, 0]])
SCALES = {"s": np.full((6, 3), 0.05, np.float32)}

# fmt: off
MODELS = {
    "lstm_with_everything": (
        "x:4,2,4 h:2,2,5 c:2,2,5 -> y hn cn",
        'y, hn, cn = LSTM<hidden_size = 5, direction = "bidirectional", clip = 0.8>(x, w, r, b, n, h, c, p)',
        LSTM, {"n": np.int32([4, 2])}),
    "lstm_with_other_activations": (
        "x:3,2,4 -> y",
        """y = LSTM<hidden_size = 5, direction = "bidirectional", input_forget = 1,
            activations = ["HardSigmoid", "Softsign", "Tanh", "Sigmoid", "ScaledTanh", "Affine"],
            activation_alpha = [0.3, 1.5, 0.7], activation_beta = [0.4, 0.6, 0.1]>(x, w, r, b)""", LSTM),
    "gru_of_given_lengths": (
        "x:4,2,4 n -> y h", 'y, h = GRU<hidden_size = 5, direction = "reverse">(x, w, r, b, n)',
        "w:1,15,4 r:1,15,5 b:1,30", {"n": np.int32([3, 4])}),
    "gru_reset_after": (
        "x:4,1,4 -> y", "y = GRU<hidden_size = 5, linear_before_reset = 1>(x, w, r, b)",
        "w:1,15,4 r:1,15,5 b:1,30"),
    "rnn_with_relu": (
        "x:3,1,4 -> y", 'y = RNN<hidden_size = 5, activations = ["Relu"]>(x, w, r)', "w:1,5,4 r:1,5,5"),
    "if_on_the_data": (
        "x:1,4 -> y",
        """top = ReduceMax<keepdims = 0>(x) loud = Greater(top, zero)
        y = If<then_branch = a () => (p) { p = MatMul(x, w) },
               else_branch = b () => (q) { q = Neg(x) }>(loud)""",
        "w:4,4", numbers(zero=0.0)),
    "loop_that_stacks": (
        "x:1,4 -> y all",
        f"""y, all = Loop<body = b {STEP}, float[1,4] s) {{
            d = Identity(c) row = Gather(rows, i) p = MatMul(a, w) n = Add(p, row)
            s = Tanh(n) }}>(three, "", x)""",
        "w:4,4 rows:3,4", numbers(three=3)),
    "loop_that_the_data_ends": (
        "x:1,4 -> y",
        f"""y = Loop<body = b {STEP}) {{
            n = Add(a, a) top = ReduceMax<keepdims = 0>(n) d = Less(top, limit) }}>(nine, yes, x)""",
        "", numbers(nine=9, yes=True, limit=3.0)),
    "loop_that_fills_a_sequence": (
        "x:3,4 -> y",
        """none = SequenceEmpty()
        all = Loop<body = b (int64 i, bool c, seq(float) s) => (bool d, seq(float) t) {
            d = Identity(c) row = Gather(x, i) p = MatMul(row, w) t = SequenceInsert(s, p) }>(three, "", none)
        y = ConcatFromSequence<axis = 1, new_axis = 1>(all)""", "w:4,2", numbers(three=3)),
    "scan": (
        "x:2,3,4 h:2,4 -> last y",
        """last, y = Scan<num_scan_inputs = 1, scan_input_axes = [1], scan_input_directions = [1],
            scan_output_axes = [1], body = b (float[2,4] s, float[2,4] e) => (float[2,4] n, float[2,4] o) {
                p = MatMul(s, w) n = Add(p, e) o = Relu(n) }>(h, x)""", "w:4,4"),
    "sequences": (
        "x:2,7 -> y n",
        """p = MatMul(x, w) parts = SplitToSequence<axis = 1>(p, three) fewer = SequenceErase(parts, one)
        last = SequenceAt(fewer, back) more = SequenceInsert(fewer, last, zero) n = SequenceLength(more)
        y = ConcatFromSequence<axis = 1>(more)""", "w:7,7", numbers(three=3, one=1, back=-1, zero=0)),
    "stft": ("x:2,50,1 -> y", "w = HannWindow(size) y = STFT(x, step, w)", "", numbers(size=12, step=8)),
    "stft_of_complex_samples": (
        "x:1,30,2 -> y", "w = BlackmanWindow<periodic = 0>(size) y = STFT<onesided = 0>(x, step, w, size)",
        "", numbers(size=7, step=3)),
    "conv_3d": (
        "x:2,4,5,4,4 -> y",
        "y = Conv<group = 2, strides = [2, 1, 2], dilations = [2, 1, 1], pads = [1, 1, 0, 2, 0, 1]>(x, w, b)",
        "w:6,2,2,3,2 b:6"),
    "conv_transpose_3d": (
        "x:1,4,3,3,3 -> y",
        "y = ConvTranspose<group = 2, strides = [2, 2, 1], pads = [1, 0, 0, 0, 1, 0]>(x, w, b)",
        "w:4,3,3,2,2 b:6"),
    "pools_3d": (
        "x:1,3,5,4,4 -> y z",
        """y = MaxPool<kernel_shape = [2, 2, 2], strides = [2, 2, 2], ceil_mode = 1>(x)
        z = AveragePool<kernel_shape = [3, 2, 3], pads = [1, 0, 1, 1, 1, 1]>(x)"""),
    "conv_transpose_of_computed_weights": (
        "x:1,4,3,4 w:4,3,3,2 -> y",
        """y = ConvTranspose<group = 2, strides = [2, 3], dilations = [2, 1], pads = [1, 0, 2, 1],
            output_padding = [1, 2]>(x, w)"""),
    "max_unpool": (
        "x:1,2,4,6 -> y",
        """p, at = MaxPool<kernel_shape = [2, 2], strides = [2, 2]>(x) c = Conv(p, w)
        y = MaxUnpool<kernel_shape = [2, 2], strides = [2, 2]>(c, at)""", "w:2,2,1,1"),
    "grid_sample_3d": ("x:1,2,3,4,3 g:1,2,2,3,3 -> y", "y = GridSample(x, g)"),
    "four_bit_weights": (
        "x:2,32 -> y", "w = DequantizeLinear<axis = 0, block_size = 16>(q, s) y = MatMul(x, w)",
        "s:2,5", {"q": (ints(32, 5, end=16, dtype=int) - 8).astype(INT4)}),
    "four_bit_activations": (
        "x:2,8 -> y", "q = QuantizeLinear(x, s, z) a = DequantizeLinear(q, s, z) y = MatMul(a, w)",
        "w:8,3", {"s": np.float32(0.07), "z": np.array(5).astype(UINT4)}),
    "unread_strings": ("x:1,4 -> y", "y = MatMul(x, w)", "w:4,2", {"labels": np.array(["cat"], object)}),
    "gemm_of_any_rank": (
        "x:2,4,3 -> y", "y = Gemm<transA = 1, beta = 0.5>(x, w, c)", "w:4,5 c:3,1", None, 29),
    "scatter_mean": (
        "x:4 -> y", 'y = ScatterElements<reduction = "mean">(x, at, u)', "u:3", numbers(at=[0, 1, 0]), 29),
    "attention_in_a_window": (
        "q:1,2,5,4 k:1,2,5,4 v:1,2,5,4 -> y",
        "y = Attention<left_window_size = 1, right_window_size = 2, softcap = 0.5>(q, k, v)", "", None, 25),
    "fused_conv": fused(
        'FusedConv<activation = "Clip", activation_params = [-0.2, 0.5]>(x, w, b, z)',
        "x:1,3,4,4 z:1,2,3,3 -> y", "w:2,3,2,2 b:2"),
    "fused_gemm": fused(
        'FusedGemm<activation = "LeakyRelu", activation_alpha = 0.3, transB = 1>(x, w, b)',
        "x:2,4 -> y", "w:3,4 b:3"),
    "fused_matmul": fused(
        "FusedMatMul<alpha = 0.5, transA = 1, transBatchA = 1>(x, z)", "x:4,2,3 z:2,4,5 -> y"),
    "quick_gelu": fused("QuickGelu(x)", "x:2,8 -> y"),
    "skip_normalization": fused(
        "SkipLayerNormalization(x, z, g, s, b)", "x:1,3,8 z:1,3,8 -> y", "g:8 s:8 b:8"),
    "skip_simplified_normalization": (
        "x:1,3,8 z:1,3,8 -> y sum",
        'y, "", "", sum = com.microsoft.SkipSimplifiedLayerNormalization(x, z, g)', "g:8"),
    "embed_normalization": fused(
        "EmbedLayerNormalization(t, k, words, places, kinds, g, s, m)", "t k m -> y n",
        "words:5,8 places:4,8 kinds:2,8 g:8 s:8",
        {"t": ints(2, 3, end=5, dtype=np.int32), "k": MASK, "m": MASK}),
    "runtime_attention": fused(
        "Attention<num_heads = 2, unidirectional = 1>(x, w, b, m)",
        "x:2,3,8 m -> y", "w:8,24 b:24", {"m": MASK}),
    "multi_head_attention": fused(
        "MultiHeadAttention<num_heads = 2>(q, k, v, b, m)", "q:2,2,8 k:2,3,8 v:2,3,4 m -> y", "b:20",
        {"m": np.int32([3, 2])}),
    "group_query_attention": fused(
        'GroupQueryAttention<num_heads = 4, kv_num_heads = 2>(q, k, v, "", "", last, total)',
        "q:2,3,32 k:2,3,16 v:2,3,16 last -> y keys values", "",
        {"last": np.int32([2, 1]), "total": np.int32(3)}),
    "packed_group_query_attention": fused(
        "GroupQueryAttention<num_heads = 2, kv_num_heads = 1, do_rotary = 1, local_window_size = 2,"
        'softcap = 0.5>(q, "", "", "", "", last, total, c, s)', "q:1,4,64 -> y keys values", "c:5,8 s:5,8",
        {"last": np.int32([3]), "total": np.int32(4)}),
    "rotary_embedding": (
        "x:2,2,3,8 at -> y", "y = RotaryEmbedding(x, c, s, at)", "c:5,4 s:5,4",
        {"at": ints(2, 3, end=5, dtype=np.int64)}, 23),
    "rotary_embedding_of_some_neighbours": (
        "x:2,3,16 -> y",
        "y = RotaryEmbedding<interleaved = 1, num_heads = 2, rotary_embedding_dim = 4>(x, c, s)",
        "c:2,3,2 s:2,3,2", None, 23),
    "runtime_rotary_embedding": fused(
        "RotaryEmbedding(x, at, c, s)", "x:2,3,16 at -> y", "c:5,4 s:5,4", numbers(at=[1])),
    "matmul_in_blocks": fused(
        "MatMulNBits<K = 40, N = 6, bits = 4, block_size = 16>(x, q, s, z)", "x:2,40 -> y", "",
        {"q": ints(6, 3, 8, end=256), "z": ints(6, 2, end=256), **SCALES}),
    "dynamic_product": fused(
        "DynamicQuantizeMatMul(x, q, s, z, b)", "x:2,8 -> y", "b:3",
        {"q": ints(8, 3, end=100), "s": np.float32(0.01), "z": np.uint8(40)}),
}
# fmt: on
# Newer than ONNX Runtime's opsets.
REFERENCE_ONLY = {"attention_in_a_window", "gemm_of_any_rank", "scatter_mean"}

QONNX = (
    "x:2,4 -> y",
    """a = qonnx.custom_op.general.Quant<signed = 1, narrow = 0>(x, step, zero, bits)
    b = qonnx.custom_op.general.BipolarQuant(w, step)
    p = MatMul(a, b)
    t = qonnx.custom_op.general.Trunc(p, step, zero, bits, step)
    y = qonnx.custom_op.general.MultiThreshold(t, edges)""",
    "w:4,3 edges:3,2",
    {"step": np.float32(1), "zero": np.float32(0), "bits": np.float32(4)},
)

if __name__ == "__main__":
    for name, parts in (MODELS | {"qonnx": QONNX}).items():
        onnx.save(build(*parts)[0], Path(__file__).parents[1] / f"fuzz/seeds/{name}.onnx")
