"""A camera's bytes as a model's input."""

import numpy as np
import pytest
from session.built import Net, assert_near, on_ref, oracle, random_pixels, save_pictures
from support.models import ROOT, random

import systile

FRAMES = random_pixels(6, 10).astype(np.uint8)
IMAGENET = {"mean": [0.485, 0.456, 0.406], "deviation": [0.229, 0.224, 0.225]}
# Far enough apart that padding with any one number would show.
UNLIKE = {"mean": [0.1, 0.5, 0.9], "deviation": [0.2, 0.3, 0.4]}


def as_floats(frames, scale=1 / 255, mean=0, deviation=1, frames_are="rgb"):
    pixels = frames[..., ::-1] if frames_are == "bgr" else frames
    return np.float32((pixels * scale - np.array(mean)) / np.array(deviation)).transpose(0, 3, 1, 2)


def convolution(before=lambda net, x: x, shape=(1, 3, 10, 10), **window):
    net = Net()
    x = before(net, net.input(*shape))
    return net.save(net.Conv(x, random(4, 3, 3, 3), random(4), **{"pads": [1] * 4} | window))


def expected_of(model, floats):
    return np.concatenate([oracle(model, one[None])[0] for one in floats])


def assert_needs_no_host(program):
    assert program.host_ops == []
    assert [(spec.dtype, spec.shape) for spec in program.inputs] == [(np.uint8, (1, 10, 10, 3))]


@pytest.mark.parametrize("order", ["rgb", "bgr"])
@pytest.mark.parametrize("pads", [[0] * 4, [1] * 4, [0, 2, 1, 0]])
@pytest.mark.parametrize("scaling", [{}, {"mean": 0.5, "deviation": 0.5}, IMAGENET, UNLIKE, {"mean": 3}])
def test_scale_mean_and_order_fold_into_the_first_layer(order, pads, scaling):
    model = convolution(pads=pads)
    session = on_ref(model, calibrate=FRAMES, preprocessing={"frames": order, **scaling})
    expected = expected_of(model, as_floats(FRAMES, frames_are=order, **scaling))
    assert_near(session.run(None, FRAMES)[0], expected, 0.02)
    assert_needs_no_host(session.program)
    # No pixel stands for zero at that mean, so none can pad.
    stays = scaling == {"mean": 3} and any(pads)
    assert [layer.op for layer in session.program.layers if layer.macs] == ["Frame"] * stays + ["Conv"]


def test_the_model_s_own_normalisation_folds_too():
    mean, deviation = (np.reshape(UNLIKE[key], (3, 1, 1)) for key in UNLIKE)
    model = convolution(lambda net, x: net.Div(net.Sub(x, mean), deviation))
    session = on_ref(model, calibrate=FRAMES, preprocessing={"frames": "rgb"})
    assert_near(session.run(None, FRAMES)[0], expected_of(model, as_floats(FRAMES)), 0.02)
    assert_needs_no_host(session.program)
    assert [layer.op for layer in session.program.layers if layer.macs] == ["Conv"]


def test_any_other_first_layer_gets_one_before_it():
    model = convolution(lambda net, x: net.MaxPool(x, kernel_shape=[2, 2]))
    session = on_ref(model, calibrate=FRAMES, preprocessing={"frames": "bgr", **IMAGENET})
    expected = expected_of(model, as_floats(FRAMES, frames_are="bgr", **IMAGENET))
    assert_near(session.run(None, FRAMES)[0], expected)
    assert_needs_no_host(session.program)


def test_a_model_that_casts_its_own_bytes():
    net = Net()
    x = net.Transpose(net.Cast(net.input(1, 10, 10, 3, dtype=np.uint8), to=1), perm=[0, 3, 1, 2])
    model = net.save(net.Conv(net.Div(x, 255.0), random(4, 3, 3, 3)))
    session = on_ref(model, calibrate=FRAMES, preprocessing={"frames": "bgr"})
    assert_near(session.run(None, FRAMES)[0], expected_of(model, FRAMES[..., ::-1].copy()), 0.02)
    assert [layer.op for layer in session.program.layers] == ["Conv"]


@pytest.mark.parametrize("order", ["rgb", "bgr"])
def test_a_quantised_model_gives_the_same_bytes_as_from_floats(order):
    def rounded(net, x, scale, zero):
        grid = np.float32(scale), np.int8(zero)
        return net.DequantizeLinear(net.QuantizeLinear(x, *grid), *grid)

    net = Net()
    x = rounded(net, net.input(1, 3, 10, 10), 1 / 255, -128)
    model = net.save(
        rounded(net, net.Conv(x, rounded(net, random(4, 3, 3, 3), 0.02, 0), pads=[1] * 4), 0.05, 0)
    )
    session = on_ref(model, preprocessing={"frames": order})
    (expected,) = on_ref(model).run(None, as_floats(FRAMES, frames_are=order))
    np.testing.assert_array_equal(session.run(None, FRAMES)[0], expected)
    assert len(session.program.layers) == (2 if order == "bgr" else 1)


@pytest.mark.parametrize("shapes", [None, {"x0": (1, 3, 10, 10)}, {"x0": (1, 10, 10, 3)}])
def test_open_sizes_come_from_the_frames_or_from_either_shape(shapes):
    model = convolution(shape=("n", 3, "height", "width"))
    session = on_ref(model, shapes=shapes, preprocessing={"frames": "rgb"})
    assert_near(session.run(None, FRAMES)[0], expected_of(model, as_floats(FRAMES)))


def test_a_stored_program_reads_pictures_in_its_frames_order(cli):
    model = convolution()
    words = ["--frames", "bgr", "--mean", "0.1,0.5,0.9", "--calibrate", save_pictures(FRAMES)]
    assert "blue first" in cli("compile", model, *words, "-o", "net.stp").stdout
    (from_pictures,) = on_ref("net.stp").run(None, "pictures")
    np.testing.assert_array_equal(from_pictures, on_ref("net.stp").run(None, FRAMES[..., ::-1])[0])
    assert_near(from_pictures, expected_of(model, as_floats(FRAMES, mean=UNLIKE["mean"])), 0.02)
    cli("export", "net.stp", "-o", "firmware")


def test_what_cannot_take_frames_is_refused():
    program = systile.compile(convolution(), calibrate=FRAMES, preprocessing={"frames": "rgb"})
    with pytest.raises(systile.Error, match="holds float32, and the input 'x0' is uint8"):
        on_ref(program).run(None, np.float32(FRAMES))
    with pytest.raises(systile.Error, match="already compiled"):
        on_ref(program, preprocessing={"frames": "bgr"})
    with pytest.raises(systile.Error, match="'rgb' or 'bgr', not 'yuv'"):
        systile.estimate(convolution(), preprocessing={"frames": "yuv"})
    with pytest.raises(systile.Error, match="none takes frames"):
        systile.estimate(ROOT / "tests/fixtures/tflite/control_flow.tflite", preprocessing={"frames": "rgb"})
    with pytest.raises(systile.Error, match="'image' cannot take frames: it has 1 channel"):
        systile.estimate("model.onnx", preprocessing={"frames": "rgb", **IMAGENET})
