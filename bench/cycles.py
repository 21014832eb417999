"""Counts the cycles of whole networks and of single layers on the RTL."""

import json
import sys
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import networks
import numpy as np
from commands import preset, systile, table

TENSIL = "Tensil 16 × 16, estimate"
DPU = "AMD DPU B4096, measured"
ETHOS = "Arm Ethos-U55, 256 MACs, measured"


@dataclass(frozen=True)
class Case:
    title: str
    model: str
    arch: str
    peer: str = ""
    peer_cycles: int = 0


CASES = [
    Case("ResNet-20v2", "resnet20v2", "pynq-z2", TENSIL, 1_200_000),
    Case("ResNet-20v2", "resnet20v2", "ultra96", TENSIL, 1_200_000),
    Case("ResNet-20v2", "resnet20v2", "zcu104", "Tensil 32 × 32, measured", 340_623),
    Case("YOLOv4-tiny 192", "yolov4-tiny-192", "ultra96", TENSIL, 10_800_000),
    Case("ResNet-50v2", "resnet50v2", "ultra96", TENSIL, 78_000_000),
    Case("ResNet-50", "resnet50", "kv260", DPU, 3_540_000),
    Case("MobileNetV2", "mobilenetv2", "kv260", DPU, 1_030_000),
    Case("YOLOv4-tiny 416", "yolov4-tiny-416", "kv260"),
    Case("MLPerf Tiny image classification", "cifar10_resnet8_int8_tflite", "pynq-z2", ETHOS, 170_000),
    Case("MLPerf Tiny keyword spotting", "kws_dscnn_int8_tflite", "pynq-z2", ETHOS, 54_500),
    Case("MLPerf Tiny visual wake words", "vww_mobilenetv1_int8_tflite", "pynq-z2", ETHOS, 181_000),
    Case("MLPerf Tiny anomaly detection", "anomaly_mlp_int8_tflite", "pynq-z2", ETHOS, 66_000),
]

LAYERS = [
    ("1024 × 1024 × 1024 product", "pynq-z2", "matmul --m 1024 --n 1024 --k 1024"),
    ("1024 × 1024 × 1024 product", "kv260", "matmul --m 1024 --n 1024 --k 1024"),
    (
        "7 × 7, stride 2, 3 to 64 channels, 224 × 224",
        "kv260",
        "conv --input 224x224x3 --filters 64 --kernel 7 --stride 2 --pad 3",
    ),
    ("3 × 3, 512 to 512 channels, 7 × 7", "kv260", "conv --input 7x7x512 --filters 512 --kernel 3 --pad 1"),
    (
        "3 × 3 depthwise, 384 channels, 14 × 14",
        "kv260",
        "conv --input 14x14x384 --filters 384 --groups 384 --kernel 3 --pad 1",
    ),
]


@dataclass(frozen=True)
class Result:
    case: Case
    cycles: int
    slow_memory_cycles: int
    simulator_cpu_seconds: float
    report: dict[str, Any]

    @property
    def multipliers(self) -> int:
        architecture = preset(self.case.arch)
        return int(architecture["rows"] * architecture["columns"])

    @property
    def utilisation(self) -> float:
        return float(self.report["stats"]["macs"] / self.multipliers / self.cycles)


def model_and_input(case: Case, scratch: Path, tiny: Path | None) -> tuple[Path, Path] | None:
    data = scratch / f"{case.model}.input.npy"
    if case.model in networks.NETWORKS:
        if not data.exists():
            networks.write(case.model, scratch)
        return scratch / f"{case.model}.onnx", data
    if tiny is None:
        return None
    np.save(data, np.load(tiny / case.model / "input.npy")[:1])
    return tiny / case.model / "model.tflite", data


def with_slow_memory(arch: str, scratch: Path) -> Path:
    architecture = preset(arch)
    architecture["dram_bytes_per_cycle"] //= 2
    architecture["dram_read_latency"] = 2 * architecture.get("dram_read_latency", 48)
    architecture["dram_write_latency"] = 2 * architecture.get("dram_write_latency", 24)
    path = scratch / f"{arch}-slow.json"
    path.write_text(json.dumps(architecture))
    return path


def run_case(case: Case, model: Path, data: Path, scratch: Path) -> Result:
    print(f"{case.title} on {case.arch}", file=sys.stderr)
    program = scratch / f"{case.model}.{case.arch}.stp"
    calibration = ["--calibrate", data] if model.suffix == ".onnx" else []
    systile("compile", model, "--arch", case.arch, "-o", program, *calibration)
    systile("kernel", "floor", "--shape", 1, "--arch", case.arch)  # Builds the simulator, which is not timed.
    usual = systile("run", program, "--input", data)
    slow = systile(
        "run", model, "--input", data, "--arch", with_slow_memory(case.arch, scratch), *calibration
    )
    return Result(case, usual.report["cycles"], slow.report["cycles"], usual.cpu_seconds, usual.report)


def run_networks(scratch: Path, tiny: Path | None) -> list[Result]:
    found = [(case, model_and_input(case, scratch, tiny)) for case in CASES]
    return [run_case(case, *files, scratch) for case, files in found if files]


def networks_table(results: list[Result]) -> str:
    def peer(r: Result) -> list[str]:
        cycles = r.case.peer_cycles
        return [r.case.peer, f"{cycles:,}", f"{cycles / r.cycles:.2f}"] if cycles else ["", "", ""]

    return table(
        ["Network", "Preset", ">Cycles", ">Array in use", "Peer", ">Its cycles", ">Ratio"],
        [
            [r.case.title, f"`{r.case.arch}`", f"{r.cycles:,}", f"{r.utilisation:.1%}", *peer(r)]
            for r in results
        ],
    )


def losses_table(results: list[Result]) -> str:
    def lost(r: Result, bound: str) -> str:
        layers = [layer for layer in r.report["layers"] if layer["bound"] == bound]
        cycles = sum(layer["cycles"] - layer["macs"] / r.multipliers for layer in layers)
        return f"{cycles / r.report['stats']['cycles']:.1%}"

    bounds = ["array", "vector", "memory", "latency"]
    return table(
        [
            "Network",
            "Preset",
            *(f">{bound.capitalize()}" for bound in bounds),
            ">Estimate's error",
            ">Code, bytes",
        ],
        [
            [
                r.case.title,
                f"`{r.case.arch}`",
                *(lost(r, bound) for bound in bounds),
                f"{r.report['stats']['cycles'] / r.cycles - 1:+.1%}",
                f"{r.report['stats']['programSizeBytes']:,}",
            ]
            for r in results
        ],
    )


def slow_memory_table(results: list[Result]) -> str:
    return table(
        ["Network", "Preset", ">Cycles", ">Change"],
        [
            [
                r.case.title,
                f"`{r.case.arch}`",
                f"{r.slow_memory_cycles:,}",
                f"{r.slow_memory_cycles / r.cycles - 1:+.0%}",
            ]
            for r in results
        ],
    )


def layers_table() -> str:
    rows = []
    for title, arch, words in LAYERS:
        print(f"{title} on {arch}", file=sys.stderr)
        report = systile("kernel", *words.split(), "--arch", arch).report
        rows.append([title, f"`{arch}`", f"{report['cycles']:,}", f"{report['utilization']:.1%}"])
    return table(["Layer", "Preset", ">Cycles", ">Array in use"], rows)
