"""Generation, against ONNX Runtime on small random decoders."""

import json
import shlex
from types import SimpleNamespace

import numpy as np
import onnx
import pytest
from support.decoders import POSITIONS, VOCABULARY, float_logits, random_tokens, save_decoder

import systile

CALIBRATION = random_tokens(1, 8, 40)
LEAST_DB = 23
TEXT = random_tokens(2, 64).tolist()


def open_generator(path=None, **options):
    options = {"arch": "kv260", "context": 64, "calibrate": CALIBRATION} | options
    return systile.Generator(path or save_decoder(), **options)


def decibels(got, want):
    """Of the worst token."""
    return np.min(10 * np.log10(np.sum(want**2, -1) / np.sum((got - want) ** 2, -1)))


def one_by_one(generator, tokens):
    return np.stack([generator.step([token]) for token in tokens])


@pytest.mark.parametrize("arch", ["kv260", "pynq-z2", "ecpix5"])
@pytest.mark.parametrize("family", ["llama", "one_head", "gpt2"])
def test_every_position_follows_float_with_no_race(family, arch):
    path = save_decoder(family)
    generator = open_generator(path, arch=arch, check_races=True)
    assert decibels(one_by_one(generator, TEXT), float_logits(path, TEXT)) > LEAST_DB
    assert generator.last_run.launches == 1


@pytest.mark.parametrize("arch", ["kv260", "ecpix5"])
def test_blocks_give_the_bits_that_single_tokens_do(arch):
    generator = open_generator(arch=arch, check_races=True)
    want = one_by_one(generator, TEXT)
    for ends in [(64,), (1, 20, 21, 30, 55, 64), (7, 45, 62)]:
        generator.reset()
        generator.step(TEXT[::-1])  # What is left in the cache must not matter.
        generator.reset()
        for end in ends:
            assert np.array_equal(generator.step(TEXT[generator.position : end]), want[end - 1]), end
    generator.reset()
    generator.step(TEXT[:33])
    assert generator.last_run.launches <= 9


def test_a_huge_first_token_costs_the_others_nothing():
    path = save_decoder("gpt2", marks_first=True)
    generator = open_generator(path)
    want = float_logits(path, TEXT)
    assert decibels(one_by_one(generator, TEXT[:20]), want[:20]) > LEAST_DB
    generator.reset()
    assert decibels(generator.step(TEXT), want[-1]) > LEAST_DB


@pytest.mark.parametrize("weights", ["nbits", "int4", "asymmetric"])
def test_four_bit_weights_are_packed_if_they_can_be(weights):
    # So narrow a memory makes the weights' bytes the cost.
    arch = systile.load_architecture("kv260") | {"dram_bytes_per_cycle": 1}
    plain = open_generator(arch=arch).estimate()
    path = save_decoder(weights=weights)
    generator = open_generator(path, arch=arch, check_races=True)
    assert decibels(one_by_one(generator, TEXT[:24]), float_logits(path, TEXT[:24])) > LEAST_DB
    saved = plain - generator.estimate()
    # The layers have 86,016 weights, and packing takes 15 of each 32 bytes away.
    assert saved == pytest.approx(0 if weights == "asymmetric" else 86_016 * 15 / 32, abs=9000)


def assert_rtl_equals_ref(arch, weights):
    path = save_decoder(weights=weights)
    ref, rtl = (open_generator(path, arch=arch, device=device) for device in ("ref", "rtl"))
    for tokens in [TEXT[:12], *([token] for token in TEXT[12:32])]:
        assert np.array_equal(rtl.step(tokens), ref.step(tokens))
        assert rtl.last_run.cycles == pytest.approx(rtl.last_run.estimated_cycles, rel=0.05)
    assert rtl.last_run.estimated_cycles == rtl.estimate(position=31)


@pytest.mark.parametrize("weights", ["float", "nbits"])
def test_the_rtl_equals_ref_in_the_estimated_cycles(weights):
    assert_rtl_equals_ref("pynq-z2", weights)


@pytest.mark.slow
def test_the_rtl_equals_ref_on_kv260():
    assert_rtl_equals_ref("kv260", "nbits")


def test_the_host_sends_as_much_at_every_position():
    generator = open_generator()
    sent = set()
    for token in TEXT:
        generator.step([token])
        sent.add(generator.last_run.host_bytes)
    assert len(sent) == 1
    assert 4 * VOCABULARY < sent.pop() < 1024


def test_greedy_tokens_are_the_likeliest_and_stay_in_the_sequence():
    generator = open_generator()
    tokens = generator.generate(TEXT[:3], max_new_tokens=10)
    tokens += generator.generate([], max_new_tokens=5)
    assert generator.position == 18
    generator.reset()
    assert one_by_one(generator, TEXT[:3] + tokens)[2:-1].argmax(1).tolist() == tokens
    generator.reset()
    assert generator.generate(TEXT[:3], stop=[tokens[4]]) == tokens[: tokens.index(tokens[4]) + 1]


