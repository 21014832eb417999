"""Reads an architecture file, as far as synthesis needs it. The RTL itself refuses illegal sizes."""

import json
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from tools import ROOT, Failure

PRESETS = ROOT / "isa" / "presets"
DEFAULT_PRESET = "pynq-z2"
ELEMENT_BITS = {"int8": 8, "int16": 16}
# Each of these keys sets the parameter of systile_top that has its name in capitals.
PARAMETER_KEYS = (
    "rows",
    "columns",
    "activation_banks",
    "activation_bank_bytes",
    "weight_rows",
    "accumulator_rows",
    "parameter_rows",
    "port_bits",
    "multiplier_bits",
    "ultra_ram",
)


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
    clock_mhz: float
    part: Part


def read_preset(name: str) -> dict[str, Any]:
    names = sorted(path.stem for path in PRESETS.glob("*.json"))
    if name.lower() not in names:
        raise Failure(f"'{name}' is neither a file nor a preset; the presets are {', '.join(names)}")
    return dict(json.loads((PRESETS / f"{name.lower()}.json").read_text()))


def load(preset_or_path: str) -> Architecture:
    """Missing keys come from the preset that a file extends, or from the default one, less its part."""
    path = Path(preset_or_path)
    try:
        if path.is_file():
            name, own = path.stem, dict(json.loads(path.read_text()))
        else:
            name, own = preset_or_path.lower(), read_preset(preset_or_path)
        base = read_preset(own["extends"]) if "extends" in own else read_preset(DEFAULT_PRESET) | {"part": {}}
        keys = base | own
        part = base["part"] | own.get("part", {})
        parameters = {key.upper(): int(keys[key]) for key in PARAMETER_KEYS}
        parameters["ELEMENT_BITS"] = ELEMENT_BITS[keys["format"].lower()]
        counts = (int(part.get(key, 0)) for key in ("luts", "dsps", "block_rams", "ultra_rams"))
        return Architecture(
            name,
            parameters,
            float(keys["clock_mhz"]),
            Part(part.get("name", ""), part.get("family", ""), *counts),
        )
    except (OSError, ValueError, TypeError, KeyError, AttributeError) as error:
        raise Failure(f"{preset_or_path}: not an architecture file ({error}); see docs/formats.md") from error
