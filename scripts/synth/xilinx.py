"""Maps the RTL to a Xilinx family, and counts what the netlist occupies."""

import json
import re
from collections import Counter
from dataclasses import dataclass
from pathlib import Path

from architecture import Architecture
from tools import ROOT, Failure
from yosys import synthesize

TOP = ROOT / "rtl" / "systile_top.v"
# Each of these is synthesised once, however many times it is used, and counted apart. The rest is flattened.
# A boundary only hides savings from Yosys, so the counts err upwards.
KEPT_MODULES = (
    "pe",
    "array_column",
    "array",
    "double_column",
    "double_array",
    "accumulator",
    "lane_sum",
    "lane_slide",
    "lane_level",
    "lane_table",
    "float_floor",
    "ram",
    "activation_memory",
    "matrix_engine",
    "vector_engine",
    "load_engine",
    "store_engine",
)

LUT_RAMS = {
    1: "RAM32X1S RAM64X1S SRL16E SRLC16E SRLC32E",
    2: "RAM32X1D RAM64X1D RAM128X1S",
    4: "RAM32M RAM64M RAM128X1D RAM256X1S",
    8: "RAM32M16 RAM64M8 RAM256X1D RAM512X1S RAM32X16DR8 RAM64X8SW",
}
# For each cell: the resource that it occupies, and how much of it.
COSTS: dict[str, tuple[str, float]] = {
    **{cell: ("luts", 1) for cell in ("INV", "LUT1", "LUT2", "LUT3", "LUT4", "LUT5", "LUT6", "LUT6_2")},
    **{cell: ("luts", luts) for luts, cells in LUT_RAMS.items() for cell in cells.split()},
    **{cell: ("flip_flops", 1) for cell in ("FDRE", "FDSE", "FDCE", "FDPE")},
    **{cell: ("dsps", 1) for cell in ("DSP48E1", "DSP48E2")},
    **{cell: ("block_rams", 1) for cell in ("RAMB36E1", "RAMB36E2")},
    **{cell: ("block_rams", 0.5) for cell in ("RAMB18E1", "RAMB18E2")},
    "URAM288": ("ultra_rams", 1),
}
# These sit beside the LUTs of a slice.
FREE_CELLS = {"CARRY4", "CARRY8", "MUXF7", "MUXF8", "MUXF9", "GND", "VCC", "$scopeinfo"}

Usage = dict[str, float]


@dataclass(frozen=True)
class Netlist:
    total: Usage
    # All instances of each kept module, without the kept modules inside them.
    modules: dict[str, Usage]
    # The bits of each memory that became flip-flops.
    unmapped_memories: dict[str, int]
    # Of the longest path, without routing.
    logic_delay_ns: float | None


def plain_name(module: str) -> str:
    """Drops what Yosys adds to the name of a module with parameters."""
    match = re.search(r"systile_\w+", module)
    return match.group() if match else module


def count(cells_of: dict[str, dict[str, int]]) -> dict[str, Usage]:
    """`cells_of` gives each module's cells by type; a type may be another module."""
    usage: dict[str, Usage] = {}

    def visit(module: str, instances: int) -> None:
        own = usage.setdefault(plain_name(module), {})
        for cell, number in cells_of[module].items():
            if cell in cells_of:
                visit(cell, instances * number)
            elif cell in COSTS:
                resource, cost = COSTS[cell]
                own[resource] = own.get(resource, 0) + instances * number * cost
            elif cell not in FREE_CELLS:
                raise Failure(
                    f"{plain_name(module)} has a cell of type {cell}, which this script cannot count"
                )

    visit("systile_top", 1)
    return usage


def unmapped_memories(dump: str) -> dict[str, int]:
    """Reads the memory cells that were left when Yosys had used the part's RAMs. A ROM becomes logic."""
    memories: dict[str, int] = {}
    for name, body in re.findall(r"cell \$mem_v2 \\?(\S+)\n(.*?)\n\s*end\n", dump, re.DOTALL):
        sizes = dict(re.findall(r"parameter \\(SIZE|WIDTH|WR_PORTS) (\d+)", body))
        if int(sizes["WR_PORTS"]) > 0:
            memories[name] = max(memories.get(name, 0), int(sizes["SIZE"]) * int(sizes["WIDTH"]))
    return memories


def logic_delay_ns(report: str) -> float:
    found = re.search(r"Latest arrival time in 'systile_top' is (\d+)", report)
    if not found:
        raise Failure("Yosys's sta gave no arrival time")
    return int(found[1]) / 1000


def synth_command(architecture: Architecture) -> str:
    return f"synth_xilinx -family {architecture.part.family} -top systile_top -flatten -noiopad -noclkbuf"


def map_to_family(architecture: Architecture, folder: Path) -> Netlist:
    synth = synth_command(architecture)
    kept = " ".join(f"A:hdlname=*systile_{name}" for name in KEPT_MODULES)
    commands = [
        f"setattr -mod -set keep_hierarchy 1 {kept}",
        f"{synth} -run :map_ffram",
        "tee -q -o memories.il dump t:$mem_v2",
        # The last step only names the cells, which is slow.
        f"{synth} -run map_ffram:check",
        "check -assert",
        "tee -q -o cells.json stat -json",
    ]
    # Yosys knows the delays of no other family's DSPs and carry chains.
    is_timed = architecture.part.family == "xc7"
    if is_timed:
        commands += ["setattr -mod -unset keep_hierarchy", "flatten", "tee -q -o delays.txt sta"]
    synthesize(TOP, architecture, commands, folder)
    modules = json.loads((folder / "cells.json").read_text())["modules"]
    usage = count({name.removeprefix("\\"): module["num_cells_by_type"] for name, module in modules.items()})
    total: Counter[str] = Counter()
    for own in usage.values():
        total.update(own)
    delay = logic_delay_ns((folder / "delays.txt").read_text()) if is_timed else None
    return Netlist(dict(total), usage, unmapped_memories((folder / "memories.il").read_text()), delay)
