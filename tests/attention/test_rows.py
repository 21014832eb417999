"""Softmax and the normalisations on the accelerator, against float64."""

import numpy as np
import pytest
from attention.blocks import Block, decibels, normalised, softmax, with_memories

LONGEST = 65536


def extreme_rows(length):
    """Constant, one-hot in both directions, alternating, and two ordinary ones of unlike size."""
    rows = np.zeros((8, length), np.float32)
    rows[1], rows[2, -1], rows[3, 0], rows[4, ::2] = 4, 4, -4, 4
    rows[4, 1::2] = -4
    rows[5:] = np.random.default_rng(length).uniform(-4, 4, (3, length))
    rows[6] /= 16
    rows[7] = 3 + rows[7] / 16
    return rows


def norm(net, x, op, gains, shifts):
    """A doubling comes first, since a normalisation between host nodes would stay on the host."""
    source = net.Mul(net.input(x / 2), 2)
    return getattr(net, op)(source, gains, *([shifts] if op == "LayerNormalization" else []), epsilon=1e-5)


@pytest.mark.parametrize("op", ["LayerNormalization", "RMSNormalization"])
@pytest.mark.parametrize("length", [2, 3, 16, 100, 768, 4096])
def test_a_normalisation_of_extreme_rows(op, length):
    net, x = Block(), extreme_rows(length)
    centres = op == "LayerNormalization"
    gains, shifts = 1 + net.normal(length) / 4, net.normal(length) * centres
    want = normalised(x, centres) * gains + shifts
    got = net.run(norm(net, x, op, gains, shifts))
    assert np.abs(got - want).max() < 0.004 * max(np.abs(want).max(), 8)
    assert decibels(got[5], want[5]) > 45


@pytest.mark.parametrize("op", ["LayerNormalization", "RMSNormalization"])
def test_the_longest_row_is_normalised_and_a_longer_one_goes_to_the_host(op):
    for length, host in [(LONGEST, []), (LONGEST + 1, [op, "Mul"])]:
        net, x = Block(), extreme_rows(length)[[1, 4, 5]]
        ones = np.ones(length, np.float32)
        got = net.run(norm(net, x, op, ones, 0 * ones), arch="kv260", devices=["ref"], host=host)
        assert (op in {node.op for node in net.program.host_ops}) == bool(host)
        assert np.abs(got - normalised(x, op == "LayerNormalization")).max() < 0.02


def test_epsilon_decides_rows_that_are_nearly_silent():
    net = Block()
    x, ones = net.normal(4, 64) / 1000, np.ones(64, np.float32)
    assert decibels(net.run(norm(net, x, "LayerNormalization", ones, 0 * ones)), normalised(x)) > 45


def probabilities(net, x, axis=-1):
    """Only a softmax that a product waits for runs on the accelerator. Its result is the first output."""
    result = net.Softmax(net.input(x), axis=axis)
    net.graph.output.add(name=result)
    return net.MatMul(result, net.normal(x.shape[-1], 2))


@pytest.mark.parametrize("length", [2, 16, 100, 1000, 4096])
def test_a_softmax_of_extreme_rows(length):
    net, x = Block(), extreme_rows(length) * 5
    got, want = net.run(probabilities(net, x)), softmax(x.astype(np.float64))
    assert np.all(np.abs(got - want) < 0.03 * want + 2e-4)


def test_the_longest_softmax():
    net, x = Block(), extreme_rows(LONGEST)[[1, 4, 5]] / 2
    got = net.run(probabilities(net, x), arch="kv260", devices=["ref"])
    assert np.all(np.abs(got / softmax(x.astype(np.float64)) - 1) < 0.03)


def test_a_softmax_along_a_picture_s_channels():
    net = Block()
    x = net.normal(2, 16, 5, 7) * 2
    want = np.moveaxis(softmax(np.moveaxis(x.astype(np.float64), 1, -1)), -1, 1)
    assert decibels(net.run(probabilities(net, x, axis=1)), want) > 38


def test_rows_in_dram_give_the_same_bytes():
    results = []
    for arch in ["pynq-z2", with_memories(activation_banks=2, activation_bank_bytes=4096)]:
        net = Block()
        x, gains = net.normal(600, 48), net.normal(48)
        results.append(net.run(norm(net, x, "LayerNormalization", gains, gains), arch=arch, devices=["ref"]))
    np.testing.assert_array_equal(*results)
