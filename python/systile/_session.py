"""Runs models, with the interface of ONNX Runtime's session."""

import contextlib
import threading
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from os import PathLike

from . import _core
from ._architecture import ArchitectureLike
from ._compiler import CalibrationLike, Compiler
from ._messages import note, require_compiler, warn
from ._model import OPEN, Declaration, Model, ModelLike, Shapes, path_or_bytes
from ._program import Estimate, Program, is_program, load
from ._tensors import Array, Feed, TensorSpec, arrays_of, join_samples, quoted, split_samples

ONNX_TYPE_NAMES = {"float32": "float", "float64": "double"}


@dataclass(frozen=True)
class NodeArg:
    """An input or an output, as ONNX Runtime describes it. An open dimension is None."""

    name: str
    type: str
    shape: list[int | None]


@dataclass(frozen=True)
class RunReport:
    """Of one call to `run`."""

    inferences: int
    # The hardware's counter, for the first inference; None on ref.
    cycles: int | None
    # The mean wall-clock time of an inference, host work included.
    seconds: float
    # In all the inferences.
    saturated: int


class _NeedsInput(Exception):
    """The model cannot be compiled before it has seen data."""


def _node_arg(value: Declaration | TensorSpec) -> NodeArg:
    return NodeArg(
        value.name,
        f"tensor({ONNX_TYPE_NAMES.get(value.dtype.name, value.dtype.name)})",
        [None if extent == OPEN else extent for extent in value.shape or ()],
    )


