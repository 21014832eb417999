"""Measures the speed of the compiler and the simulator."""

from pathlib import Path

import numpy as np
import onnx
from commands import BIN, MEBIBYTE, report_of, systile, table, timed_systile
from graph_builder import Net
from models import Models
from PIL import Image


def calibration_peak(count: int, scratch: Path) -> int:
    net = Net(128)
    model, folder = scratch / "small.onnx", scratch / f"pictures{count}"
    onnx.save(net.model("small", [net.conv(net.input, 4, 1)]), model)
    folder.mkdir()
    noise = np.random.default_rng(0)
    for index in range(count):
        Image.fromarray(noise.integers(256, size=(16, 16, 3), dtype=np.uint8)).save(folder / f"{index}.png")
    return timed_systile("compile", model, "--calibrate", folder, "-o", scratch / "small.stp").peak_bytes


def speeds_table(models: Models) -> str:
    rows = []
    program = models.scratch / "timed.stp"
    # ResNet-50 comes last, and the rows below use its files.
    for title, name, arch in [("ResNet-20v2", "resnet20v2", "pynq-z2"), ("ResNet-50", "resnet50", "kv260")]:
        source, data = models.files(name)
        systile("compile", source, "--arch", arch, "--calibrate", data, "-o", program)
        systile("kernel", "floor", "--shape", 1, "--arch", arch)  # Builds the simulator, which is not timed.
        run = timed_systile("run", program, "--input", data)
        rate = run.report["cycles"] / run.cpu_seconds
        rows.append([f"The simulator, {title} on `{arch}`", f"{round(rate, -3):,.0f} cycles a CPU second"])

    timed = report_of(BIN / "tools_bench", source, "kv260", data)
    cache = models.scratch / "warm.tsv"
    cold = timed_systile(
        "compile", source, "--arch", "kv260", "--calibrate", data, "-o", program, tune_cache=cache
    )
    warm = timed_systile("estimate", source, "--arch", "kv260", tune_cache=cache)
    check_share = timed["checkSeconds"] / (timed["compileSeconds"] - timed["checkSeconds"])
    peaks = [calibration_peak(count, models.scratch) for count in (500, 5000)]
    rows += [
        [
            "Converting ResNet-50's 224 × 224 input",
            f"{1e3 * timed['conversionSeconds']:.2f} ms; checking its range adds "
            f"{timed['checkedConversionSeconds'] / timed['conversionSeconds'] - 1:.0%}",
        ],
        [
            "Compiling it, with an empty tune cache",
            f"{cold.seconds:.1f} s, {cold.peak_bytes // MEBIBYTE} MiB",
        ],
        [
            "The check against float, in that",
            f"Adds {check_share:.0%} to the rest",
        ],
        ["Estimating it, with a warm one", f"{warm.seconds:.2f} s"],
        [
            "Calibrating a small network on 500 and on 5,000 pictures of 128 × 128",
            " and ".join(f"{peak // MEBIBYTE} MiB" for peak in peaks),
        ],
    ]
    return table(["What", "Speed"], rows)
