"""A program's results against float, and against the truth."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from os import PathLike
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from . import _core
from ._cluster import Cluster, feed_of
from ._compiler import open_model
from ._data import Feed, File, data_of
from ._messages import Warnings, note, require_compiler
from ._options import ModelLike, options_of
from ._program import Program, Quality, in_frame, load
from ._tensors import Array, as_array, to_array, to_tensor

# About ten seconds of simulation, so that a task outweighs the cost of starting it.
CYCLES_IN_A_TASK = 1_500_000
MOST_SAMPLES_IN_A_TASK = 64


@dataclass(frozen=True)
class LayerError:
    """One value against float. `sqnr_db` is infinite if it is exact, and `loss_db` is this layer's."""

    name: str
    op: str
    value: str
    sqnr_db: float
    loss_db: float | None
    max_error: float
    format: str


@dataclass(frozen=True)
class Verification:
    layers: list[LayerError]
    quality: list[Quality]

    @property
    def worst(self) -> LayerError:
        return min(self.layers, key=lambda layer: layer.sqnr_db)


def verify(model: ModelLike, inputs: Feed, *, device: str = "ref", **options: Any) -> Verification:
    """Each layer's error against float, on these inputs. The other keywords are those of `compile`."""
    with Warnings() as warnings:
        native_options = options_of(warnings.add, **options)
        native_options.device = device
        layers, quality = _core.verify(open_model(model, native_options)[0], data_of(inputs), native_options)
    return Verification([LayerError(*row) for row in layers], [Quality(*row) for row in quality])


class Evaluation:
    """What `evaluate` found. A program has no figures for float. A notebook shows it as its report."""

    def __init__(self, program: Program, scores: Array, native: "_core.Accuracy", classes: int) -> None:
        self._native, self._classes = native, classes
        self.program, self.scores = program, scores
        self.accuracy = native.correct / native.total
        self.float_accuracy = None if native.float_correct is None else native.float_correct / native.total
        self.mean_iou, self.float_mean_iou = native.mean_iou, native.float_mean_iou

    @property
    def confusion(self) -> Array:
        """Counts, with a row for each true class and a column for each answer."""
        counts = np.zeros((self._classes, self._classes), np.int64)
        for place, count in self._native.confusion.items():
            counts[place] = count
        return counts

    def _page(self) -> str:
        return _core.accuracy_report_html(self.program._native, self.program._title, self._native)

    def save_report(self, path: str | PathLike[str]) -> None:
        """Writes the program's report, with the confusion matrix."""
        _core.write_file(path, self._page())

    def _repr_html_(self) -> str:
        return in_frame(self._page())


def _session(program: Program, device: str, saturate: bool, preprocessing: Any = None) -> _core.Session:
    options = options_of(note, preprocessing=preprocessing)
    options.device, options.saturate = device, saturate
    return _core.Session.of_program(program._native, options)


def _run(work: tuple[Program, str, bool], feeds: list[dict[str, Array]]) -> list[Array]:
    session = _session(*work)
    return [to_array(session.run(data_of(feed)).take_outputs()[0]) for feed in feeds]


def _run_on(address: str, work: tuple[Program, str, bool], samples: _core.Samples) -> _core.Tensor:
    program, count = work[0], samples.count()
    if program.states:
        raise _core.Error(
            "the samples of a model with state are one stream, which cannot be shared; leave out ray="
        )
    cluster = Cluster(address, work)
    fair_share = -(-count // cluster.processors())
    size = max(1, min(CYCLES_IN_A_TASK // max(1, program.stats.cycles), MOST_SAMPLES_IN_A_TASK, fair_share))
    firsts = range(0, count, size)

    def tasks() -> Iterator[list[dict[str, Array]]]:
        for first in firsts:
            yield [feed_of(samples, index) for index in range(first, min(first + size, count))]

    parts = cluster.map(_run, tasks(), "running", len(firsts))
    return samples.stack([to_tensor(scores) for part in parts for scores in part])


def evaluate(
    model: ModelLike | Program,
    inputs: Feed,
    truth: ArrayLike | File,
    *,
    labels: Sequence[str] = (),
    device: str = "ref",
    saturate: bool = False,
    ray: str | None = None,
    **options: Any,
) -> Evaluation:
    """Runs a test set, and scores the first output against the truth, beside the float model's.

    truth: a class for each sample or for each pixel; a file of them; the inputs' folder, if it has a
        subfolder for each class; or a folder with a mask named like each picture.
    ray: the address of a Ray cluster to share the work. The other keywords are those of `compile`.
    """
    require_compiler()
    with Warnings() as warnings:
        native = None
        if isinstance(model, str | PathLike | bytes) and _core.is_program(model):
            model = load(model)
        if isinstance(model, Program):
            if extra := sorted(options.keys() - {"preprocessing"}):
                raise _core.Error(f"the program is already compiled, so {extra[0]} does not apply")
            program = model
        else:
            native, title = open_model(model, options_of(warnings.add, **options))
            program = Program(native.compile(), title)
        session = _session(
            program, device, saturate, options.get("preprocessing") if native is None else None
        )
        samples = session.samples(data_of(inputs))
        source = truth if isinstance(truth, str | PathLike) else to_tensor(as_array(truth))
        judge = _core.Truth(source, program._native, samples, list(labels))
        if ray is None:
            scores = session.run(samples).take_outputs()[0]
        else:
            scores = _run_on(ray, (program, device, saturate), samples)
        accuracy = judge.judge(scores, None if native is None else _core.float_scores(native, samples))
    return Evaluation(program, to_array(scores), accuracy, judge.class_count())
