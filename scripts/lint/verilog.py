"""Verilator's lint of the RTL, as each preset configures it."""

import json
from pathlib import Path

from checks import ROOT, Check
from parameters import rtl_macros, rtl_parameters

# The keys that a preset may leave out.
DEFAULTS = {"ports": 2, "vector_taps": 1, "double_clock": False}
DSP_MODEL = ROOT / "tests/hardware/DSP48E2.sv"


def rtl_sources() -> list[Path]:
    """In their order. One that the list lacks comes last, so that it is linted too."""
    listed = [ROOT / "rtl" / name for name in (ROOT / "rtl/sources.txt").read_text().split()]
    return listed + sorted(set(ROOT.glob("rtl/*.*v")) - set(listed))


def verilator_command(preset: Path, *options: str) -> list[str | Path]:
    keys = DEFAULTS | json.loads(preset.read_text())
    overrides = [f"-G{name}={value}" for name, value in rtl_parameters(keys).items()]
    overrides += [f"-D{macro}" for macro in rtl_macros(keys)]
    return [
        "verilator",
        *options,
        "--unroll-count",
        "256",
        "--top-module",
        "systile_top",
        *overrides,
        *rtl_sources(),
    ]


def wrappers() -> list[Path]:
    """The modules that proofs, timing runs and the test of the DSPs put around the RTL."""
    patterns = ("tests/formal/*.sv", "scripts/synth/*.sv", "tests/hardware/array_bench.sv")
    return sorted(path for pattern in patterns for path in ROOT.glob(pattern))


def wrapper_command(path: Path) -> list[str | Path]:
    # Around one module, the packages' other constants go unused.
    options = ["--lint-only", "-Wall", "--timing", "-Wno-UNUSEDPARAM", "--top-module", path.stem]
    return ["verilator", *options, *rtl_sources(), DSP_MODEL, path]


def verilator_checks() -> list[Check]:
    presets = sorted(ROOT.glob("isa/presets/*.json"))
    commands = {path: verilator_command(path, "--lint-only", "-Wall") for path in presets}
    commands |= {path: wrapper_command(path) for path in wrappers()}
    return [Check(f"verilator {path.stem}", command) for path, command in commands.items()]
