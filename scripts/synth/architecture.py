"""Asks `systile` what an architecture is, as far as synthesis needs it."""

import functools
import json
import subprocess
from dataclasses import dataclass
from pathlib import Path

from parameters import rtl_macros, rtl_parameters
from tools import ROOT, Failure

# Any model would do: an estimate reports its architecture, with every key.
MODEL = ROOT / "examples" / "fashion_mnist" / "model.onnx"


@dataclass(frozen=True)
class Part:
    name: str
    family: str
    luts: int
    dsps: int
    block_rams: int
    ultra_rams: int


@dataclass(frozen=True)
class Architecture:
    name: str
    parameters: dict[str, int]
    macros: list[str]
    clock_mhz: float
    part: Part


@functools.cache
def build_systile() -> Path:
    script = 'set -e; source scripts/dependencies.sh; install_packages "${build_packages[@]}"; build systile'
    if subprocess.run(["bash", "-c", script], cwd=ROOT, check=False).returncode != 0:
        raise Failure("systile does not build")
    return ROOT / "build" / "bin" / "systile"


def load(preset_or_path: str) -> Architecture:
    words = ["estimate", str(MODEL), "--no-tune", "--json", f"--arch={preset_or_path}"]
    done = subprocess.run([build_systile(), *words], capture_output=True, errors="replace", check=False)
    if done.returncode != 0:
        raise Failure(done.stderr.strip().removeprefix("error: "))
    keys = json.loads(done.stdout)["architecture"]
    # The name becomes a folder's, and the key `name` may be any text.
    return Architecture(
        Path(preset_or_path).stem,
        rtl_parameters(keys),
        rtl_macros(keys),
        keys["clock_mhz"],
        Part(**keys["part"]),
    )
