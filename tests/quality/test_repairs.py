"""Models that plain quantisation gets wrong come out right, with no option given."""

import numpy as np
import pytest
from onnx import TensorProto
from small_models import (
    INT8,
    INT16,
    PRODUCTS,
    Network,
    Refusal,
    assert_close,
    compiled,
    decibels,
    floats,
    host_ops,
    oracle,
    oracle_of_each,
    run,
    systile,
)


def log_with_an_epsilon(net):
    return net.Log(net.Add(net.on_array([0, 0.3, 1.7, 5]), 1e-7))


def log_above_a_floor(net):
    return net.Log(net.Clip(net.on_array([-2, 0.3, 1.7, 5]), 1e-7))


def division_with_an_epsilon(net):
    x = net.on_array([0, 0.3, 1.7, 5])
    return net.Div(net.MatMul(x, np.diag(floats(3, 3, 3, 3))), net.Add(x, 1e-7))


def log_of_a_power_spectrum(net):
    x = net.on_array([2000, 150, 12, 0.7])
    return net.Log(net.Clip(net.MatMul(net.Mul(x, x), np.eye(4, dtype=np.float32)), 1e-10))


def root_of_a_difference(net):
    x = net.on_array([0.31, 1.7, 5.3, 0.001])
    return net.Sqrt(net.Add(net.Sub(net.Mul(x, 1.0001), x), 1e-9))


def finite_mask(net):
    return net.Softmax(net.Add(net.on_array([2, 0.5, -2, 1]), net.input(floats([0, 0, -1e9, 0]))))


def infinite_mask(net):
    return net.Softmax(net.Add(net.on_array([2, 0.5, -2, 1]), net.input(floats([0, 0, -np.inf, 0]))))


def masked_attention(net):
    net.opset = 23
    operands = [net.input(net.normal(1, 2, 5, 8)) for _ in range(3)]
    return net.Attention(*operands, net.input(np.triu(np.full((5, 5), -1e9, np.float32), 1)))


def sine_of_many_periods(net):
    return net.Sin(net.MatMul(net.input(net.normal(400, 1)), floats([250])))


def embedding_of_a_time_step(net):
    angles = net.Mul(net.input(np.abs(net.normal(24, 1)) * 400), floats(np.geomspace(1, 1e-4, 12)))
    return net.MatMul(net.Concat(net.Sin(angles), net.Cos(angles), axis=1), net.normal(24, 6))


def softsign_of_a_wide_range(net):
    return net.Softsign(net.on_array([-300, -0.5, 0.4, 300]))


def features_in_unlike_units(net):
    x = net.input(floats([98_400, 0.021], [99_900, 0.017], [101_200, 0.025]))
    return net.MatMul(net.Div(net.Sub(x, floats(100_000, 0.02)), floats(1000, 0.004)), net.normal(2, 2))


@pytest.mark.parametrize("arch", [INT8, INT16])
@pytest.mark.parametrize(
    "build",
    [
        log_with_an_epsilon,
        log_above_a_floor,
        division_with_an_epsilon,
        log_of_a_power_spectrum,
        root_of_a_difference,
        finite_mask,
        infinite_mask,
        masked_attention,
        sine_of_many_periods,
        embedding_of_a_time_step,
        softsign_of_a_wide_range,
        features_in_unlike_units,
    ],
)
def test_the_answer_reaches_the_floor(build, arch):
    net = Network()
    got, report = run(net.save(build(net)), net.feed, "--arch", arch)
    floor = 20 if arch == INT8 else 40
    with np.errstate(divide="ignore"):
        measured = decibels(got.astype(float), oracle(net.feed))
    assert measured >= floor
    assert floor <= report["quality"][0]["sqnrDb"] <= measured + 0.1 or measured > 100
    # These inputs themselves need more than the architecture's bits.
    needs_float = [log_of_a_power_spectrum, root_of_a_difference, sine_of_many_periods]
    if build not in needs_float + [softsign_of_a_wide_range] * (arch == INT8):
        assert not PRODUCTS & set(host_ops(report))


def test_sixteen_bits_give_up_their_headroom_before_a_product_goes_to_the_host():
    net = Network()
    x = net.input(np.linspace(-2, 2, 300, dtype=np.float32)[:, None])
    got, report = run(net.save(net.Cos(net.MatMul(x, floats([190])))), net.feed, "--arch", INT16)
    assert_close(got, oracle(net.feed), 0.01)
    assert [node["reason"] for node in report["hostOps"]] == ["a table cannot follow it over so wide a range"]


