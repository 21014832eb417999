"""Whole blocks, and the compiler's choice of which tensors have 16 bits."""

import json

import numpy as np
import onnxruntime
import pytest
from attention.blocks import Block, decibels, gelu, with_memories

import systile


def in_float(net):
    return onnxruntime.InferenceSession("net.onnx").run(None, net.feed)[0]


def linear(net, x, inputs, outputs, gains=1):
    weights = net.normal(inputs, outputs) / inputs**0.5 * np.float32(gains)
    return net.Add(net.MatMul(x, weights.astype(np.float32)), net.normal(outputs) / 10)


def rotated(net, x, tokens, depth):
    angles = np.outer(np.arange(tokens), np.tile(100.0 ** -np.linspace(0, 1, depth // 2), 2))
    first, second = (
        net.Slice(x, net.list(start), net.list(start + depth // 2), net.list(3)) for start in (0, depth // 2)
    )
    turned = net.Mul(net.Concat(net.Neg(second), first, axis=3), np.sin(angles).astype(np.float32))
    return net.Add(net.Mul(x, np.cos(angles).astype(np.float32)), turned)


def encoder(net, tokens, heads, depth, kind, layers=2, outliers=1):
    """`kind` is "pre" or "post", for where it normalises; or "llama", with rotary embeddings and a gate."""
    width = heads * depth
    gains = np.ones(width, np.float32)
    gains[::7] = outliers

    def norm(x):
        if kind == "llama":
            return net.RMSNormalization(x, gains)
        return net.LayerNormalization(x, gains, net.normal(width) / 10)

    def read(x, outputs):
        return linear(net, x, width, outputs, 1 / gains[:, None])

    def attention(x):
        q, k, v = (net.heads(read(x, width), heads, depth) for _ in range(3))
        if kind == "llama":
            q, k = rotated(net, q, tokens, depth), rotated(net, k, tokens, depth)
        mixed = net.Transpose(net.attend(q, k, v, depth**-0.5), perm=[0, 2, 1, 3])
        return linear(net, net.Reshape(mixed, net.list(1, tokens, width)), width, width)

    def feed_forward(x):
        y = read(x, 2 * width)
        y = net.Mul(net.Mul(y, net.Sigmoid(y)), read(x, 2 * width)) if kind == "llama" else net.Gelu(y)
        return linear(net, y, 2 * width, width)

    x = net.input(net.normal(1, tokens, width))
    for branch in [attention, feed_forward] * layers:
        x = norm(net.Add(x, branch(x))) if kind == "post" else net.Add(x, branch(norm(x)))
    return x


@pytest.mark.parametrize("tune", [False, True])
@pytest.mark.parametrize("kind", ["pre", "post", "llama"])
def test_an_encoder_runs_whole(kind, tune):
    net = Block()
    got = net.run(encoder(net, 37, 3, 16, kind), tune=tune)
    assert decibels(got, in_float(net)) > 28


@pytest.mark.parametrize("seed", range(12))
def test_memories_and_tiles_change_no_result(seed):
    random = np.random.default_rng(seed)
    sizes = {
        "activation_banks": int(random.integers(1, 4)),
        "activation_bank_bytes": int(2 ** random.integers(12, 16)),
        "weight_rows": int(2 ** random.integers(8, 12)),
        "accumulator_rows": int(2 ** random.integers(5, 9)),
    }
    shape = int(random.integers(2, 150)), int(random.integers(1, 4)), 2 * int(random.integers(2, 15))
    results = []
    for arch, tune in [("pynq-z2", False), (with_memories(**sizes), True)]:
        net = Block()
        output = encoder(net, *shape, ["pre", "post", "llama"][seed % 3], layers=1)
        results.append(net.run(output, arch=arch, devices=["ref"], tune=tune, min_sqnr=34, host=HOST_REPAIRS))
    np.testing.assert_array_equal(*results)


HOST_REPAIRS = [
    "LayerNormalization",
    "RMSNormalization",
    "Attention",
    "MatMul",
    "Add",
    "Mul",
    "Gelu",
    "Sigmoid",
    "Reshape",
    "Transpose",
    "Slice",
    "Neg",
    "Concat",
    "Equalise",
]


def test_outlier_channels_move_into_the_weights():
    net = Block()
    got = net.run(encoder(net, 24, 2, 16, "pre", outliers=60), min_sqnr=26)
    assert decibels(got, in_float(net)) > 29


def test_a_channel_that_slept_through_calibration_has_room_to_wake():
    net = Block()

    def spikes(channels):
        x = net.normal(256, 256) / 10
        x[channels, channels] = 5
        x[::50, 0] = 100
        return x

    ones = np.ones(32, np.float32)
    hidden = net.Gelu(net.MatMul(net.input(spikes(range(64, 256))), np.eye(256, dtype=np.float32)))
    result = net.Add(linear(net, hidden, 256, 32), net.normal(32) / 2)
    net.run(net.LayerNormalization(result, ones, 0 * ones), min_sqnr=18, devices=["ref"])
    assert "Equalise" in {layer.op for layer in net.program.layers}
    net.feed = {name: spikes(range(256)) for name in net.feed}
    (got,) = systile.InferenceSession(net.program, device="ref").run(None, net.feed)
    assert decibels(got[1:50], in_float(net)[1:50]) > 19


def test_outliers_on_both_sides_of_a_product_go_into_sixteen_bits():
    net = Block()
    x, weights = net.normal(1024, 256), net.normal(256, 1024) / 4
    x[:, 0], x[0, 0], weights[0, 0] = -1, 4, 15
    gains = np.float32([15] + [1] * 1023)
    hidden = net.Relu(net.MatMul(net.input(x), np.diag(np.float32([30] + [1] * 255))))
    output = net.LayerNormalization(net.MatMul(hidden, weights), gains, 0 * gains)
    assert decibels(net.run(output, min_sqnr=24, devices=["ref"]), in_float(net)) > 26


def test_a_channel_that_training_switched_off_costs_nothing():
    def cycles(gain):
        net = Block()
        x = linear(net, encoder(net, 24, 2, 16, "post"), 32, 32)
        gains = np.float32([gain] + [1] * 31)
        got = net.run(net.LayerNormalization(x, gains, 0 * gains), min_sqnr=20, devices=["ref"])
        assert decibels(got, in_float(net)) > 20
        return net.program.stats.cycles

    assert cycles(1e-8) == cycles(1)


def test_no_layer_of_a_chain_is_shown_as_faster_than_the_array():
    net = Block()
    net.save(encoder(net, 128, 6, 32, "post"))
    layers = systile.estimate("net.onnx", arch="kv260").layers
    assert 0.8 < max(layer.utilization for layer in layers) <= 1


def outlying_token(net, activation):
    """One token is far larger than the others in every channel, so no scale for each channel can help."""
    x = net.normal(64, 32)
    x[0] *= 100
    weights = net.normal(32, 32) / 6
    hidden = activation(net.MatMul(net.input(x), np.eye(32, dtype=np.float32)))
    ones = np.ones(32, np.float32)
    return net.LayerNormalization(net.MatMul(hidden, weights), ones, 0 * ones), x, weights


@pytest.mark.parametrize("name", ["Relu", "Gelu", "SiLU"])
def test_the_floor_buys_sixteen_bits_with_cycles(name, cli):
    def activation(x):
        return net.Mul(x, net.Sigmoid(x)) if name == "SiLU" else getattr(net, name)(x)

    found = {}
    for floor in (-10, 20):
        net = Block()
        output, _, _ = outlying_token(net, activation)
        found[floor] = (
            decibels(net.run(output, min_sqnr=floor, host=["Sub", "Div"]), in_float(net)),
            net.program.stats.cycles,
        )
    assert found[-10][0] < 15
    assert found[20][0] > 20
    assert found[-10][1] < found[20][1] < 2 * found[-10][1]


def test_gelu_keeps_its_dip_beside_an_outlier():
    net = Block()
    x = np.float32([[*np.linspace(-4, 4, 63), 100]])
    ones = np.ones(64, np.float32)
    result = net.Gelu(net.input(x))
    net.graph.output.add(name=result)
    got = net.run(net.LayerNormalization(result, ones, ones))
    assert np.abs(got - gelu(x.astype(np.float64))).max() < 0.02


def test_verify_and_the_summary_show_each_format(cli):
    net = Block()
    net.save(encoder(net, 9, 2, 8, "pre", layers=1))
    np.save("x.npy", net.feed["x0"])
    layers = json.loads(cli("verify", "net.onnx", "--input", "x.npy", "--json").stdout)["layers"]
    formats = {layer["op"]: layer["format"] for layer in layers}
    assert (formats["LayerNormalization"], formats["Add"], formats["Gelu"]) == ("int16", "int16", "int8")
    layers = json.loads(cli("estimate", "net.onnx", "--json").stdout)["layers"]
    assert {layer["formats"] for layer in layers if layer["op"] == "LayerNormalization"} == {"int16 to int16"}
    assert {layer["formats"] for layer in layers if layer["op"] == "Attention"} == {"int8 to int8"}
