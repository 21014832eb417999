"""Architectures, which Python holds as the dictionary of an architecture file."""

import json
from collections.abc import Mapping
from os import PathLike
from typing import Any, TypeAlias

from . import _core
from ._messages import note

ArchitectureLike: TypeAlias = str | PathLike[str] | Mapping[str, Any] | None


def architecture_json(arch: ArchitectureLike) -> str:
    if isinstance(arch, Mapping):
        return _core.parse_architecture(json.dumps(dict(arch), default=_plain_number))
    return _core.load_architecture(_core.DEFAULT_PRESET if arch is None else arch, note)


def _plain_number(value: Any) -> Any:
    """A sweep over sizes often gives NumPy's scalars."""
    if not hasattr(value, "item"):
        raise TypeError(f"arch holds {value!r}, which is not a number, a string or a dictionary")
    return value.item()


def load_architecture(arch: ArchitectureLike = None) -> dict[str, Any]:
    """Every key of a preset, of a .json or .tarch file, or of a dictionary that gives only some."""
    return dict(json.loads(architecture_json(arch)))


def presets() -> list[str]:
    """The names of the built-in architectures."""
    return _core.preset_names()
