"""An ONNX or TFLite model, whose inputs may leave dimensions open."""

import operator
import os
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from os import PathLike
from typing import Any, Protocol, TypeAlias

import numpy as np

from . import _core
from ._messages import require_compiler
from ._program import is_program
from ._tensors import Array, Shape, TensorSpec, join_samples, quoted, split_samples, to_array, to_tensor


class ModelProto(Protocol):
    def SerializeToString(self) -> bytes: ...


ModelLike: TypeAlias = str | PathLike[str] | bytes | ModelProto
# One for each input.
Shapes: TypeAlias = tuple[Shape, ...]

OPEN = -1


@dataclass(frozen=True)
class Declaration:
    """An input or an output as the file has it: a dimension may be OPEN, and the shape unknown."""

    name: str
    dtype: np.dtype[Any]
    shape: Shape | None

    @property
    def has_open_batch(self) -> bool:
        return self.shape is not None and self.shape[:1] == (OPEN,)

    @property
    def needs_data(self) -> bool:
        return self.shape is None or OPEN in self.shape[1:]

    def sample_shape(self, data: Array | None) -> Shape:
        """With an open batch of 1, and the data's other open dimensions. The data may lack the batch axis."""
        if self.needs_data and data is None:
            raise _core.Error(
                f"the model leaves the size of {self.name!r} open; give it, as in "
                f"shapes={{{self.name!r}: (1, 3, 224, 224)}}"
            )
        found = () if data is None else data.shape
        if self.shape is None:
            return found
        rank = len(self.shape)
        if self.needs_data and len(found) < rank - 1:
            raise _core.Error(
                f"the data's shape is {found}, and the input {self.name!r} has {rank} dimensions"
            )
        return tuple(
            extent if extent != OPEN else 1 if axis == 0 else found[axis - rank]
            for axis, extent in enumerate(self.shape)
        )


def _declarations(rows: Sequence[tuple[str, str, list[int] | None]]) -> list[Declaration]:
    return [
        Declaration(name, np.dtype(kind), None if shape is None else tuple(shape))
        for name, kind, shape in rows
    ]


def path_or_bytes(model: ModelLike) -> str | PathLike[str] | bytes:
    if isinstance(model, str | PathLike | bytes):
        return model
    if not hasattr(model, "SerializeToString"):
        raise TypeError(f"a model is a path, bytes or an onnx.ModelProto, not {type(model).__name__}")
    return model.SerializeToString()


class Model:
    def __init__(self, model: ModelLike, shapes: Mapping[str, Sequence[int]] | None) -> None:
        source = path_or_bytes(model)
        self.title = "model" if isinstance(source, bytes) else os.path.basename(source)
        if is_program(source):
            raise _core.Error(f"{self.title}: is already compiled; read it with systile.load")
        require_compiler()
        self._native = _core.Model.parse(source) if isinstance(source, bytes) else _core.Model.load(source)
        declared = {one.name: one for one in _declarations(self._native.inputs())}
        for name, given in (shapes or {}).items():
            if name not in declared:
                raise _core.Error(
                    f"shapes names {name!r}, but the model's inputs are {quoted(list(declared))}"
                )
            shape = tuple(map(operator.index, given))
            if not all(0 < extent < 2**63 for extent in shape):
                raise _core.Error(f"shapes gives {name!r} the shape {shape}; each dimension must be positive")
            declared[name] = Declaration(name, declared[name].dtype, shape)
        self.inputs = list(declared.values())
        self.dtypes = {one.name: one.dtype for one in self.inputs}
        self._is_batch: dict[Shapes, bool] = {}

    def outputs(self) -> list[Declaration]:
        return _declarations(self._native.outputs())

    def graph(self, shapes: Shapes) -> "_core.Graph":
        return self._native.graph(shapes)

    def specs(self, shapes: Shapes) -> list[TensorSpec]:
        return [
            TensorSpec(one.name, one.dtype, shape) for one, shape in zip(self.inputs, shapes, strict=True)
        ]

    def sample_shapes(self, arrays: Sequence[Array] | None) -> Shapes:
        return tuple(
            one.sample_shape(arrays[index] if arrays else None) for index, one in enumerate(self.inputs)
        )

    def shapes_to_run(self, arrays: Sequence[Array]) -> Shapes:
        """One sample's, unless the model would then give other results than for the arrays as they are."""
        single = self.sample_shapes(arrays)
        whole = tuple(
            (len(array), *shape[1:])
            if one.has_open_batch and array.ndim == len(shape) and len(array)
            else shape
            for one, array, shape in zip(self.inputs, arrays, single, strict=True)
        )
        if whole == single:
            return single
        if single not in self._is_batch:
            self._is_batch[single] = self._keeps_samples_apart(single)
        batches = {shape[0] for one, shape in zip(self.inputs, whole, strict=True) if one.has_open_batch}
        return single if self._is_batch[single] and len(batches) == 1 else whole

    def _keeps_samples_apart(self, single: Shapes) -> bool:
        """An open first axis may be time, say, and no batch. This tries two samples together and apart."""
        double = tuple(
            (2, *shape[1:]) if one.has_open_batch else shape
            for one, shape in zip(self.inputs, single, strict=True)
        )
        generator = np.random.default_rng(0)
        arrays = [_random_array(generator, spec) for spec in self.specs(double)]
        try:
            together = self.graph(double).interpret([to_tensor(array) for array in arrays])
            graph = self.graph(single)
            apart = [graph.interpret(sample) for sample in split_samples(arrays, self.specs(single)).tensors]
        except _core.Error:
            return False
        joined = [join_samples(output, on_new_axis=False) for output in zip(*apart, strict=True)]
        return all(map(_are_close, map(to_array, together), joined))


def _random_array(generator: np.random.Generator, spec: TensorSpec) -> Array:
    # Wide integers are usually indices, for which 0 and 1 are safe.
    scale = 1 if spec.dtype.kind == "f" else 128 if spec.dtype.name in ("int8", "uint8") else 2
    values = np.asarray(generator.random(spec.shape) * scale)
    return (values if spec.dtype.kind == "f" else np.asarray(np.floor(values))).astype(spec.dtype)


def _are_close(a: Array, b: Array) -> bool:
    if a.shape != b.shape:
        return False
    a, b = a.astype(np.float64), b.astype(np.float64)
    largest = np.abs(a[np.isfinite(a)]).max(initial=0)
    return bool(np.allclose(a, b, rtol=0, atol=1e-4 * largest, equal_nan=True))