def test_sampling_follows_the_nucleus():
    generator = open_generator()
    shares = np.exp(generator.step(TEXT[:1]).astype(float) / 1.5)
    order = np.argsort(-shares)
    nucleus = order[: np.searchsorted(np.cumsum(shares[order]), 0.6 * shares.sum()) + 1]

    def draw(seed):
        generator.reset()
        return generator.generate(TEXT[:1], 1, temperature=1.5, top_p=0.6, seed=seed)[0]

    draws = [draw(seed) for seed in range(600)]
    assert set(draws) == set(nucleus)
    assert len(nucleus) > 1
    found = np.bincount(draws, minlength=VOCABULARY)[nucleus] / len(draws)
    assert found == pytest.approx(shares[nucleus] / shares[nucleus].sum(), abs=0.06)
    assert [draw(seed) for seed in range(20)] == draws[:20]


class Bytes:
    """A tokenizer with two tokens for each byte."""

    def encode(self, text, add_special_tokens):
        return SimpleNamespace(
            ids=[90] * add_special_tokens + [n for b in text.encode() for n in divmod(b, 16)]
        )

    def decode(self, tokens):
        return "".join(chr(ord("a") + token % 26) for token in tokens)


def test_text_goes_through_the_tokenizer():
    generator = open_generator(tokenizer=Bytes(), calibrate=["Some text.", *CALIBRATION])
    want = Bytes().decode(generator.generate([90, 4, 8, 6, 9, 2, 1], 15))
    generator.reset()
    generator.step("Hi")
    assert list(generator.stream_text("!", 15)) == list(want)


def test_a_full_context_is_an_error_that_changes_nothing():
    generator = open_generator(context=10)
    logits = generator.step(TEXT[:8])
    with pytest.raises(systile.Error, match="the context is full: it holds 8 of 10 tokens"):
        generator.step(TEXT[:3])
    assert np.array_equal(generator.step([]), logits)
    stream = generator.stream([], 5)
    assert next(stream) == logits.argmax()
    with pytest.raises(systile.Error, match="the context is full"):
        list(stream)
    assert generator.position == 10


def test_wrong_requests_are_refused():
    generator = open_generator()
    for request, message in [
        (lambda: generator.step([]), "at least one token"),
        (lambda: generator.step([1, VOCABULARY]), "decoder.onnx: has no token 96"),
        (lambda: generator.step([0.5]), "list of integers"),
        (lambda: generator.step("text"), "needs a tokenizer"),
        (lambda: generator.generate([1], temperature=-1), "temperature"),
        (lambda: generator.generate([1], top_p=0), "top-p"),
        (lambda: generator.estimate(position=64), "0 to 63"),
    ]:
        with pytest.raises(systile.Error, match=message):
            request()
    assert generator.position == 0


@pytest.mark.parametrize(
    ("model", "options", "message"),
    [
        ({"window": 63}, {}, r"decoder.onnx: node 'softmax\d+'.*sliding window"),
        ({"family": "gpt2"}, {"context": POSITIONS + 1}, "has 80 positions"),
        ({}, {"calibrate": []}, "needs tokens"),
        ({}, {"calibrate": [[1]]}, "more than one token"),
        ({}, {"calibrate": [[1, -1]]}, "has the token -1"),
        ({}, {"context": 1}, "from 2 to"),
        ({}, {"arch": {"format": "int16"}}, "needs an int8"),
    ],
)
def test_what_cannot_be_generated_with_is_refused(model, options, message):
    with pytest.raises(systile.Error, match=message):
        open_generator(save_decoder(**model), **options)


def test_another_model_is_no_decoder():
    with pytest.raises(systile.Error, match=r"model.onnx: its input '\w+' is none of a decoder's"):
        open_generator("model.onnx")


def test_values_far_beyond_the_calibration_are_warned_of():
    model = onnx.load(save_decoder())
    table = onnx.numpy_helper.to_array(model.graph.initializer[0]).copy()
    table[7] *= 100
    model.graph.initializer[0].raw_data = table.tobytes()
    onnx.save(model, "loud.onnx")
    generator = open_generator("loud.onnx", calibrate=np.where(CALIBRATION == 7, 8, CALIBRATION))
    generator.step([1, 2])
    with pytest.warns(systile.SystileWarning, match="beyond the calibrated ranges"):
        generator.step([7])


def test_the_command_gives_the_same_tokens(cli):
    want = open_generator().generate([5, 6], 8, temperature=0.8, top_p=0.9, seed=3)
    np.save("text.npy", CALIBRATION)
    words = shlex.split(
        "generate decoder.onnx --arch kv260 --context 64 --calibrate text.npy --prompt 5,6 "
        "--max-new-tokens 8 --temperature 0.8 --top-p 0.9 --seed 3"
    )
    assert json.loads(cli(*words, "--json").stdout)["tokens"] == want
    assert cli(*words, "--stop", str(want[0])).stdout == f"{want[0]}\n"
    np.save("text.npy", CALIBRATION / 2)
    assert "text.npy: holds float64" in cli(*words, status=1).stderr
