"""Attention on the accelerator, against float64."""

import numpy as np
import pytest
from attention.blocks import Block, decibels, softmax, with_memories

MOST_KEYS = 8192
MASKING = ["Cast", "Where", "Greater"]


def whole_steps(net, *shape):
    """Whole numbers are rounded exactly, which leaves only the softmax's own error."""
    return net.random.integers(-100, 101, shape).astype(np.float32)


def attention(
    net, queries, keys, depth=16, heads=2, width=None, mask=None, sharpness=1, constant=False, **options
):
    q, k = whole_steps(net, 1, heads, queries, depth), whole_steps(net, 1, heads, keys, depth)
    v = whole_steps(net, 1, heads, keys, width or depth)
    q[0, 0, 0] = 0
    scale = sharpness / 3400 / depth**0.5
    inputs = [net.input(each) for each in (q, k, v)]
    added = mask if mask is None or constant else net.input(mask)
    got = net.run(net.attend(*inputs, scale, added), **options)
    scores = q.astype(np.float64) @ k.swapaxes(-1, -2) * scale
    return got, softmax(scores if mask is None else scores + mask) @ v


@pytest.mark.parametrize(
    ("queries", "keys", "depth", "width"),
    [(1, 2, 4, 4), (5, 17, 16, 24), (70, 33, 40, 8), (197, 197, 16, 16)],
)
def test_shapes_that_fill_no_tile(queries, keys, depth, width):
    assert decibels(*attention(Block(), queries, keys, depth, width=width)) > 27


def test_one_key_takes_all_of_a_sharp_row():
    got, want = attention(Block(), 20, 50, sharpness=200)
    assert np.median(np.abs(got - want)) < 0.5
    assert decibels(got, want) > 20


@pytest.mark.parametrize("constant", [False, True])
@pytest.mark.parametrize("hidden", [-1e4, -1e9, -np.inf])
def test_masks_with_a_row_that_is_wholly_hidden(hidden, constant):
    mask = np.triu(np.full((1, 1, 24, 24), hidden, np.float32), 1)
    mask[..., 7, :] = hidden
    got, want = attention(Block(), 24, 24, mask=mask, constant=constant)
    assert decibels(got, want) > 30
    assert np.abs(got - want)[..., 7, :].max() < (1e-9 if hidden == -np.inf else 1.5)


def test_a_bias_for_each_head_beside_a_mask():
    net = Block()
    mask = net.normal(1, 2, 12, 40)
    mask[..., 30:] = -1e9
    assert decibels(*attention(net, 12, 40, mask=mask)) > 30


def test_a_mask_that_calibration_never_saw_hide_anything():
    net = Block()
    q, k, v = (whole_steps(net, 1, 1, 16, 16) for _ in range(3))
    inputs = [net.input(each) for each in (q, k, v)]
    keeps = net.input(np.ones((1, 1, 1, 16), np.float32))
    output = net.attend(*inputs, 1e-3, net.Where(net.Greater(keeps, 0), 0, -3e38))
    calibration = dict(net.feed)
    net.feed[keeps] = np.float32([[[[1] * 5 + [0] * 11]]])
    got = net.run(output, host=MASKING, calibrate=calibration)
    assert (
        decibels(got, softmax(q.astype(np.float64) @ k[:, :, :5].swapaxes(-1, -2) * 1e-3) @ v[:, :, :5]) > 30
    )


def test_the_most_keys_and_one_more():
    options = {"heads": 1, "arch": "kv260", "devices": ["ref"], "min_sqnr": 30}
    assert decibels(*attention(Block(), 3, MOST_KEYS, **options)) > 30
    net = Block()
    attention(net, 3, MOST_KEYS + 1, host=["Attention"], **options)
    assert "8192 keys" in net.program.host_ops[0].reason


def test_a_mean_of_extreme_values_over_many_keys_does_not_overflow():
    net = Block()
    q, k = np.zeros((1, 1, 2, 8), np.float32), whole_steps(net, 1, 1, 3000, 8)
    q[..., 1, 0] = 1
    v = np.broadcast_to(np.float32([127, -127, 60, 0]), (1, 1, 3000, 4)).copy()
    got = net.run(net.attend(*map(net.input, (q, k, v)), 1e-4))
    assert np.abs(got - v[:, :, :2]).max() <= 1


def test_keys_that_stream_through_small_memories_give_the_same_bytes():
    small = with_memories(
        activation_banks=2, activation_bank_bytes=4096, weight_rows=256, accumulator_rows=64
    )
    mask = np.triu(np.full((1, 1, 40, 300), -1e9, np.float32), 200)
    results = [
        attention(Block(), 40, 300, 24, mask=mask, arch=arch, devices=["ref"])[0]
        for arch in ("pynq-z2", small)
    ]
    np.testing.assert_array_equal(*results)


def test_scores_never_reach_dram():
    net = Block()
    attention(net, 1500, 1500, depth=64, heads=1, arch="kv260", devices=["ref"])
    assert sum(layer.dram_bytes for layer in net.program.layers) < 1500 * 1500 / 3
