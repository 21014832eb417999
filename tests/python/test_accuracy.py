import json
import shutil
from pathlib import Path

import numpy as np
import onnx
import onnxruntime
import pytest
from onnx import TensorProto, helper, numpy_helper
from session.built import Net, save_pictures

import systile


def test_verify_gives_the_command_lines_figures(cli):
    found = systile.verify("model.onnx", "images.npy", calibrate="calibration.npy")
    words = ["verify", "model.onnx", "--input", "images.npy", "--calibrate", "calibration.npy", "--json"]
    printed = json.loads(cli(*words).stdout)
    assert [(layer.name, layer.sqnr_db) for layer in found.layers] == [
        (r["name"], r["sqnrDb"]) for r in printed["layers"]
    ]
    assert found.worst.name == printed["worst"]


def test_accuracy_stands_beside_floats_with_a_confusion_matrix(images):
    truth = np.load("truth.npy")
    truth[0] = 3
    found = systile.evaluate("model.onnx", images, truth, calibrate="calibration.npy")
    session = onnxruntime.InferenceSession("model.onnx")
    in_float = [session.run(None, {"image": image[None]})[0].argmax() for image in images]
    assert found.float_accuracy == np.mean(in_float == truth) == found.accuracy == 0.9
    expected = np.zeros((10, 10), int)
    np.add.at(expected, (truth, found.scores.argmax(1)), 1)
    np.testing.assert_array_equal(found.confusion, expected)
    assert systile.evaluate(found.program, images, truth).float_accuracy is None


def sort_into_subfolders(images, names):
    save_pictures(255 * images[:, 0], folder="flat")
    for index, number in enumerate(np.load("truth.npy")):
        Path("sorted", names[number]).mkdir(parents=True, exist_ok=True)
        shutil.copy(f"flat/{index}.png", Path("sorted", names[number]))


@pytest.mark.parametrize("by_label", [False, True])
def test_class_subfolders_are_truth(cli, images, by_label):
    labels = Path("labels.txt").read_text().splitlines()
    sort_into_subfolders(images, [label.lower() for label in labels] if by_label else "0123456789")
    words = ["run", "model.onnx", "--device", "ref", "--input", "sorted", "--truth", "sorted"]
    if by_label:
        assert "give labels" in cli(*words, status=1).stderr
    printed = cli(*words, "--labels", "labels.txt").stdout
    assert "Correct: 10 of 10 (100.0%)\nIn float: 10 of 10 (100.0%)" in printed


def test_a_long_run_prints_a_summary(cli, program, images):
    program.save("net.stp")
    np.save("many.npy", np.tile(images, (100, 1, 1, 1)))
    np.save("answers.npy", np.tile(np.load("truth.npy"), 100))
    words = ["run", "net.stp", "--device", "ref", "--input", "many.npy", "--truth", "answers.npy"]
    printed = cli(*words).stdout
    assert "Correct: 1000 of 1000" in printed
    assert len(printed.splitlines()) < 30
    assert len(cli(*words, "--top", "1").stdout.splitlines()) > 1000


def segmenter(channels_last):
    """Three classes of a grey pixel: dark, middling and bright."""
    constants = {"w": np.float32([-4, 0, 4]).reshape(3, 1, 1, 1), "b": np.float32([1.2, 0, -2.8])}
    nodes = [helper.make_node("Conv", ["x", "w", "b"], ["scores"])]
    if channels_last:
        nodes.append(helper.make_node("Transpose", ["scores"], ["y"], perm=[0, 2, 3, 1]))
    shapes = {"x": [1, 1, 6, 8], nodes[-1].output[0]: [1, 6, 8, 3] if channels_last else [1, 3, 6, 8]}
    ends = [helper.make_tensor_value_info(name, TensorProto.FLOAT, shape) for name, shape in shapes.items()]
    weights = [numpy_helper.from_array(value, name) for name, value in constants.items()]
    graph = helper.make_graph(nodes, "segmenter", ends[:1], ends[1:], weights)
    return helper.make_model(graph, opset_imports=[helper.make_opsetid("", 17)], ir_version=8)


def scene():
    answers = np.random.default_rng(0).integers(3, size=(4, 6, 8))
    masks = answers.copy()
    masks[0, 0], masks[1, 1] = 255, 2
    labelled = masks != 255
    ious = [
        np.sum((masks == c) & (answers == c)) / np.sum(((masks == c) | (answers == c)) & labelled)
        for c in range(3)
    ]
    return np.float32(answers / 2), masks, np.mean(masks[labelled] == answers[labelled]), np.mean(ious)


@pytest.mark.parametrize("channels_last", [False, True])
def test_masks_are_truth(channels_last):
    pictures, masks, accuracy, mean_iou = scene()
    found = systile.evaluate(segmenter(channels_last), pictures[:, None], masks, calibrate=pictures[:, None])
    assert (found.accuracy, found.float_accuracy) == (accuracy, accuracy)
    assert found.mean_iou == pytest.approx(mean_iou)
    with pytest.raises(systile.Error, match="resize the masks"):
        systile.evaluate(found.program, pictures[:, None], masks[:, :5])


@pytest.mark.parametrize("channels_last", [False, True])
def test_a_folder_of_larger_masks_is_truth(cli, channels_last):
    pictures, masks, accuracy, mean_iou = scene()
    onnx.save(segmenter(channels_last), "segmenter.onnx")
    save_pictures(255 * pictures, folder="pictures")
    save_pictures(masks.repeat(2, 1).repeat(2, 2), folder="masks")
    words = ["run", "segmenter.onnx", "--device", "ref", "--input", "pictures", "--truth", "masks"]
    printed = json.loads(cli(*words, "--json").stdout)
    assert (printed["accuracy"], printed["meanIou"]) == pytest.approx((accuracy, mean_iou))
    Path("masks/2.png").unlink()
    assert "masks/2.png" in cli(*words, status=1).stderr


def test_smaller_scores_of_a_channels_last_picture_keep_their_own_layout():
    answers = np.random.default_rng(0).integers(3, size=(4, 8, 12))
    net = Net()
    picture = net.Transpose(net.input(1, 16, 24, 1), perm=[0, 3, 1, 2])
    weights = np.float32([-4, 0, 4]).reshape(3, 1, 1, 1)
    model = net.save(net.Conv(picture, weights, [1.2, 0, -2.8], strides=[2, 2]))
    masks = answers.repeat(2, 1).repeat(2, 2)
    pictures = save_pictures(127.5 * masks)
    assert (
        systile.evaluate(model, pictures, save_pictures(masks, folder="m"), calibrate=pictures).accuracy == 1
    )


def test_scores_whose_layout_is_in_doubt_are_refused():
    masks = np.zeros((2, 8, 8), int)
    pictures, folder = save_pictures(masks + 255), save_pictures(masks, folder="masks")

    def evaluate(classes, truth, **attributes):
        net = Net()
        model = net.save(net.Conv(net.input(1, 1, 8, 8), np.ones((classes, 1, 1, 1)), **attributes))
        return systile.evaluate(model, pictures, truth, calibrate=pictures)

    for truth in (folder, masks):
        with pytest.raises(systile.Error, match="could come first or last"):
            evaluate(8, truth)
    with pytest.raises(systile.Error, match="proportions of the pictures"):
        evaluate(3, folder, strides=[1, 2])
