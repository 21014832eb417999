"""Counts the cycles of whole networks and of single layers on the RTL."""

import json
import os
import sys
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from pathlib import Path

from commands import Report, systile, table
from models import Models

TENSIL = "Tensil 16 × 16, estimate"
DPU = "AMD DPU B4096, measured"
DPU_DSPS = 642
# By scripts/synth/fit.py.
SYNTHESISED_DSPS = {"kv260": 1218, "kv260-2x": 1218}
ETHOS = "Arm Ethos-U55, 256 MACs, measured"


@dataclass(frozen=True)
class Case:
    title: str
    model: str
    arch: str
    peer: str = ""
    peer_cycles: int = 0

    @property
    def name(self) -> str:
        return f"{self.model}@{self.arch}"


CASES = [
    Case("ResNet-20v2", "resnet20v2", "pynq-z2", TENSIL, 1_200_000),
    Case("ResNet-20v2", "resnet20v2", "ultra96", TENSIL, 1_200_000),
    Case("ResNet-20v2", "resnet20v2", "zcu104", "Tensil 32 × 32, measured", 340_623),
    Case("YOLOv4-tiny 192", "yolov4-tiny-192", "ultra96", TENSIL, 10_800_000),
    Case("ResNet-50v2", "resnet50v2", "ultra96", TENSIL, 78_000_000),
    Case("ResNet-50", "resnet50", "kv260", DPU, 3_330_000),
    Case("ResNet-50", "resnet50", "kv260-2x", DPU, 3_330_000),
    Case("MobileNetV2", "mobilenetv2", "kv260", DPU, 887_000),
    Case("MobileNetV2", "mobilenetv2", "pynq-z2"),
    Case("MobileNetV3-Small", "mobilenetv3-small", "kv260", DPU, 654_000),
    Case("EfficientNet-Lite0", "efficientnet-lite0", "kv260", DPU, 1_230_000),
    Case("YOLOv4-tiny 416", "yolov4-tiny-416", "kv260"),
    Case("YOLOv5n 640", "yolov5n-640", "kv260", DPU, 2_180_000),
    Case("YOLOv5n 640", "yolov5n-640", "kv260-2x", DPU, 2_180_000),
    Case("DeiT-Tiny", "deit-tiny", "kv260"),
    Case("DeiT-Small", "deit-small", "kv260"),
    Case("MiniLM, 128 tokens", "minilm-128", "kv260"),
    Case("BERT-Base, 128 tokens", "bert-base-128", "kv260"),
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
    report: Report

    @property
    def cycles(self) -> int:
        return int(self.report["cycles"])

    @property
    def multipliers(self) -> int:
        return int(self.report["architecture"]["rows"] * self.report["architecture"]["columns"])

    @property
    def utilisation(self) -> float:
        return float(self.report["stats"]["macs"] / self.multipliers / self.cycles)


def simulate(jobs: list[tuple[str, str | Path]], models: Models) -> list[Report]:
    """Run each network on its architecture's RTL, one on each processor core."""
    files = {name: models.files(name) for name, _ in jobs}

    def run(job: tuple[str, str | Path]) -> Report:
        model, data = files[job[0]]
        # Seeded weights say nothing about quality, so no repair may change the program for it.
        calibration = ["--calibrate", data, "--min-sqnr", 0] if model.suffix == ".onnx" else []
        report = systile("run", model, "--arch", job[1], "--device", "rtl", "--input", data, *calibration)
        cycles, estimate = report["cycles"], report["stats"]["cycles"]
        print(
            f"{job[0]}@{Path(job[1]).stem}: {cycles:,} cycles, estimate {estimate / cycles - 1:+.2%}",
            file=sys.stderr,
        )
        return report

    with ThreadPoolExecutor(len(os.sched_getaffinity(0))) as pool:
        return list(pool.map(run, jobs))


def run_networks(models: Models) -> list[Result]:
    cases = [case for case in CASES if case.model in models.names]
    reports = simulate([(case.model, case.arch) for case in cases], models)
    return [Result(case, report) for case, report in zip(cases, reports, strict=True)]


def with_slow_memory(result: Result, scratch: Path) -> Path:
    architecture = dict(result.report["architecture"])
    architecture["dram_bytes_per_cycle"] //= 2
    architecture["dram_read_latency"] *= 2
    architecture["dram_write_latency"] *= 2
    path = scratch / f"{result.case.arch}-slow.json"
    path.write_text(json.dumps(architecture))
    return path


def networks_table(results: list[Result]) -> str:
    def peer(r: Result) -> list[str]:
        cycles = r.case.peer_cycles
        return [r.case.peer, f"{cycles:,}", f"{cycles / r.cycles:.2f}"] if cycles else ["", "", ""]

    return table(
        ["Network", "Preset", ">Cycles", ">Array in use", ">Host nodes", "Peer", ">Its cycles", ">Ratio"],
        [
            [
                r.case.title,
                f"`{r.case.arch}`",
                f"{r.cycles:,}",
                f"{r.utilisation:.1%}",
                str(len(r.report["hostOps"])),
                *peer(r),
            ]
            for r in results
        ],
    )


def dsps_table(results: list[Result]) -> str:
    rows = []
    for r in (r for r in results if r.case.peer == DPU):
        macs, dsps = r.report["stats"]["macs"], SYNTHESISED_DSPS[r.case.arch]
        ours, theirs = macs / dsps / r.cycles, macs / DPU_DSPS / r.case.peer_cycles
        rows.append([r.case.title, f"`{r.case.arch}`", f"{dsps:,}", f"{ours:.2f}", f"{theirs:.2f}"])
    return table(
        ["Network", "Preset", ">DSPs", ">MACs a DSP a cycle", f">The DPU's, with {DPU_DSPS} DSPs"], rows
    )


def losses_table(results: list[Result]) -> str:
    bounds = ["array", "vector", "memory", "latency"]

    def lost(r: Result, bound: str) -> str:
        # A layer beside another may be charged less than its products take, so the rest is shared out.
        idle = dict.fromkeys(bounds, 0.0)
        for layer in r.report["layers"]:
            if layer["bound"] in idle:
                idle[layer["bound"]] += max(0, layer["cycles"] - layer["macs"] / r.multipliers)
        return f"{(1 - r.utilisation) * idle[bound] / sum(idle.values()):.1%}"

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


def slow_memory_table(results: list[Result], models: Models) -> str:
    compared = [r for r in results if r.case.peer]
    slow = simulate([(r.case.model, with_slow_memory(r, models.scratch)) for r in compared], models)
    return table(
        ["Network", "Preset", ">Cycles", ">Change"],
        [
            [r.case.title, f"`{r.case.arch}`", f"{s['cycles']:,}", f"{s['cycles'] / r.cycles - 1:+.0%}"]
            for r, s in zip(compared, slow, strict=True)
        ],
    )


def layers_table() -> str:
    rows = []
    for title, arch, words in LAYERS:
        print(f"{title} on {arch}", file=sys.stderr)
        report = systile("kernel", *words.split(), "--arch", arch)
        rows.append([title, f"`{arch}`", f"{report['cycles']:,}", f"{report['utilization']:.1%}"])
    return table(["Layer", "Preset", ">Cycles", ">Array in use"], rows)
