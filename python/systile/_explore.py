"""Which hardware suits a model."""

import json
from collections.abc import Sequence
from dataclasses import dataclass, field
from os import PathLike
from typing import Any, TypeAlias

from . import _core
from ._architecture import ArchitectureLike, architecture_json
from ._cluster import Cluster, PortableModel, show_progress
from ._compiler import open_model
from ._messages import Warnings
from ._options import ModelLike, options_of
from ._program import Resources, in_frame

Trial: TypeAlias = tuple[int, int, int, float | None, str, float | None]


@dataclass(frozen=True)
class Design:
    """`architecture` is what `compile` takes as `arch`. The latency is the accelerator's alone."""

    name: str
    architecture: dict[str, Any]
    boards: list[str]
    cycles: int
    latency_seconds: float
    needed_clock_mhz: float | None
    host_nodes: int
    sqnr_db: float | None
    resources: Resources
    efficient: bool
    # Timed on the computer that made the trial, so they differ from run to run.
    host_seconds: float | None = field(compare=False)
    host_is_bottleneck: bool = field(compare=False)


def _design(row: dict[str, Any]) -> Design:
    resources = Resources(*(row[key] for key in ("luts", "dsps", "blockRams", "ultraRams", "fits")))
    keys = (
        "name",
        "architecture",
        "boards",
        "cycles",
        "latencySeconds",
        "neededClockMhz",
        "hostNodes",
        "sqnrDb",
    )
    name, architecture, boards, cycles, seconds, clock, host_nodes, sqnr = (row[key] for key in keys)
    rest = row["efficient"], row["hostSeconds"], row["hostIsBottleneck"]
    return Design(name, architecture, boards, cycles, seconds, clock, host_nodes, sqnr, resources, *rest)


class Exploration:
    """What `explore` found. A notebook shows it as its report."""

    def __init__(self, text: str, title: str) -> None:
        self._text, self._title = text, title
        found = json.loads(text)
        # With a rate, those that meet it, the smallest first. Otherwise the fastest first.
        self.designs = [_design(row) for row in found["architectures"]]
        self.refusals: list[str] = found["refusals"]

    @property
    def best(self) -> Design:
        """The first that fits its part."""
        for design in self.designs:
            if design.resources.fits:
                return design
        raise _core.Error("none of these fits its part; with fps=, explore searches all the sizes")

    def save_report(self, path: str | PathLike[str]) -> None:
        """Writes one HTML page that draws size against speed."""
        _core.write_file(path, _core.exploration_html(self._text, self._title))

    def _repr_html_(self) -> str:
        return in_frame(_core.exploration_html(self._text, self._title))


def _trial(model: PortableModel, task: tuple[str, bool]) -> Trial:
    return model.job()[0].trial(*task)


def explore(
    model: ModelLike,
    *,
    fps: float | None = None,
    arch: ArchitectureLike = None,
    parts: str | Sequence[str] = (),
    clock_mhz: float | None = None,
    tune: bool = False,
    ray: str | None = None,
    **options: Any,
) -> Exploration:
    """Finds the smallest design on each part that reaches `fps`. Without it, it ranks the presets.

    arch, parts: search only that architecture's part, or the parts of these names or boards.
    ray: the address of a Ray cluster to share the work.
    The other keywords are those of `estimate`. With `calibrate`, each design has its error against float.
    """
    given = {**options, "tune": tune}
    with Warnings() as warnings:
        native_options = options_of(warnings.add, **given)
        native, title = open_model(model, native_options)
        job = _core.Job.of(native)
        cluster = (
            None if ray is None else Cluster(ray, PortableModel.of(model, native, native_options, given))
        )

        def run(architectures: list[str], with_samples: bool) -> list[Trial]:
            tasks = [(architecture, with_samples) for architecture in architectures]
            if cluster is not None:
                return cluster.map(_trial, tasks, "estimating", len(tasks))
            trials = []
            for task in tasks:
                trials.append(job.trial(*task))
                show_progress("estimating", len(trials), len(tasks))
            return trials

        bases = [] if arch is None else [architecture_json(arch)]
        names = [parts] if isinstance(parts, str) else list(parts)
        return Exploration(
            _core.explore(bases, names, (fps, clock_mhz), bool(native_options.calibration), run), title
        )
