"""Options, and what a session of the provider does with each kind of call."""

import os
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import onnx
import onnxruntime
import pytest
from onnx import TensorProto, helper
from provider.sessions import PROVIDER, InvalidArgument, convolve, lacking, open_session, placement, run
from session.built import Net, assert_near, oracle, save_pictures
from support.models import ROOT, random

import systile

SAMPLES = random(16, 8, 10, 10)


def test_rows_that_the_model_mixes_are_not_run_apart():
    net = Net()
    y = convolve(net, net.input("N", 8, 10, 10))
    model = net.save(net.Add(y, net.ReduceMean(y, axes=[0])))
    session = open_session(model, calibrate=SAMPLES.reshape(4, 4, 8, 10, 10))
    assert placement(session)[1] == []
    for rows in (4, 3):
        assert_near(run(session, SAMPLES[:rows])[0], oracle(model, SAMPLES[:rows])[0])


def test_a_shape_that_systile_cannot_take_runs_on_onnx_runtime_with_one_warning(capfd):
    net = Net()
    model = net.save(convolve(net, net.input("N", 8, "H", "W")))
    session = open_session(model, calibrate=SAMPLES)
    for x in (random(1, 8, 12, 9), random(1, 8, 12, 9), SAMPLES[:0]):
        np.testing.assert_allclose(run(session, x)[0], oracle(model, x)[0], atol=1e-5)
    assert capfd.readouterr().err.count("such calls are left to ONNX Runtime") == 2
    found, expected = run(session, SAMPLES)[0], oracle(model, SAMPLES)[0]
    assert_near(found, expected)
    assert not np.allclose(found, expected, atol=1e-4)


def with_overridable_weights():
    net = Net()
    model = onnx.load(net.save(convolve(net, net.input(1, 8, 10, 10))))
    model.graph.input.append(helper.make_tensor_value_info("constant0", TensorProto.FLOAT, [8, 8, 3, 3]))
    onnx.save(model, "built.onnx")
    return "built.onnx", {"x0": SAMPLES[:1], "constant0": random(8, 8, 3, 3, seed=7)}


def test_an_overridden_initialiser_is_honoured(capfd):
    model, feed = with_overridable_weights()
    session = open_session(model, calibrate=SAMPLES)
    assert placement(session) == ([["Conv"]], [])
    (expected,) = onnxruntime.InferenceSession(model).run(None, feed)
    np.testing.assert_allclose(session.run(None, feed)[0], expected, atol=1e-5)
    assert "'constant0' is overridden" in capfd.readouterr().err
    assert_near(run(session, SAMPLES[:1])[0], oracle(model, SAMPLES[:1])[0])

    open_session(model, {"ep.context_enable": "1"}, calibrate=SAMPLES)
    compiled = open_session("built_ctx.onnx")
    assert_near(run(compiled, SAMPLES[:1])[0], oracle(model, SAMPLES[:1])[0])
    with pytest.raises(InvalidArgument, match="constant0"):
        compiled.run(None, feed)


def test_inputs_beyond_the_ranges_are_an_error_that_leaves_the_session_usable(images):
    options = systile.provider_options(device="ref", calibrate="calibration.npy")
    session = onnxruntime.InferenceSession("model.onnx", options)
    before = run(session, images[:1])
    with pytest.raises(InvalidArgument, match=r"'image' reaches \d+.*calibrated range"):
        run(session, 255 * images[:1])
    np.testing.assert_array_equal(run(session, images[:1]), before)
    clamping = open_session("model.onnx", calibrate="calibration.npy", saturate=True)
    assert run(clamping, 255 * images[:1])[0].sum() == pytest.approx(1)


def test_threads_share_sessions():
    net = Net()
    model = net.save(convolve(net, lacking(net, convolve(net, net.input("N", 8, 10, 10))), seed=2))
    with ThreadPoolExecutor(4) as pool:
        sessions = list(
            pool.map(lambda arch: open_session(model, calibrate=SAMPLES, arch=arch), ["kv260", "zcu104"])
        )
        calls = [(sessions[index % 2], SAMPLES[index % 13 :][: 1 + index % 3]) for index in range(48)]
        together = list(pool.map(lambda call: run(*call)[0].tobytes(), calls))
    assert together == [run(*call)[0].tobytes() for call in calls]


