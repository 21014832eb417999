"""Runs models, with the interface of ONNX Runtime's session."""

from collections.abc import Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from dataclasses import dataclass
from os import PathLike

from . import _core
from ._architecture import ArchitectureLike
from ._data import CalibrationLike, Feed, data_of
from ._messages import Warnings, note, require_compiler
from ._options import ModelLike, Preprocessing, Shapes, Ties, options_of, path_or_bytes, title_of
from ._program import Estimate, Program
from ._tensors import Array, to_array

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
    # The host's own work in the median inference, and the mean wait for the device.
    host_seconds: float
    device_seconds: float
    # For each output whose length varies: how much of its open axis is each sample's.
    lengths: dict[str, list[int]]


def _node_arg(name: str, dtype: str, shape: list[int] | None) -> NodeArg:
    extents = [None if extent < 0 else extent for extent in shape or ()]
    return NodeArg(name, f"tensor({ONNX_TYPE_NAMES.get(dtype, dtype)})", extents)


def _open(model: ModelLike | Program, options: _core.Options) -> tuple[_core.Session, str]:
    if isinstance(model, Program):
        return _core.Session.of_program(model._native, options), model._title
    if isinstance(model, Estimate):
        raise TypeError("an estimate has no ranges, so it cannot run; use systile.compile")
    source = path_or_bytes(model)
    if isinstance(source, bytes):
        return _core.Session.of_bytes(source, options), title_of(source)
    return _core.Session.of_file(source, options), title_of(source)


class InferenceSession:
    """A model or a compiled program on a device: "rtl", "ref" or a board's name. Threads may share it.

    The other keywords are those of `systile.compile`. With no `calibrate`, a float model's ranges follow its
    inputs. Otherwise an input that the ranges would spoil raises RangeError, unless `saturate` says to clamp
    it. `sess_options`, `providers` and `provider_options` are ONNX Runtime's, and have no effect.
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
        shapes: Shapes = None,
        stop_at: str | Sequence[str] = (),
        clip: bool = True,
        tune: bool = True,
        min_sqnr: float | None = None,
        preprocessing: Preprocessing | None = None,
        state: Ties = None,
        signature: str = "",
        saturate: bool = False,
    ) -> None:
        self._device = device
        self._program = model if isinstance(model, Program) else None
        self._last: _core.Result | None = None
        self._warnings = Warnings()
        # It starts its thread on first use.
        self._waiter = ThreadPoolExecutor(1)
        options = options_of(
            self._warnings.add,
            arch,
            calibrate,
            shapes,
            stop_at,
            clip,
            tune,
            min_sqnr,
            preprocessing,
            state,
            signature,
        )
        options.device, options.saturate = device, bool(saturate)
        with self._warnings:
            self._native, self._title = _open(model, options)
            self._outputs = self._native.outputs()
            self._native.warm_up()

    @property
    def program(self) -> Program | None:
        """What the device holds; None while the model waits for its first input."""
        native, program = self._native.program(), self._program
        if native is not None and (program is None or program._native is not native):
            program = self._program = Program(native, self._title)
        return program

    @property
    def compilations(self) -> int:
        """How many times the model has been compiled."""
        return self._native.compilations()

    @property
    def last_run(self) -> RunReport | None:
        """The counters of the latest call to `run`."""
        last = self._last
        if last is None:
            return None
        parts = last.host_seconds, last.device_seconds
        return RunReport(last.inferences, last.cycles, last.seconds, last.saturated, *parts, last.lengths())

    def get_inputs(self) -> list[NodeArg]:
        return [_node_arg(*row) for row in self._native.inputs()]

    def get_outputs(self) -> list[NodeArg]:
        return [_node_arg(*row) for row in self._outputs]

    def run(
        self, output_names: Sequence[str] | None, input_feed: Feed, run_options: object = None
    ) -> list[Array]:
        """The named outputs, or all. Samples stacked on axis 0 give outputs stacked the same way."""
        places = self._places_of(output_names)
        with self._warnings:
            return self._outputs_of(self._native.run(data_of(input_feed)), places)

    def submit(self, output_names: Sequence[str] | None, input_feed: Feed) -> Future[list[Array]]:
        """Copies the feed and starts a run, whose work on the host overlaps the device's on its neighbours.

        Results come in order. At most four runs are under way, and a fifth call waits. None can be cancelled.
        """
        places = self._places_of(output_names)
        with self._warnings:
            pending = self._native.submit(data_of(input_feed))
        future: Future[list[Array]] = Future()
        future.set_running_or_notify_cancel()

        def deliver() -> None:
            try:
                outputs = self._outputs_of(pending.get(), places)
            except Exception as error:
                future.set_exception(error)
            else:
                future.set_result(outputs)

        self._waiter.submit(deliver)
        return future

    def _places_of(self, output_names: Sequence[str] | None) -> list[int]:
        known = [name for name, _, _ in self._outputs]
        for name in output_names or ():
            if name not in known:
                names = ", ".join(map(repr, known))
                raise _core.Error(f"the model has no output named {name!r}; its outputs are {names}")
        return list(map(known.index, output_names) if output_names else range(len(known)))

    def _outputs_of(self, result: _core.Result, places: list[int]) -> list[Array]:
        outputs = result.take_outputs()
        self._last = result
        return [to_array(outputs[place]) for place in places]

    def reset(self) -> None:
        """Starts the stream of a model with state again."""
        self._native.reset()

    def save_report(self, path: str | PathLike[str]) -> None:
        """Writes the program's report, with the counters of the latest run."""
        require_compiler()
        if self._last is None:
            raise _core.Error("nothing has run yet; call run first, or save the program's report")
        _core.write_file(path, _core.measured_report_html(self._last, self._title, self._device))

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
        with self._warnings:
            samples = self._native.samples(data_of(input_feed))
            program = self._native.prepare(samples)
        if layer is not None:
            window = _core.WaveWindow.of_layer(program, str(layer))
        else:
            window = _core.WaveWindow.of_cycles(program, *cycles)
        return _core.write_waves(program, samples.read(0), window, path, note)
