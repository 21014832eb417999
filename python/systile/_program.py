"""What the compiler gives: a program, or only its figures."""

import html
import json
import os
from dataclasses import dataclass
from functools import cached_property
from os import PathLike
from typing import Any

import numpy as np

from . import _core
from ._messages import has_compiler, require_compiler
from ._options import Preprocessing
from ._tensors import TensorSpec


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
    formats: str


@dataclass(frozen=True)
class HostOp:
    """A node that computes on the host, and why."""

    name: str
    op: str
    reason: str


@dataclass(frozen=True)
class Resources:
    """What an architecture takes of its part, by estimate."""

    luts: int
    dsps: int
    block_rams: float
    ultra_rams: int
    fits: bool


def in_frame(page: str) -> str:
    """A report, as a notebook shows it."""
    style = "width: 100%; height: 760px; border: 0"
    return f'<iframe sandbox="allow-scripts" srcdoc="{html.escape(page)}" style="{style}"></iframe>'


@dataclass(frozen=True)
class Quality:
    """An output's signal-to-noise ratio against float, on calibration samples."""

    name: str
    sqnr_db: float


def _preprocessing(native: _core.Program) -> Preprocessing | None:
    stored = native.preprocessing()
    if stored is None:
        return None
    crops, side, scale, mean, deviation = stored
    return Preprocessing(
        resize="crop" if crops else "stretch",
        shorter_side=side or None,
        scale=scale,
        mean=mean,
        deviation=deviation,
    )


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
        self.states = [
            TensorSpec(name, np.dtype(kind), tuple(shape)) for name, kind, shape in native.states()
        ]
        self.stats = CompilerStats(*native.stats())
        self.layers = [
            Layer(*row[:-1], self._utilization(macs=row[3], cycles=row[2]), row[-1])
            for row in native.layers()
        ]
        self.host_ops = [HostOp(*row) for row in native.host_ops()]
        self.quality = [Quality(*row) for row in native.quality()]
        self.preprocessing = _preprocessing(native)
        # With no data, an estimate cannot foresee repairs, which may move nodes to the host.
        self.assumes_ranges = native.assumes_ranges

    def _utilization(self, macs: int, cycles: int) -> float:
        peak: int = self.architecture["rows"] * self.architecture["columns"] * cycles
        return macs / peak if peak > 0 else 0.0

    @property
    def resources(self) -> Resources:
        require_compiler()
        return Resources(*_core.resources(self._native.architecture()))

    @cached_property
    def host_seconds(self) -> float | None:
        """The host's share of an inference, timed on this computer with made-up values, if it can be."""
        return _core.host_seconds(self._native)

    def save_report(self, path: str | PathLike[str]) -> None:
        """Writes one HTML page that shows where the cycles go."""
        require_compiler()
        _core.write_file(path, _core.report_html(self._native, self._title))

    def save_trace(self, path: str | PathLike[str]) -> None:
        """Writes the host's work and the engines' estimated timeline, for Perfetto."""
        require_compiler()
        _core.write_file(path, _core.trace_json(self._native, self._title))

    def __reduce__(self) -> tuple[Any, ...]:
        return type(self)._from_bytes, (self._native.serialize(), self._title)

    @classmethod
    def _from_bytes(cls, data: bytes, title: str) -> "Estimate":
        return cls(_core.Program.parse(data), title)

    def __repr__(self) -> str:
        caveat = "; with no data, it cannot foresee repairs" if self.assumes_ranges else ""
        return (
            f"<systile.{type(self).__name__} of {self._title!r} for {self.architecture['name']}: "
            f"{len(self.layers)} layers, {self.stats.cycles:,} cycles, {len(self.host_ops)} on the host"
            f"{caveat}>"
        )

    def _repr_html_(self) -> str | None:
        """A notebook shows the report."""
        return in_frame(_core.report_html(self._native, self._title)) if has_compiler() else None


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