class InferenceSession:
    """A model or a compiled program on a device: "rtl", "ref", "xrt" or "xrt:N". Threads may share it.

    `arch`, `calibrate`, `shapes` and `tune` are those of `systile.compile`. A float model with no `calibrate`
    calibrates on its first input, with a warning. `sess_options`, `providers` and `provider_options` are ONNX
    Runtime's, and have no effect.
    """

    def __init__(
        self,
        model: ModelLike | Program,
        sess_options: object = None,
        providers: object = None,
        provider_options: object = None,
        *,
        device: str = "rtl",
        arch: ArchitectureLike = None,
        calibrate: CalibrationLike = None,
        shapes: Mapping[str, Sequence[int]] | None = None,
        tune: bool = True,
    ) -> None:
        self._device = device
        self._lock = threading.Lock()
        self._compiler: Compiler | None = None
        self._programs: dict[Shapes, Program] = {}
        self._loaded: tuple[Program, _core.Session] | None = None
        self._last: tuple[Program, _core.RunResult, RunReport] | None = None
        self._inputs: Sequence[Declaration | TensorSpec]
        self._outputs: Sequence[Declaration | TensorSpec]

        if isinstance(model, Estimate) and not isinstance(model, Program):
            raise TypeError("an estimate has no ranges, so it cannot run; use systile.compile")
        source = model if isinstance(model, Program) else path_or_bytes(model)
        if isinstance(source, Program) or is_program(source):
            if arch is not None or calibrate is not None or shapes is not None or not tune:
                raise _core.Error(
                    "the program is already compiled, so arch, calibrate, shapes and tune do not apply"
                )
            program = source if isinstance(source, Program) else load(source)
            self._inputs, self._outputs = program.inputs, program.outputs
            self._load(program)
            return
        compiler = self._compiler = Compiler(Model(source, shapes), arch, calibrate, tune)
        self._inputs, self._outputs = compiler.model.inputs, compiler.model.outputs()
        if compiler.calibration or not any(one.needs_data for one in compiler.model.inputs):
            with contextlib.suppress(_NeedsInput):
                self._load(self._compiled(compiler, compiler.default_shapes(), None))

    @property
    def program(self) -> Program | None:
        """What the device holds; None while the model waits for its first input."""
        loaded = self._loaded
        return loaded[0] if loaded else None

    @property
    def last_run(self) -> RunReport | None:
        """The counters of the latest call to `run`."""
        return self._last[2] if self._last else None

    def get_inputs(self) -> list[NodeArg]:
        return [_node_arg(one) for one in self._inputs]

    def get_outputs(self) -> list[NodeArg]:
        return [_node_arg(one) for one in self._outputs]

    def run(
        self, output_names: Sequence[str] | None, input_feed: Feed, run_options: object = None
    ) -> list[Array]:
        """The named outputs, or all. Samples stacked on axis 0 give outputs stacked the same way."""
        known = [one.name for one in self._outputs]
        for name in output_names or ():
            if name not in known:
                raise _core.Error(f"the model has no output named {name!r}; its outputs are {quoted(known)}")
        arrays = self._arrays(input_feed)
        program, native = self._prepare(arrays)
        samples = split_samples(arrays, program.inputs)
        results = native.run(samples.tensors)

        seconds = sum(result.seconds for result in results) / len(results)
        report = RunReport(
            len(results), results[0].cycles, seconds, sum(result.saturated for result in results)
        )
        self._last = program, results[0], report
        if message := program._native.saturation_warning(samples.tensors, report.saturated):
            warn(message)
        by_output = list(zip(*(result.outputs for result in results), strict=True))
        chosen = [known.index(name) for name in output_names] if output_names else range(len(known))
        return [join_samples(by_output[index], samples.on_new_axis) for index in chosen]

    def save_report(self, path: str | PathLike[str]) -> None:
        """Writes the program's report, with the counters of the latest run."""
        require_compiler()
        if self._last is None:
            raise _core.Error("nothing has run yet; call run first, or save the program's report")
        program, result, _ = self._last
        _core.write_file(
            path, _core.measured_report_html(program._native, program._title, self._device, result)
        )

    def save_waves(
        self,
        path: str | PathLike[str],
        input_feed: Feed,
        *,
        layer: str | int | None = None,
        cycles: tuple[int, int] = (0, 100_000),
    ) -> tuple[int, int]:
        """Simulates the first sample, writes the RTL's signals as FST, and returns the cycles recorded.

        It records `layer`, a name or a number in the report, if that is given, and otherwise `cycles`.
        """
        require_compiler()
        arrays = self._arrays(input_feed)
        program, _ = self._prepare(arrays)
        if layer is not None:
            window = _core.WaveWindow.of_layer(program._native, str(layer))
        else:
            window = _core.WaveWindow.of_cycles(program._native, *cycles)
        return _core.write_waves(
            program._native, split_samples(arrays, program.inputs).tensors[0], window, path, note
        )

    def _arrays(self, feed: Feed) -> list[Array]:
        return arrays_of(feed, {one.name: one.dtype for one in self._inputs})

    def _prepare(self, arrays: list[Array]) -> tuple[Program, _core.Session]:
        """The program that suits these inputs, on the device."""
        with self._lock:
            if self._compiler is not None:
                shapes = self._compiler.model.shapes_to_run(arrays)
                return self._load(self._compiled(self._compiler, shapes, arrays))
            assert self._loaded is not None
            return self._loaded

    def _compiled(self, compiler: Compiler, shapes: Shapes, arrays: list[Array] | None) -> Program:
        def calibrate_on_input() -> list[Array]:
            if arrays is None:
                raise _NeedsInput
            split_samples(arrays, compiler.model.specs(shapes))  # A misfit is the input's error.
            warn(
                f"{compiler.model.title}: is a float model, so it is calibrated on this input, and values "
                "beyond its ranges will saturate; give typical samples with calibrate="
            )
            return arrays

        if shapes not in self._programs:
            self._programs[shapes] = compiler.compile(shapes, calibrate_on_input)
        return self._programs[shapes]

    def _load(self, program: Program) -> tuple[Program, _core.Session]:
        if self._loaded is None or self._loaded[0] is not program:
            self._loaded = None  # A board has one user at a time.
            self._loaded = program, _core.Session(program._native, self._device, note)
        return self._loaded
