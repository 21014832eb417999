"""EPContext models."""

import shutil
from pathlib import Path

import numpy as np
import onnx
import onnxruntime
import pytest
from provider.sessions import InvalidArgument, convolve, lacking, open_session, placement, quantised, run
from session.built import Net, assert_near, oracle
from support.models import random

import systile

SAMPLES = random(16, 8, 10, 10)


def compile_to_file(model, **arguments):
    """On a device that is not there."""
    options = systile.provider_options(device="xrt:63", **arguments)
    onnxruntime.ModelCompiler(options, model).compile_to_file("compiled.onnx")
    return "compiled.onnx"


def test_a_moved_model_gives_the_same_bytes_with_no_samples():
    net = Net()
    model = net.save(convolve(net, lacking(net, convolve(net, net.input("N", 8, "H", "W"))), seed=2))
    (expected,) = run(open_session(model, calibrate=SAMPLES, tune=True), SAMPLES[:3])
    Path("far away").mkdir()
    moved = shutil.move(compile_to_file(model, calibrate=SAMPLES), "far away/net.onnx")
    Path(model).unlink()
    for source, device in [(moved, "ref"), (Path(moved).read_bytes(), "rtl")]:
        session = open_session(source, device=device, tune=True)
        assert placement(session) == ([["EPContext"], ["EPContext"]], ["Resize"])
        assert run(session, SAMPLES[:3])[0].tobytes() == expected.tobytes()
    with pytest.raises(
        InvalidArgument, match=r"'x0' is 1x8x5x20, and the program was compiled for.*original"
    ):
        run(session, SAMPLES[:1].reshape(1, 8, 5, 20))


@pytest.mark.parametrize("rows", [1, 4])
def test_a_program_that_mixes_rows_takes_only_its_own_number(rows):
    net = Net()
    y = convolve(net, net.input("N", 8, 10, 10))
    model = net.save(net.Add(y, net.ReduceMean(y, axes=[0])))
    session = open_session(compile_to_file(model, calibrate=SAMPLES, shapes={"x0": (rows, 8, 10, 10)}))
    assert_near(run(session, SAMPLES[:rows])[0], oracle(model, SAMPLES[:rows])[0])
    with pytest.raises(InvalidArgument, match="the program was compiled for"):
        run(session, SAMPLES[: 2 * rows])


def test_an_open_size_must_be_given():
    net = Net()
    onnx.save(
        onnx.shape_inference.infer_shapes(onnx.load(net.save(convolve(net, net.input(1, 8, "H", "W"))))),
        "f.onnx",
    )
    model = quantised("f.onnx", SAMPLES)
    with pytest.raises(Exception, match="give it in the option 'shapes'"):
        compile_to_file(model)
    assert not Path("compiled.onnx").exists()
    session = open_session(compile_to_file(model, shapes={"x0": (1, 8, 10, 10)}))
    assert_near(run(session, SAMPLES[:1])[0], oracle("f.onnx", SAMPLES[:1])[0])


def test_a_damaged_or_foreign_program_is_an_error():
    compiled = compile_to_file("model.onnx", calibrate=np.load("calibration.npy"))
    with pytest.raises(InvalidArgument, match="was compiled for pynq-z2"):
        open_session(compiled, arch="kv260")
    model = onnx.load(compiled)
    (node,) = model.graph.node
    model.graph.output[0].name = node.output[0] = "renamed"
    with pytest.raises(InvalidArgument, match="no such output as 'renamed'"):
        open_session(model.SerializeToString())
    (program,) = (attribute for attribute in node.attribute if attribute.name == "ep_cache_context")
    program.s = program.s[:-100]
    with pytest.raises(InvalidArgument, match=f"node '{node.name}'"):
        open_session(model.SerializeToString())
