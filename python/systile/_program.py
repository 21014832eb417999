"""What the compiler gives: a program, or only its figures."""

import html
import json
import os
from dataclasses import dataclass
from os import PathLike
from typing import Any

import numpy as np

from . import _core
from ._messages import has_compiler, require_compiler
from ._tensors import TensorSpec

PROGRAM_MAGIC = b"\x89STP"


@dataclass(frozen=True)
class CompilerStats:
    """The fields are spelt, and mean, as in the command line's JSON."""

    constsUsedSize: int
    varsUsedSize: int
    layersNumber: int
    programSizeBytes: int
    constsScalarSize: int
    constsUtilization: float
    cycles: int
    energy: float
    macs: int
    macEfficiency: float


@dataclass(frozen=True)
class Layer:
    """The estimate for one layer on the accelerator. The layers' cycles add up to the program's."""

    name: str
    op: str
    cycles: int
    macs: int
    dram_bytes: int
    chip_bytes: int
    tile: str
    bound: str
    utilization: float


@dataclass(frozen=True)
class HostOp:
    """A node that computes on the host, and why."""

    name: str
    op: str
    reason: str


class Estimate:
    """A model's cycles, memory and energy on one architecture. `systile.estimate` makes it."""

    def __init__(self, native: _core.Program, title: str) -> None:
        self._native = native
        self._title = title
        self.architecture: dict[str, Any] = json.loads(native.architecture())
        self.inputs = [
            TensorSpec(name, np.dtype(kind), tuple(shape)) for name, kind, shape in native.inputs()
        ]
        self.outputs = [
            TensorSpec(name, np.dtype(kind), tuple(shape)) for name, kind, shape in native.outputs()
        ]
        self.stats = CompilerStats(*native.stats())
        self.layers = [Layer(*row, self._utilization(macs=row[3], cycles=row[2])) for row in native.layers()]
        self.host_ops = [HostOp(*row) for row in native.host_ops()]

    def _utilization(self, macs: int, cycles: int) -> float:
        peak: int = self.architecture["rows"] * self.architecture["columns"] * cycles
        return macs / peak if peak > 0 else 0.0

    def save_report(self, path: str | PathLike[str]) -> None:
        """Writes one HTML page that shows where the cycles go."""
        require_compiler()
        _core.write_file(path, _core.report_html(self._native, self._title))

    def save_trace(self, path: str | PathLike[str]) -> None:
        """Writes the engines' estimated timeline, for Perfetto."""
        require_compiler()
        _core.write_file(path, _core.trace_json(self._native, self._title))

    def __reduce__(self) -> tuple[Any, ...]:
        return type(self)._from_bytes, (self._native.serialize(), self._title)

    @classmethod
    def _from_bytes(cls, data: bytes, title: str) -> "Estimate":
        return cls(_core.Program.parse(data), title)

    def __repr__(self) -> str:
        return (
            f"<systile.{type(self).__name__} of {self._title!r} for {self.architecture['name']}: "
            f"{len(self.layers)} layers, {self.stats.cycles:,} cycles, {len(self.host_ops)} on the host>"
        )

    def _repr_html_(self) -> str | None:
        """A notebook shows the report."""
        if not has_compiler():
            return None
        page = html.escape(_core.report_html(self._native, self._title))
        style = "width: 100%; height: 760px; border: 0"
        return f'<iframe sandbox="allow-scripts" srcdoc="{page}" style="{style}"></iframe>'


class Program(Estimate):
    """All that is needed to run a model. `systile.compile` and `systile.load` make it."""

    def save(self, path: str | PathLike[str]) -> None:
        """Writes a .stp file."""
        self._native.save(path)

    def to_bytes(self) -> bytes:
        """What `save` writes."""
        return self._native.serialize()


def load(program: str | PathLike[str] | bytes) -> Program:
    """Reads a .stp file, or the bytes of one."""
    if isinstance(program, bytes):
        return Program(_core.Program.parse(program), "program")
    return Program(_core.Program.load(program), os.path.basename(program))


def is_program(source: str | PathLike[str] | bytes) -> bool:
    """By its name or its first bytes."""
    if isinstance(source, bytes):
        return source.startswith(PROGRAM_MAGIC)
    if os.fspath(source).lower().endswith(".stp"):
        return True
    if not (os.path.isfile(source) and os.access(source, os.R_OK)):
        return False
    with open(source, "rb") as file:
        return file.read(len(PROGRAM_MAGIC)) == PROGRAM_MAGIC
