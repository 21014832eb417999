"""--waves, read back with GTKWave's fst2vcd. A simulator that records is a build of its own."""

import json
import os
import re
import subprocess

import pytest
from support.models import convolutions, random

import systile

pytestmark = pytest.mark.slow


def counters(file):
    """The file's first and last counts of cycles, and of finished vector instructions."""
    text = subprocess.run(["fst2vcd", file], capture_output=True, text=True, check=True).stdout
    scope = text[text.index("$scope module u_counters") :]
    ends = {}
    for name in ("cycles_o", "finished_o"):
        code = re.search(rf"\$var \w+ +\d+ (\S+) {name}\b", scope)[1]
        values = re.findall(rf"^b([01]+) {re.escape(code)}$", text, re.MULTILINE)
        ends[name] = int(values[0], 2), int(values[-1], 2)
    vector_finished = tuple(value >> 48 & 0xFFFFFF for value in ends["finished_o"])
    return ends["cycles_o"], vector_finished


def vector_instructions(cli, program, segment):
    """The layer of each vector instruction of an accelerator segment."""
    program.save("net.stp")
    segments = json.loads(cli("inspect", "net.stp", "--json").stdout)["segments"]
    lines = [one["instructions"] for one in segments if "instructions" in one][segment]
    return [line["layer"] for line in lines if line["text"].lower().startswith(("vector", "table"))]


def test_a_range_of_cycles_is_recorded(cli, program):
    program.save("net.stp")
    result = cli("run", "net.stp", "--input", "images.npy", "--waves", "w.fst", "--wave-cycles", "1000:1300")
    assert "w.fst holds cycles 1,000 to 1,300" in result.stderr
    assert counters("w.fst")[0] == pytest.approx((1000, 1300), abs=5)


def test_a_layer_is_recorded_whole_and_little_else(cli, program, images):
    layer = [index for index, one in enumerate(program.layers) if one.macs > 0][2]
    first, last = systile.InferenceSession(program).save_waves(
        "w.fst", images, layer=program.layers[layer].name
    )
    assert 0 < first < last < program.stats.cycles / 2
    order = vector_instructions(cli, program, 0)
    before, after = counters("w.fst")[1]
    assert before <= order.index(layer) and after >= order.index(layer) + order.count(layer)


def test_a_layer_after_a_host_node_is_found_in_its_own_segment(cli):
    x = random(1, 4, 12, 12)
    session = systile.InferenceSession(convolutions(), calibrate=x)
    first, last = session.save_waves("w.fst", x, layer=2)
    assert first == 0 and last == pytest.approx(session.program.layers[1].cycles, rel=0.1)
    assert counters("w.fst")[1] == (0, len(vector_instructions(cli, session.program, 1)))


def test_cycles_after_the_end_leave_no_file():
    x = random(1, 4, 12, 12)
    before = sorted(os.listdir())
    with pytest.raises(systile.Error, match="the run is over"):
        systile.InferenceSession(convolutions(), calibrate=x).save_waves("w.fst", x, cycles=(10**6, 10**7))
    assert sorted(os.listdir()) == before
