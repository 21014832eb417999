#!/usr/bin/env python3
"""Measure everything on docs/performance.md, and rewrite that page and its chart."""

import argparse
import os
import platform
import re
import string
import tempfile
from pathlib import Path

import cycles
import matplotlib
import tools
from commands import ROOT
from matplotlib.figure import Figure

OURS, THEIRS, INK = "#1f6feb", "#b8c0cc", "#24292f"


def draw_chart(results: list[cycles.Result], path: Path) -> None:
    compared = [r for r in results if r.case.peer_cycles][::-1]
    figure = Figure(figsize=(9.5, 0.42 * len(compared) + 1.1), layout="constrained")
    axes = figure.subplots()
    names = [f"{r.case.title} ({r.case.arch})" for r in compared]
    shares = [r.cycles / r.case.peer_cycles for r in compared]
    axes.barh(names, [1] * len(compared), color=THEIRS, height=0.7)
    axes.barh(names, shares, color=OURS, height=0.7)
    for row, (result, share) in enumerate(zip(compared, shares, strict=True)):
        axes.text(share - 0.01, row, f"{share:.0%}", color="white", ha="right", va="center", weight="bold")
        axes.text(1.015, row, result.case.peer, color=INK, va="center")
    axes.set(xlim=(0, 1.62), xticks=[])
    axes.tick_params(length=0)
    axes.spines[:].set_visible(False)
    figure.suptitle("Systile's cycles, as a share of a peer's with as many multipliers", weight="bold")
    figure.supxlabel(
        "Systile: RTL simulation behind a model of DRAM. Measured peers: real DRAM and some host time.",
        size=9,
    )
    with matplotlib.rc_context({"svg.hashsalt": "systile"}):
        figure.savefig(path, metadata={"Date": None})


def processor() -> str:
    model = re.search(r"model name\s*: (.*)", Path("/proc/cpuinfo").read_text())
    return f"{len(os.sched_getaffinity(0))} cores of {model[1] if model else platform.machine()}"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument(
        "--tiny", type=Path, metavar="DIR", help="the MLPerf Tiny models, which are left out otherwise"
    )
    parser.add_argument("--output", type=Path, default=ROOT / "docs", metavar="DIR", help="default: docs/")
    arguments = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder:
        scratch = Path(folder)
        results = cycles.run_networks(scratch, arguments.tiny)
        page = string.Template((ROOT / "bench" / "performance.md.in").read_text()).substitute(
            networks=cycles.networks_table(results),
            losses=cycles.losses_table(results),
            slow_memory=cycles.slow_memory_table(results),
            layers=cycles.layers_table(),
            speeds=tools.speeds_table(results, scratch),
            scaling=tools.scaling_table(scratch),
            processor=processor(),
        )
    arguments.output.mkdir(parents=True, exist_ok=True)
    draw_chart(results, arguments.output / "performance.svg")
    (arguments.output / "performance.md").write_text(page)


if __name__ == "__main__":
    main()
