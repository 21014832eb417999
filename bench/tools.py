"""Measures the speed of the compiler, the simulator and `ref`."""

import time
from pathlib import Path

import networks
import numpy as np
import onnx
import onnxruntime
from commands import measure, systile, table
from cycles import Result
from onnxruntime import quantization

MEBIBYTE = 1 << 20


class OneSample:
    def __init__(self, data: Path) -> None:
        self._samples = iter([{"input": np.load(data)}])

    def get_next(self) -> object:
        return next(self._samples, None)


def onnx_runtime_seconds(model: Path, data: Path) -> float:
    """The least of twenty runs of the model as ONNX Runtime's own quantiser leaves it."""
    folded, quantised = model.with_suffix(".folded.onnx"), model.with_suffix(".int8.onnx")
    quantization.quant_pre_process(str(model), str(folded), skip_symbolic_shape=True)
    quantization.quantize_static(
        folded, quantised, OneSample(data), per_channel=True, activation_type=quantization.QuantType.QUInt8
    )
    session = onnxruntime.InferenceSession(quantised)
    inputs = {"input": np.load(data)}
    times = []
    for _ in range(20):
        start = time.perf_counter()
        session.run(None, inputs)
        times.append(time.perf_counter() - start)
    return min(times)


def speeds_table(results: list[Result], scratch: Path) -> str:
    rows = []
    for model, arch in [("resnet20v2", "pynq-z2"), ("resnet50", "kv260")]:
        run = next(r for r in results if (r.case.model, r.case.arch) == (model, arch))
        rate = run.cycles / run.simulator_cpu_seconds
        rows.append(
            [f"The simulator, {run.case.title} on `{arch}`", f"{round(rate, -3):,.0f} cycles a CPU second"]
        )

    source, data, program = (scratch / f"resnet50.{end}" for end in ("onnx", "input.npy", "kv260.stp"))
    timed = measure("tools_bench", program).report
    peer = onnx_runtime_seconds(source, data)
    cache = scratch / "warm.tsv"
    cold = systile("compile", source, "--arch", "kv260", "--calibrate", data, "-o", program, tune_cache=cache)
    warm = systile("estimate", source, "--arch", "kv260", tune_cache=cache)
    rows += [
        ["`ref`, ResNet-50 on `kv260`, without race checks", f"{1e3 * timed['refSeconds']:.1f} ms"],
        [
            f"ONNX Runtime {onnxruntime.__version__}, the same network in int8",
            f"{1e3 * peer:.1f} ms; `ref` takes {timed['refSeconds'] / peer:.1f} times as long",
        ],
        ["Converting its 224 × 224 input and its output", f"{1e3 * timed['conversionSeconds']:.2f} ms"],
        [
            "Compiling it, with an empty tune cache",
            f"{cold.seconds:.1f} s, {cold.peak_bytes // MEBIBYTE} MiB",
        ],
        ["Estimating it, with a warm one", f"{warm.seconds:.2f} s"],
    ]
    return table(["What", "Speed"], rows)


def write_tower(blocks: int, size: int, path: Path) -> None:
    net = networks.Net(size)
    x = net.norm_relu(net.conv(net.input, 64, 3))
    for block in range(blocks):
        y = net.norm_relu(net.conv(x, 16 + block % 48, 3))
        # Without an upper bound, hundreds of random blocks overflow float32.
        x = net.pointwise("Clip", net.add(x, net.norm(net.conv(y, 64, 3))), net.constant(0), net.constant(6))
    onnx.save(net.model("tower", [x]), path)


def scaling_table(scratch: Path) -> str:
    rows = []
    model, data = scratch / "tower.onnx", scratch / "tower.npy"
    for blocks, size in [(50, 56), (500, 56), (50, 177)]:
        write_tower(blocks, size, model)
        np.save(data, np.random.default_rng(0).uniform(-1, 1, (1, 3, size, size)).astype(np.float32))
        done = systile("compile", model, "--arch", "kv260", "--calibrate", data, "-o", scratch / "tower.stp")
        rows.append(
            [
                str(2 * blocks + 1),
                f"{size} × {size}",
                f"{done.cpu_seconds:.1f}",
                str(done.peak_bytes // MEBIBYTE),
            ]
        )
    return table([">Convolutions", "Pixels", ">CPU seconds", ">Peak MiB"], rows)
