"""The host's time, and streams of frames."""

import json
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from session.built import Net, on_ref
from support.models import convolutions, random

import systile


def heavy_on_the_host():
    net = Net()
    wide = net.Expand(net.Softmax(net.MatMul(net.input(1, 8), random(8, 8))), [40_000, 8])
    return net.save(net.Cos(wide))


def json_of(cli, *words):
    return json.loads(cli(*words, "--json").stdout)


def test_estimate_and_run_give_each_segment_s_time(cli):
    net = Net()
    sums = net.CumSum(net.MatMul(net.input(1, 8), random(8, 8)), np.int64(1))
    model = net.save(net.MatMul(sums, random(8, 8)))
    np.save("x.npy", random(3, 8))
    order = [("inputs", 0), ("outputs", 1), ("nodes", 1), ("inputs", 1), ("outputs", 2), ("nodes", 2)]
    for words in ["estimate", model], ["run", model, "--device", "ref", "--input", "x.npy"]:
        result = json_of(cli, *words)
        spans = result["host"]["spans"]
        assert [(span["work"], span["launches"]) for span in spans] == order
        assert all(span["seconds"] > 0 for span in spans)
        assert result["host"]["seconds"] == pytest.approx(sum(span["seconds"] for span in spans))
        whole = result["estimatedLatencySeconds"] + result["host"]["seconds"]
        assert result["endToEndSeconds"] == pytest.approx(whole)
        assert "host's nodes" in cli(*words).stdout


def test_they_say_when_the_host_is_the_bottleneck(cli):
    model = heavy_on_the_host()
    assert "The host is the bottleneck" in cli("estimate", model).stdout
    assert "bottleneck" not in cli("estimate", model, "--clock", "1e-6").stdout
    assert "The host is the bottleneck" in cli("explore", model, "--fps", "50000", "--part", "XC7Z020").stdout
    best = systile.explore(model, fps=0.001, parts="XC7Z020").best
    assert best.host_seconds > 0 and not best.host_is_bottleneck


def test_a_share_that_made_up_values_cannot_time_is_unknown(cli):
    net = Net()
    model = net.save(net.Div([7], net.input(1, dtype=np.int64)))
    assert systile.estimate(model).host_seconds is None
    assert json_of(cli, "estimate", model)["host"] is None
    assert "cannot be timed" in cli("estimate", model, "--report", "r.html", "--trace", "t.json").stdout


@pytest.mark.parametrize("device", ["ref", "rtl"])
@pytest.mark.parametrize("is_calibrated", [True, False])
def test_a_stream_gives_what_run_gives(device, is_calibrated):
    frames = random(12, 4, 12, 12)
    options = {"device": device, "calibrate": frames if is_calibrated else None, "tune": False}
    alone, stream = (systile.InferenceSession(convolutions(), **options) for _ in range(2))
    reused = np.empty_like(frames[0])
    results = []
    for frame in frames:
        reused[:] = frame
        results.append(stream.submit(None, reused))
    for frame, result in zip(frames, results, strict=True):
        np.testing.assert_array_equal(result.result()[0], alone.run(None, frame)[0])
    report = stream.last_run
    assert report.seconds == pytest.approx(report.host_seconds + report.device_seconds)


def test_an_error_belongs_to_its_own_frame(program, images):
    session = on_ref(program)
    results = [
        session.submit(None, frame) for frame in (images[0], 99 * images[1], images[1, :, :5], images[2])
    ]
    assert [type(result.exception()) for result in results[1:3]] == [systile.RangeError, systile.Error]
    np.testing.assert_array_equal(results[3].result()[0], session.run(None, images[2])[0])


def test_steps_keep_their_order():
    net = Net()
    x, past = net.input(1, 4), net.input(1, 4)
    model = net.save(net.Tanh(net.MatMul(net.Add(x, past), random(4, 4)), name="next"))
    steps = random(20, 4)
    session = on_ref(model, state={past: "next"}, calibrate=steps)
    results = [session.submit(None, step) for step in steps]
    session.reset()
    np.testing.assert_array_equal(
        np.concatenate([result.result()[0] for result in results]), session.run(None, steps)[0]
    )


def test_threads_may_mix_run_and_submit_and_drop_the_session(program, images):
    session = on_ref(program)
    (expected,) = session.run(None, images)

    def one(index):
        image = images[index % 10]
        return session.run(None, image)[0] if index % 3 == 0 else session.submit(None, image).result()[0]

    with ThreadPoolExecutor(4) as pool:
        np.testing.assert_array_equal(
            np.concatenate(list(pool.map(one, range(40)))), np.tile(expected, (4, 1))
        )
    np.testing.assert_array_equal(on_ref(program).submit(None, images[0]).result()[0], expected[:1])
