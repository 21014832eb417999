"""From a model to a program."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from os import PathLike
from typing import TypeAlias, cast

from . import _core
from ._architecture import ArchitectureLike, architecture_json
from ._messages import warn
from ._model import Model, ModelLike, Shapes
from ._program import Estimate, Program
from ._tensors import Array, Feed, arrays_of, split_samples

CalibrationLike: TypeAlias = Feed | Iterable[Feed] | None


class Compiler:
    """A model and its options, which make one program for each set of input shapes."""

    def __init__(self, model: Model, arch: ArchitectureLike, calibrate: CalibrationLike, tune: bool) -> None:
        self.model = model
        self._architecture = architecture_json(arch)
        self._tune = tune
        # For each batch of samples, an array for each input.
        self.calibration = [arrays_of(feed, model.dtypes) for feed in _feeds(calibrate)]
        if calibrate is not None and not self.calibration:
            raise _core.Error("calibrate holds no sample")

    def default_shapes(self) -> Shapes:
        return self.model.sample_shapes(self.calibration[0] if self.calibration else None)

    def estimate(self) -> Estimate:
        return Estimate(self._run(self.model.graph(self.default_shapes()), None), self.model.title)

    def compile(self, shapes: Shapes, fallback: Callable[[], list[Array]]) -> Program:
        """`fallback` gives the samples, if the model needs some and has none."""
        graph = self.model.graph(shapes)
        samples: list[list[_core.Tensor]] = []
        if graph.needs_ranges(self._architecture):
            for arrays in self.calibration or [fallback()]:
                try:
                    samples += split_samples(arrays, self.model.specs(shapes)).tensors
                except _core.Error as error:
                    raise _core.Error(f"cannot calibrate: {error}") from None
        return Program(self._run(graph, samples), self.model.title)

    def _run(self, graph: "_core.Graph", samples: list[list[_core.Tensor]] | None) -> _core.Program:
        messages: list[str] = []
        program = graph.compile(
            self._architecture, samples or [], samples is None, self._tune, messages.append
        )
        for message in messages:
            warn(message)
        return program


def _feeds(calibrate: CalibrationLike) -> list[Feed]:
    if isinstance(calibrate, str | bytes | PathLike):
        raise TypeError("calibrate takes arrays, not a file; read it with numpy.load")
    if calibrate is None:
        return []
    if (
        isinstance(calibrate, Mapping)
        or hasattr(calibrate, "__array__")
        or not isinstance(calibrate, Iterable)
    ):
        return [cast(Feed, calibrate)]
    return list(calibrate)


def compile(
    model: ModelLike,
    *,
    arch: ArchitectureLike = None,
    calibrate: CalibrationLike = None,
    shapes: Mapping[str, Sequence[int]] | None = None,
    tune: bool = True,
) -> Program:
    """Compiles an ONNX or TFLite model: a path, its bytes, or an onnx.ModelProto.

    arch: a preset's name, a .json or .tarch file, or a dictionary; pynq-z2 by default.
    calibrate: the samples that give a float model its ranges. An array of them stacked on axis 0, a
        dictionary of such arrays by input name, or an iterable of either.
    shapes: those of the inputs that the model leaves open. An open batch is otherwise 1.
    tune: False tiles by the heuristic, without searching or using the cache.
    """
    compiler = Compiler(Model(model, shapes), arch, calibrate, tune)

    def refuse() -> list[Array]:
        raise _core.Error(
            f"{compiler.model.title}: is a float model, and needs sample inputs to find its ranges; "
            "give some with calibrate="
        )

    return compiler.compile(compiler.default_shapes(), refuse)


def estimate(
    model: ModelLike,
    *,
    arch: ArchitectureLike = None,
    shapes: Mapping[str, Sequence[int]] | None = None,
    tune: bool = True,
) -> Estimate:
    """Predicts cycles, memory and energy, with no data and no simulation. The arguments are `compile`'s."""
    return Compiler(Model(model, shapes), arch, None, tune).estimate()
