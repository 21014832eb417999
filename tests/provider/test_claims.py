"""Which nodes the provider takes, and that the whole stays right."""

import numpy as np
import onnx
import onnxruntime
import pytest
from onnx import TensorProto, helper, numpy_helper
from onnxruntime.quantization import QuantFormat
from provider.sessions import convolve, lacking, open_session, placement, quantised, run
from session.built import Net, assert_near, on_ref, oracle
from support.models import random

SAMPLES = random(16, 8, 10, 10)


@pytest.mark.parametrize("device", ["ref", "rtl"])
def test_a_whole_model_gives_the_bytes_of_systiles_own_session(device, images):
    # Its optimisations would round the weights otherwise.
    options = onnxruntime.SessionOptions()
    options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_DISABLE_ALL
    session = open_session("model.onnx", device=device, calibrate="calibration.npy", session_options=options)
    assert placement(session)[1] == []
    (expected,) = on_ref("model.onnx", calibrate="calibration.npy", tune=False).run(None, images[:1])
    assert run(session, images[:1])[0].tobytes() == expected.tobytes()


def test_a_float_model_without_samples_is_declined_with_the_reason(images, capfd):
    session = open_session("model.onnx")
    assert placement(session)[0] == []
    assert "give some in the option 'calibrate'" in capfd.readouterr().err
    np.testing.assert_array_equal(run(session, images[:1]), oracle("model.onnx", images[:1]))


@pytest.mark.parametrize(
    ("middle", "operators", "reason"),
    [
        (
            lambda net, x: net.Add(x, net.Unsqueeze(net.Det(net.Mul(x, 0.4)), [2, 3])),
            ["Det"],
            "Systile lacks Det",
        ),
        (lacking, ["Resize"], "tf_crop_and_resize"),
    ],
)
@pytest.mark.parametrize("device", ["ref", "rtl"])
def test_what_systile_lacks_runs_between_two_parts(middle, operators, reason, device, capfd):
    net = Net()
    model = net.save(convolve(net, middle(net, convolve(net, net.input("N", 8, 10, 10))), seed=2))
    session = open_session(model, device=device, calibrate=SAMPLES)
    parts, rest = placement(session)
    assert (len(parts), rest) == (2, operators)
    assert reason in capfd.readouterr().err
    for x in (SAMPLES[:1], SAMPLES[3:6]):
        assert_near(run(session, x)[0], oracle(model, x)[0], share=0.1)


def test_a_path_around_a_foreign_node_makes_no_cycle():
    net = Net()
    first = convolve(net, net.input(1, 8, 10, 10))
    around = net.MaxPool(lacking(net, first), kernel_shape=[2, 2], strides=[2, 2])
    model = net.save(convolve(net, net.Add(first, around), seed=2), first)
    session = open_session(model, calibrate=SAMPLES)
    assert placement(session) == ([["Add", "Conv", "MaxPool"], ["Conv"]], ["Resize"])
    for found, expected in zip(run(session, SAMPLES[:1]), oracle(model, SAMPLES[:1]), strict=True):
        assert_near(found, expected)


def test_what_does_not_pay_is_left(capfd):
    net = Net()
    tail = net.Conv(net.Tanh(lacking(net, convolve(net, net.input(1, 8, 10, 10)))), random(1, 8, 1, 1))
    session = open_session(net.save(tail), calibrate=SAMPLES)
    assert placement(session) == ([["Conv"]], ["Conv", "Resize", "Tanh"])
    assert "3 of 4 nodes are left to ONNX Runtime" in capfd.readouterr().err


@pytest.mark.parametrize("form", [QuantFormat.QDQ, QuantFormat.QOperator])
def test_quantised_parts_need_no_samples(form):
    net = Net()
    model = net.save(convolve(net, lacking(net, convolve(net, net.input("N", 8, "H", "W"))), seed=2))
    model = onnx.shape_inference.infer_shapes(onnx.load(model))
    onnx.save(model, "built.onnx")
    model = quantised("built.onnx", SAMPLES, form, op_types_to_quantize=["Conv"])
    session = open_session(model)
    parts, rest = placement(session)
    assert [sum("Conv" in op for op in part) for part in parts] == [1, 1]
    assert not any("Conv" in op for op in rest)
    for x in (SAMPLES[:2], SAMPLES[:1, :, :7, :5].copy()):
        assert_near(run(session, x)[0], oracle("built.onnx", x)[0], share=0.06)


def test_a_branch_stays_with_onnx_runtime_and_gives_a_later_part_its_samples(capfd):
    def branch(factor):
        nodes = [helper.make_node("Mul", ["x0", f"k{factor}"], [f"y{factor}"])]
        output = helper.make_tensor_value_info(f"y{factor}", TensorProto.FLOAT, None)
        constant = numpy_helper.from_array(np.float32(factor), f"k{factor}")
        return helper.make_graph(nodes, "branch", [], [output], [constant])

    net = Net()
    x = net.input(1, 8, 10, 10)
    is_bright = net.Greater(net.ReduceMean(x, keepdims=0), 0.0)
    model = net.save(convolve(net, net.If(is_bright, then_branch=branch(100), else_branch=branch(-70))))
    session = open_session(model, calibrate=SAMPLES)
    assert placement(session)[0] == [["Conv"]]
    assert "no branches or loops" in capfd.readouterr().err
    for x in SAMPLES[:4, None]:
        assert_near(run(session, x)[0], oracle(model, x)[0])


def test_noise_that_a_later_node_magnifies_is_not_let_through(capfd):
    net = Net()
    model = net.save(net.Sin(net.Mul(lacking(net, convolve(net, net.input(1, 8, 10, 10))), 40.0)))
    (expected,) = oracle(model, SAMPLES[:1])
    assert_near(run(open_session(model, calibrate=SAMPLES), SAMPLES[:1])[0], expected, share=0.1)
    assert "int16" in capfd.readouterr().err
    wider = open_session(model, calibrate=SAMPLES, arch="ultra96")
    assert placement(wider)[0] == [["Conv"]]
    assert_near(run(wider, SAMPLES[:1])[0], expected, share=0.1)


def test_outputs_whose_length_depends_on_the_data_do_not_cost_the_part():
    net = Net()
    scores = convolve(net, net.input(1, 8, 10, 10))
    model = net.save(net.Compress(net.Reshape(scores, [-1]), net.Reshape(net.Greater(scores, 1.0), [-1])))
    session = open_session(model, calibrate=SAMPLES)
    assert "Conv" in placement(session)[0][0]
    found, expected = run(session, SAMPLES[:1])[0], oracle(model, SAMPLES[:1])[0]
    assert abs(found.size - expected.size) <= 3 < found.size
    assert found.min() > 0.95


def test_a_model_with_functions_and_external_weights_is_claimed():
    net = Net()
    x = convolve(net, net.input(1, 8, 10, 10))
    net.nodes.append(helper.make_node("Twice", [x], ["y"], domain="mine"))
    model = onnx.load(net.save(convolve(net, "y", seed=2)))
    body = [helper.make_node("Add", ["a", "a"], ["b"])]
    model.functions.append(helper.make_function("mine", "Twice", ["a"], ["b"], body, model.opset_import))
    model.opset_import.append(helper.make_opsetid("mine", 1))
    onnx.save(model, "built.onnx", save_as_external_data=True, size_threshold=0)
    session = open_session("built.onnx", calibrate=SAMPLES)
    assert placement(session) == ([["Add", "Conv", "Conv"]], [])
    assert_near(run(session, SAMPLES[:1])[0], oracle("built.onnx", SAMPLES[:1])[0])
