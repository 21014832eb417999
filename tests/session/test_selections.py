"""The ends of detectors, whose lengths vary, against ONNX Runtime."""

import json

import numpy as np
import pytest
from session.built import Net, assert_near, on_ref, oracle
from support.models import ROOT, random

import systile

noise = np.random.default_rng(0)


def assert_as_oracle(model, *arrays):
    feed = {f"x{index}": array for index, array in enumerate(arrays)}
    for ours, theirs in zip(on_ref(model).run(None, feed), oracle(model, *arrays), strict=True):
        np.testing.assert_array_equal(ours, theirs, strict=True)


@pytest.mark.parametrize("is_centred", [0, 1])
@pytest.mark.parametrize("limits", [(), ([7],), ([500], [0.3]), ([500], [0.5], [0.75]), ([9], [1.0], [2.0])])
def test_suppression_picks_onnx_runtime_s_boxes(is_centred, limits):
    net = Net()
    kept = net.NonMaxSuppression(
        net.input(2, 300, 4), net.input(2, 3, 300), *limits, center_point_box=is_centred
    )
    # Whole numbers make ties, empty boxes and scores right at the threshold.
    boxes, scores = noise.integers(12, size=(2, 300, 4)), noise.integers(17, size=(2, 3, 300)) / 16
    assert_as_oracle(net.save(kept), np.float32(boxes), np.float32(scores))


@pytest.mark.parametrize("passing", [0, 1, 2, 5, 20])
def test_shapes_are_computed_with_after_a_selection(passing):
    net = Net()
    rows = net.input(20, 3)
    places = net.Squeeze(net.NonZero(net.Less(net.Gather(rows, 0, axis=1), float(passing))), [0])
    chosen = net.Gather(rows, places)
    count = net.Shape(chosen, end=1)
    _, best = net.TopK(net.Gather(chosen, 1, axis=1), net.Min(count, [2]), outputs=2)
    padded = net.Pad(chosen, net.Concat([0, 0], net.Sub([20], count), [0], axis=0))
    model = net.save(net.Neg(rows), net.ReduceMax(chosen, axes=[1]), best, padded, net.Cast(count, to=1))
    data = np.float32(np.column_stack([noise.permutation(20), noise.permutation(20), np.arange(20)]))
    assert [spec.shape for spec in systile.estimate(model).outputs] == [
        (20, 3),
        (-1, 1),
        (-1,),
        (20, 3),
        (1,),
    ]
    assert_as_oracle(model, data)