def test_every_form_of_samples_gives_the_same_program():
    net = Net()
    model = net.save(
        net.Add(convolve(net, net.input("N", 8, 10, 10)), convolve(net, net.input("N", 8, 10, 10), 2))
    )
    second = 5 * SAMPLES[::-1]
    np.savez("both.npz", x0=SAMPLES, x1=second)
    np.save("x=1.npy", second)
    forms = [
        {"x1": second, "x0": SAMPLES},
        "both.npz",
        {"x0": np.asfortranarray(SAMPLES), "x1": Path("x=1.npy")},
        ({"x0": a, "x1": b} for a, b in zip(SAMPLES, second, strict=True)),
    ]
    results = [run(open_session(model, calibrate=form), SAMPLES, second.copy())[0] for form in forms]
    assert len({result.tobytes() for result in results}) == 1
    assert_near(results[0], oracle(model, SAMPLES, second.copy())[0])
    assert not np.allclose(results[0], oracle(model, SAMPLES, second.copy())[0], atol=1e-4)


def test_pictures_calibrate_with_their_preprocessing(images):
    photos = save_pictures(255 * np.load("calibration.npy")[:, 0])
    session = open_session(
        "model.onnx", calibrate=photos, preprocessing={"scale": 8 / 255, "mean": np.zeros(1)}
    )
    assert placement(session)[1] == []
    assert run(session, 8 * images[:1])[0].argmax() == oracle("model.onnx", 8 * images[:1])[0].argmax()


def test_samples_outlive_their_options_and_not_the_process():
    script = """
import glob, numpy, onnxruntime, os, systile
onnxruntime.register_execution_provider_library("Systile", systile.provider_library())
samples = numpy.load("calibration.npy")
for _ in range(2):
    compiler = onnxruntime.ModelCompiler(systile.provider_options(calibrate=samples), "model.onnx")
compiler.compile_to_file("compiled.onnx")
session = onnxruntime.InferenceSession("compiled.onnx", systile.provider_options(device="ref"))
(file,) = glob.glob("temporary/systile-*/*")
assert os.stat(os.path.dirname(file)).st_mode & 0o077 == 0
"""
    Path("temporary").mkdir()
    environment = os.environ | {"TMPDIR": os.path.abspath("temporary")}
    subprocess.run([sys.executable, "-c", script], env=environment, check=True)
    assert not list(Path("temporary").glob("systile-*"))


@pytest.mark.parametrize(
    ("entries", "message"),
    [
        ({"devise": "ref"}, "the option 'devise'.*did you mean 'device'"),
        ({"device": "reff", "calibrate": "calibration.npy"}, "'reff' is not a device"),
        ({"arch": "kv261"}, "did you mean 'kv260'"),
        ({"arch": '{"rows": 3'}, "the option 'arch'"),
        ({"calibrate": "missing.npy"}, "missing.npy"),
        ({"calibrate": "truth.npy"}, "truth.npy: its shape is 10"),
        ({"calibrate.one": "calibration.npy"}, "'one' is not a number"),
        ({"min_sqnr": "nan"}, "'nan' is not a number"),
        ({"min_sqnr": "200"}, "the most is 150"),
        ({"saturate": "yes"}, "takes 0 or 1"),
        ({"shapes": '{"imag": [1, 1, 28, 28]}'}, "did you mean 'image'"),
        ({"shapes": "1x1x28x28"}, "the option 'shapes'"),
        ({"preprocessing": '{"means": 1}'}, "did you mean 'mean'"),
        ({"preprocessing": '{"mean": 1}'}, "there are none"),
    ],
)
def test_a_bad_option_is_an_error_and_no_fallback(entries, message):
    options = onnxruntime.SessionOptions()
    options.add_provider_for_devices(
        [d for d in onnxruntime.get_ep_devices() if d.ep_name == PROVIDER], entries
    )
    with pytest.raises(InvalidArgument, match=message):
        onnxruntime.InferenceSession("model.onnx", options)


def test_the_cpp_example_classifies_through_it(provider_library, images):
    cache = (Path(provider_library).parents[2] / "CMakeCache.txt").read_text()
    headers = cache.split("SYSTILE_ONNXRUNTIME_INCLUDE:PATH=")[1].splitlines()[0]
    (library,) = Path(onnxruntime.__file__).parent.glob("capi/libonnxruntime.so.*")
    Path("libonnxruntime.so.1").symlink_to(library)
    source = ROOT / "examples/onnxruntime/classify.cpp"
    flags = ["-std=c++20", "-isystem", headers, "-Wl,-rpath,$ORIGIN"]
    subprocess.run(["c++", *flags, source, library, "-o", "classify"], check=True)

    def classify(pictures):
        words = ["./classify", provider_library, "model.onnx", "calibration.npy"]
        return subprocess.run(words, input=pictures.tobytes(), capture_output=True, check=False)

    assert list(map(int, classify(images).stdout.split())) == np.load("truth.npy").tolist()
    assert b"calibrated range" in classify(255 * images).stderr
