import json
import re
import runpy
from pathlib import Path

import numpy as np
import pytest
from support.models import ROOT

import systile
from systile import _core


def page_data(path):
    return json.loads(re.search(r'type="application/json">(.*?)</script>', Path(path).read_text())[1])


def test_each_design_meets_the_rate_fits_and_is_what_estimate_gives():
    found = systile.explore("model.onnx", fps=3000, parts=["XC7Z020", "Ultra96"])
    assert {design.architecture["format"] for design in found.designs} == {"int8", "int16"}
    assert found.best.architecture["part"]["name"] == "XC7Z020"
    for design in found.designs:
        estimate = systile.estimate("model.onnx", arch=design.architecture, tune=False)
        assert estimate.stats.cycles == design.cycles
        assert estimate.resources == design.resources
        assert design.resources.fits
        assert design.needed_clock_mhz == pytest.approx(design.cycles * 3000 / 1e6)
        assert design.needed_clock_mhz <= design.architecture["clock_mhz"]


def test_a_higher_rate_takes_a_larger_design_and_half_of_it_misses():
    slow, fast = (systile.explore("model.onnx", fps=fps, arch="kv260").best for fps in (500, 12_000))
    assert slow.resources.dsps < fast.resources.dsps
    halved = fast.architecture | {"rows": fast.architecture["rows"] // 2}
    assert systile.estimate("model.onnx", arch=halved, tune=False).stats.cycles * 12_000 > 300e6


def test_a_rate_out_of_reach_names_the_fastest():
    with pytest.raises(
        systile.Error, match=r"no design reaches 1e\+06 a second; the fastest, pynq-z2-\S+ on XC7Z020"
    ):
        systile.explore("model.onnx", fps=1e6, arch="pynq-z2")
    with pytest.raises(systile.Error, match="did you mean 'Ultra96'"):
        systile.explore("model.onnx", fps=1, parts="ultra-96")
    with pytest.raises(systile.Error, match="above 0"):
        systile.explore("model.onnx", fps=float("nan"))


def test_a_rate_that_calibration_loses_is_not_blamed_on_another_design():
    def trials(architectures, with_samples):
        refusals = ["too wide" if json.loads(text)["format"] == "int16" else "" for text in architectures]
        return [(1_500_000 if with_samples else 1000, 1, 0, None, refusal, 0.0) for refusal in refusals]

    with pytest.raises(systile.Error, match=r"1000 a second once it is calibrated.* reaches 100\. "):
        _core.explore([], ["XC7Z020"], (1000, 150), True, trials)


def test_the_command_line_agrees_and_draws_it(cli):
    words = ["explore", "model.onnx", "--fps", "2000", "--part", "pynq-z2", "--calibrate", "calibration.npy"]
    rows = json.loads(cli(*words, "--json", "-o", "best.json", "--report", "r.html").stdout)["architectures"]
    found = systile.explore("model.onnx", fps=2000, parts="pynq-z2", calibrate="calibration.npy")
    assert [(row["name"], row["sqnrDb"]) for row in rows] == [(d.name, d.sqnr_db) for d in found.designs]
    by_format = {design.architecture["format"]: design.sqnr_db for design in found.designs}
    assert 20 < by_format["int8"] < by_format["int16"]
    assert systile.load_architecture("best.json") == found.best.architecture
    assert page_data("r.html")["architectures"] == rows


def test_what_cannot_fit_is_never_starred_built_or_passed_over_in_silence(cli):
    Path("big.json").write_text('{"extends": "pynq-z2", "rows": 64, "columns": 64}')
    found = systile.explore("model.onnx", arch="big.json")
    assert [(design.resources.fits, design.efficient) for design in found.designs] == [(False, False)]
    assert "does not fit its part" in cli("estimate", "model.onnx", "--arch", "big.json").stdout
    refused = cli("bitstream", "--arch", "big.json", "--no-build", "-o", "b", status=1)
    assert "2242 DSPs of the 220" in refused.stderr
    assert not Path("b").exists()


def test_an_architecture_and_its_recipe_name_one_part(cli):
    Path("recipe.json").write_text('{"flow": "zynq7", "part": "xc7z010clg400-1", "memory_mib": 1024}')
    words = ["bitstream", "--arch", "a.json", "--recipe", "recipe.json", "--no-build", "-o", "b"]
    Path("a.json").write_text('{"extends": "pynq-z2"}')
    assert "is for XC7Z020, and the recipe for xc7z010" in cli(*words, status=1).stderr
    Path("a.json").write_text('{"extends": "pynq-z2", "part": {"name": "XC7Z010"}}')
    assert "178 DSPs of the 80" in cli(*words, status=1).stderr


def test_the_example_goes_from_a_model_to_a_program(capsys):
    Path("examples").symlink_to(ROOT / "examples")
    names = runpy.run_path("examples/sizing/sizing.py")
    assert "100.0% right, and 100.0% in float" in capsys.readouterr().out
    assert systile.load("build/sizing/net.stp").architecture == names["best"].architecture
    assert page_data("build/sizing/report.html")["accuracy"]["correct"] == len(np.load("truth.npy"))