@pytest.mark.parametrize("arch", [INT8, INT16])
def test_raw_features_are_standardised_for_the_weights_that_read_them(arch):
    net = Network()
    means, spreads = floats(101_000, 0.02, 3), floats(100, 0.004, 1)
    weights = net.normal(3, 4) / spreads[:, None]
    y = net.Gemm(net.input(means + spreads * net.normal(40, 3)), weights, -means @ weights)
    got, report = run(net.save(y), net.feed, "--arch", arch)
    assert_close(got, oracle(net.feed), 0.02)
    assert host_ops(report) == ["Sub", "Div"]


def test_unlike_parts_of_a_concat_keep_their_scales_into_a_product():
    net = Network()
    x = net.input(net.normal(1, 8, 6, 6))
    large, small = (net.Tanh(net.Conv(x, net.normal(4, 8, 1, 1) / 3)) for _ in range(2))
    weights = net.normal(5, 8, 1, 1) / floats(*[900] * 4, *[1] * 4)[:, None, None]
    got, report = run(net.save(net.Conv(net.Concat(net.Mul(large, 900), small, axis=1), weights)), net.feed)
    assert_close(got, oracle(net.feed), 0.04)
    assert host_ops(report) == []


def test_an_input_is_a_mask_even_if_the_samples_masked_nothing():
    net = Network()
    model = net.save(finite_mask(net))
    systile("compile", model, "-o", "net.stp", calibrate=net.feed | {"x1": floats([0, 0, 0, 0])})
    assert_close(run("net.stp", net.feed)[0], oracle(net.feed), 0.02)


@pytest.mark.parametrize("joined", [True, False])
def test_boxes_do_not_hide_the_scores(joined):
    net = Network()
    x = net.input(net.normal(1, 8, 8, 8))
    if joined:
        boxes, scores = (net.Sigmoid(net.Conv(x, net.normal(count, 8, 1, 1))) for count in (4, 2))
        y = net.Concat(net.Mul(boxes, 416), scores, axis=1)
    else:
        y = net.Mul(net.Sigmoid(net.Conv(x, net.normal(6, 8, 1, 1))), floats(*[416] * 4, 1, 1)[:, None, None])
    got, report = run(net.save(net.Reshape(y, np.array([1, 6, 64]))), net.feed)
    assert_close(got[:, 4:], oracle(net.feed)[:, 4:], 0.05)
    assert not PRODUCTS & set(host_ops(report))


@pytest.mark.parametrize("arch", [INT8, INT16])
def test_masked_logits_do_not_hide_the_others(arch):
    net = Network()
    logits = net.MatMul(net.input(net.normal(1, 8)), net.normal(8, 6))
    got = run(
        net.save(net.Add(logits, net.input(floats([0, 0, 0, 0, -1e4, -1e4])))), net.feed, "--arch", arch
    )[0]
    assert_close(got[:, :4], oracle(net.feed)[:, :4], 0.03)


def test_one_row_of_a_fixed_batch_does_not_hide_the_others():
    net = Network()
    rows = net.normal(16, 8) * floats([300], *[[1]] * 15)
    got = run(net.save(net.MatMul(net.input(rows), net.normal(8, 8))), net.feed)[0]
    assert decibels(got[1:], oracle(net.feed)[1:]) >= 23


def test_no_element_of_a_sixteen_bit_result_is_off_by_a_hundredth():
    net = Network()
    x = net.normal(64, 1)
    x[0] = 900
    got = run(net.save(net.Tanh(net.MatMul(net.input(x), floats([1])))), net.feed, "--arch", INT16)[0]
    assert_close(got, oracle(net.feed), 0.01)


@pytest.mark.parametrize("activation", ["Relu", "Identity"])
def test_channels_of_unlike_range_are_equalised_on_the_accelerator(activation):
    net = Network()
    gains = np.geomspace(1, 1e4, 12, dtype=np.float32).reshape(12, 1, 1)
    first, second = net.normal(12, 12, 1, 1) * gains[:, None], net.normal(6, 12, 3, 3) / gains
    hidden = getattr(net, activation)(net.Conv(net.input(net.normal(1, 12, 10, 10)), first, net.normal(12)))
    got, report = run(net.save(net.Conv(hidden, second)), net.feed)
    assert_close(got, oracle(net.feed), 0.03)
    assert host_ops(report) == []


def test_only_the_nodes_that_lose_go_to_the_host_and_say_why():
    net = Network()
    x = net.input(net.normal(16, 16))
    for index in range(6):
        x = net.Tanh(net.MatMul(x, net.normal(16, 16) / 4))
        if index == 2:
            x = net.Sub(net.Add(x, net.input(np.full((16, 16), 1e5, np.float32))), "x1")
    got, report = run(net.save(x), net.feed)
    assert decibels(got, oracle(net.feed)) >= 20
    assert host_ops(report) == ["Add", "Sub"]
    assert "alone would leave the outputs at" in report["hostOps"][0]["reason"]