def detector():
    """Two levels, joined and taken apart again. It sees a box wherever the first channel is bright."""
    net = Net()
    x = net.input(1, 4, 8, 8)
    levels, cells = [], []
    for stride in (1, 2):
        offsets = net.Conv(x, 0.1 * random(4, 4, 1, 1), [0.0, 0.0, 2.0, 2.0], strides=[stride] * 2)
        logits = net.Conv(
            x,
            np.reshape([[6.0, 1, 0, 0], [6, -1, 0, 0]], (2, 4, 1, 1)) / stride,
            [-3.0, -3],
            strides=[stride] * 2,
        )
        levels.append(net.Reshape(net.Concat(offsets, logits, axis=1), [1, 6, -1]))
        cells += [
            [10.0 * stride * (cell % (8 // stride)), 10.0 * stride * (cell // (8 // stride)), 0, 0]
            for cell in range(64 // stride**2)
        ]
    offsets, logits = net.Split(net.Concat(*levels, axis=2), [4, 2], axis=1, outputs=2)
    boxes = net.Add(net.Transpose(offsets, perm=[0, 2, 1]), cells)
    scores = net.Sigmoid(logits)
    kept = net.NonMaxSuppression(
        boxes, net.ReduceMax(scores, axes=[1]), [100], [0.5], [0.8], center_point_box=1
    )
    rows = net.Concat(
        boxes, net.Transpose(net.Cast(net.ArgMax(scores, axis=1), to=1), perm=[0, 2, 1]), axis=2
    )
    return net.save(net.Gather(net.Squeeze(rows, [0]), net.Gather(kept, 2, axis=1), name="boxes"))


def scenes(*counts):
    pictures = np.float32(0.02 * noise.standard_normal((len(counts), 4, 8, 8)))
    for picture, count in zip(pictures, counts, strict=True):
        for rank, place in enumerate(noise.permutation(64)[:count]):
            picture[:2, place // 8, place % 8] = 1.1 - 0.1 * rank, 0.3 * (-1) ** rank
    return pictures


def test_a_detector_stays_on_the_accelerator_and_gives_each_frame_s_boxes(cli):
    model, pictures = detector(), scenes(3, 0, 1)
    program = systile.compile(model, calibrate=np.concatenate([pictures, scenes(3, 2, 1)]))
    program.save("net.stp")
    assert [layer.op for layer in program.layers if layer.macs] == ["Conv"] * 4
    assert not {"Conv", "Sigmoid"} & {node.op for node in program.host_ops}
    assert program.outputs[0].shape == (-1, 5) and program.quality[0].sqnr_db > 20

    session = on_ref("net.stp")
    assert session.get_outputs()[0].shape == [None, 5]
    expected = np.concatenate([oracle(model, picture[None])[0] for picture in pictures])
    np.testing.assert_allclose(session.run(None, pictures)[0], expected, atol=0.05)
    assert session.last_run.lengths == {"boxes": [3, 0, 1]}

    np.save("x.npy", pictures)
    words = ["run", "net.stp", "--device", "ref", "--input", "x.npy"]
    assert json.loads(cli(*words, "--json").stdout)["outputs"][0]["lengths"] == [3, 0, 1]
    assert "lengths are 3 0 1" in cli(*words).stdout
    assert "varies" in cli(*words, "--top", "1", status=1).stderr
    assert "-1x5" in cli("inspect", "net.stp").stdout
    assert "runs on the host" in cli("export", "net.stp", "-o", "firmware", status=1).stderr
    cli("verify", model, "--input", "x.npy")


def test_rows_that_top_k_may_swap_do_not_send_the_layers_to_the_host():
    net = Net()
    rows = net.MatMul(net.input(200, 16), random(16, 8))
    values, places = net.TopK(net.ReduceMax(rows, axes=[1], keepdims=0), [50], outputs=2)
    model, data = net.save(values, net.Gather(rows, places)), random(200, 16)
    session = on_ref(model, calibrate=data)
    assert_near(session.run(None, data)[0], oracle(model, data)[0])
    assert "MatMul" in {layer.op for layer in session.program.layers}


@pytest.mark.parametrize("confidence", ["Sigmoid", "Tanh"])
def test_the_best_of_each_box_s_scores_is_found_before_they_are_joined_and_multiplied(confidence):
    net = Net()
    scores = net.Concat(net.input(1, 5, 7), net.input(1, 3, 7), axis=1)
    scores = net.Mul(scores, getattr(net, confidence)(net.input(1, 8, 1)))
    best = net.ReduceMax(scores, axes=[2], keepdims=0)
    _, places = net.TopK(best, [8], outputs=2)
    model = net.save(
        net.Gather(net.ArgMax(scores, axis=-1), places, axis=1), net.Gather(best, places, axis=1)
    )
    arrays = random(1, 5, 7), random(1, 3, 7), np.float32(np.linspace(-2, 2, 8)).reshape(1, 8, 1)
    session = on_ref(model, calibrate={f"x{index}": array for index, array in enumerate(arrays)})
    ours = session.run(None, {f"x{index}": array for index, array in enumerate(arrays)})
    theirs = oracle(model, *arrays)
    np.testing.assert_array_equal(ours[0], theirs[0])
    assert_near(ours[1], theirs[1])
    # A factor that may be negative turns the order round.
    searches = [node.op for node in session.program.host_ops].count("ArgMax")
    assert searches == (2 if confidence == "Sigmoid" else 1)


@pytest.mark.parametrize("search", ["ArgMax", "ReduceMax"])
def test_a_search_of_the_accelerator_s_bytes_is_that_of_their_values(search):
    data, weights = random(200, 16), random(16, 37)

    net = Net()
    rows = net.MatMul(net.input(200, 16), weights)
    found = net.ArgMax(rows, axis=1) if search == "ArgMax" else net.ReduceMax(rows, axes=[1])
    model = net.save(net.Gather(found, net.NonZero(net.Greater(net.input(200), 0.0))))
    feed = {"x0": data, "x1": np.ones(200, np.float32)}
    found, exact = on_ref(model, calibrate=feed).run(None, feed)[0].ravel(), data @ weights
    assert_near(exact[np.arange(200), found] if search == "ArgMax" else found, exact.max(1), 0.02)


@pytest.mark.parametrize("pieces", [[(0, 2), (2, 7)], [(1, 4), (5, 6)], [(-3, 99)], [(0, 5), (3, 7)]])
def test_slices_of_what_was_joined_are_the_same_elements(pieces):
    net = Net()
    x = net.input(2, 3, 4, dtype=np.int32)
    levels = [
        net.Concat(x, net.Neg(x), net.Slice(x, [0], [1], [1]), axis=1),
        net.Concat(net.Abs(x), net.Slice(x, [2], [3], [1]), x, axis=1),
    ]
    joined = net.Concat(
        *(net.Reshape(net.Transpose(level, perm=[0, 2, 1]), [-1, 7]) for level in levels), axis=0
    )
    model = net.save(*(net.Slice(joined, [begin], [end], [-1]) for begin, end in pieces))
    assert_as_oracle(model, np.int32(noise.integers(-99, 99, (2, 3, 4))))


def test_what_cannot_follow_a_selection_is_refused():
    net = Net()
    chosen = net.Gather(x := net.input(9), net.NonZero(x))
    model = net.save(net.Conv(net.Unsqueeze(chosen, [0]), random(1, 1, 1), name="late"))
    with pytest.raises(systile.Error, match=r"'late' \(Conv\).*length depends on the data.*--stop-at"):
        systile.estimate(model)
    net = Net()
    with pytest.raises(systile.Error, match="iou_threshold must be from 0 to 1"):
        systile.estimate(net.save(net.NonMaxSuppression(net.input(1, 5, 4), net.input(1, 1, 5), [3], [1.5])))


def test_damaged_options_of_tflite_s_post_processing_are_an_error():
    model = (ROOT / "tests/fixtures/tflite/detection.tflite").read_bytes()
    first, refused = model.rindex(b"max_detections"), 0
    for place in range(first, first + 260):
        for byte in (0, 3, 255):
            try:
                systile.estimate(model[:place] + bytes([byte]) + model[place + 1 :], tune=False)
            except systile.Error:
                refused += 1
    assert refused > 100