def mlp(net):
    hidden = net.Relu(net.MatMul(net.input(net.normal(1, 32)), net.normal(32, 32)))
    return net.save(net.MatMul(hidden, net.normal(32, 8)))


@pytest.mark.parametrize("wild", [0, 499, 998])
def test_one_wild_calibration_sample_is_left_out(wild):
    net = Network()
    model, samples = mlp(net), net.normal(999, 32)
    samples[wild, 3] = 5000
    assert host_ops(compiled(model, samples, warning=f"left out calibration sample {wild}, ")) == []
    others = np.delete(samples, wild, axis=0)[::100]
    assert decibels(run("net.stp", {"x0": others})[0], oracle_of_each(others)) >= 30
    with pytest.raises(Refusal, match="'x0' reaches 5000"):
        run("net.stp", {"x0": samples[wild : wild + 1]})


@pytest.mark.parametrize("wild", [0, 499, 998])
def test_one_wild_calibration_sample_that_is_kept_spoils_no_other(wild):
    net = Network()
    model, samples = mlp(net), net.normal(999, 32)
    samples[wild, 3] = 5000
    compiled(model, samples, "--no-clip")
    for got, expected in zip(
        run("net.stp", {"x0": samples[::499]})[0], oracle_of_each(samples[::499]), strict=True
    ):
        assert decibels(got, expected) >= 20


def test_quiet_calibration_samples_ask_for_no_repair():
    net = Network()
    model, samples = mlp(net), net.normal(64, 32)
    samples[5], samples[9] = 0, samples[9] / 500
    assert host_ops(compiled(model, samples)) == []


def test_the_floor_can_be_moved():
    net = Network()
    model, samples = mlp(net), net.normal(64, 32)
    usual, strict = compiled(model, samples), compiled(model, samples, "--min-sqnr", 60)
    assert 20 < usual["quality"][0]["sqnrDb"] < 60 <= strict["quality"][0]["sqnrDb"]
    assert (host_ops(usual), host_ops(strict)) == ([], ["MatMul", "Relu", "MatMul"])
    assert systile("inspect", "net.stp", "--no-code")["quality"] == strict["quality"]


def test_clipping_is_kept_only_where_the_outputs_gain():
    def quality_of(weight_of_outliers, *options):
        net = Network()
        samples = net.normal(2, 2, 1024, 1024)
        samples[:, 0, 0, 0] = 14
        hidden = net.Conv(net.input(samples[:1]), floats([1, 0], [0, 1]).reshape(2, 2, 1, 1))
        mixed = net.Conv(hidden, floats([weight_of_outliers, 1]).reshape(1, 2, 1, 1))
        corner = net.Slice(mixed, np.array([0, 0]), np.array([4, 4]), np.array([2, 3]))
        return compiled(net.save(corner), samples, *options)["quality"][0]["sqnrDb"]

    assert quality_of(0) > quality_of(0, "--no-clip") + 1
    assert quality_of(1) == quality_of(1, "--no-clip")


@pytest.mark.parametrize("arch", [INT8, INT16])
@pytest.mark.parametrize("computed", [False, True])
def test_a_float_bias_is_finer_than_a_ternary_layers_sums(arch, computed):
    net = Network()

    def ternary(x, scale):
        quantization = scale, np.int8(0)
        return net.DequantizeLinear(
            net.Clip(net.QuantizeLinear(x, *quantization), np.int8(-1), np.int8(1)), *quantization
        )

    weights = net.input(net.normal(24, 6)) if computed else net.normal(24, 6)
    y = net.Gemm(ternary(net.input(net.normal(3, 24)), 1.2), ternary(weights, 0.7), net.normal(6))
    got, report = run(net.save(y), net.feed, "--arch", arch)
    assert_close(got, oracle(net.feed), 0.02 if computed else 0.002)
    assert "Gemm" not in host_ops(report)


@pytest.mark.parametrize(("arch", "classes"), [(INT8, 21), (INT8, 256), (INT8, 1000), (INT16, 1000)])
def test_whole_numbers_come_back_whole(arch, classes):
    net = Network()
    x = net.input(net.random.integers(classes, size=(1, 3, 8, 8)).astype(np.float32))
    y = net.Cast(net.MaxPool(x, kernel_shape=[2, 2], strides=[2, 2]), to=TensorProto.INT32)
    np.testing.assert_array_equal(run(net.save(y), net.feed, "--arch", arch)[0], oracle(net.feed))


def test_a_binary_layer_is_exact():
    net = Network()
    odd = 2 * net.random.integers(-4, 4, 24).astype(np.float32) + 1
    y = net.Sign(net.Gemm(net.input(np.sign(net.normal(48, 4096))), np.sign(net.normal(4096, 24)), odd))
    got, report = run(net.save(y), net.feed)
    np.testing.assert_array_equal(got, oracle(net.feed))
    assert host_ops(report) == ["Sign"]
