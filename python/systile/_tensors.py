"""From NumPy's arrays to a model's samples, and back."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import ArrayLike, NDArray

from . import _core

Array: TypeAlias = NDArray[Any]
Shape: TypeAlias = tuple[int, ...]
Feed: TypeAlias = Mapping[str, ArrayLike] | ArrayLike


@dataclass(frozen=True)
class TensorSpec:
    """An input or an output of a program."""

    name: str
    dtype: np.dtype[Any]
    shape: Shape


@dataclass(frozen=True)
class Samples:
    # For each sample, a tensor for each input.
    tensors: list[list[_core.Tensor]]
    # Whether the samples lay along an axis of their own, as opposed to the model's first.
    on_new_axis: bool


def to_tensor(array: Array) -> _core.Tensor:
    return _core.Tensor(array.dtype.name, array.shape, np.ascontiguousarray(array).reshape(-1).view(np.uint8))


def to_array(tensor: _core.Tensor) -> Array:
    return np.frombuffer(tensor.copy_bytes(), tensor.dtype).reshape(tensor.shape)


def quoted(names: Sequence[str]) -> str:
    return ", ".join(map(repr, names))


def arrays_of(feed: Feed, dtypes: Mapping[str, np.dtype[Any]]) -> list[Array]:
    """An array for each input, of its type. The only input's may come without its name."""
    names = list(dtypes)
    if not isinstance(feed, Mapping):
        if len(names) != 1:
            raise _core.Error(f"the model's inputs are {quoted(names)}; give a dictionary of them")
        feed = {names[0]: feed}
    for name in feed:
        if name not in dtypes:
            raise _core.Error(f"the model has no input named {name!r}; its inputs are {quoted(names)}")
    for name in names:
        if name not in feed:
            raise _core.Error(f"the input {name!r} has no data")
    return [_converted(name, feed[name], dtype) for name, dtype in dtypes.items()]


def _converted(name: str, value: ArrayLike, dtype: np.dtype[Any]) -> Array:
    array = np.asarray(value)
    if array.dtype == dtype:
        return array
    is_whole = array.dtype.kind in "iub"
    # Integers for a float input are usually pixels that were not scaled, unless they were written out.
    if dtype.kind == "f" and (array.dtype.kind == "f" or (is_whole and not hasattr(value, "dtype"))):
        return array.astype(dtype)
    if dtype.kind != "f" and is_whole and np.array_equal(array.astype(dtype), array):
        return array.astype(dtype)
    raise _core.Error(
        f"the input {name!r} is {dtype}, and the data is {array.dtype}; convert it as the model expects"
    )


def _split(array: Array, spec: TensorSpec) -> tuple[list[Array], bool]:
    wanted = spec.shape
    if array.shape == wanted or (1, *array.shape) == wanted:
        return [array.reshape(wanted)], False
    if array.ndim > 0 and array.shape[1:] == wanted:
        return [array[index, ...] for index in range(len(array))], True
    if (
        array.ndim == len(wanted)
        and array.shape[1:] == wanted[1:]
        and wanted[0] > 0
        and len(array) % wanted[0] == 0
    ):
        return [array[start : start + wanted[0]] for start in range(0, len(array), wanted[0])], False
    cause = ", or several of those stacked on axis 0"
    if array.ndim == len(wanted) == 4 and sorted(array.shape[1:]) == sorted(wanted[1:]):
        cause = "; its axes seem to be in another order, as NHWC's are to NCHW's"
    raise _core.Error(f"the data's shape is {array.shape}, and the input {spec.name!r} takes {wanted}{cause}")


def split_samples(arrays: Sequence[Array], specs: Sequence[TensorSpec]) -> Samples:
    """An input that is given once serves every sample."""
    columns = [_split(array, spec) for array, spec in zip(arrays, specs, strict=True)]
    count = max((len(column) for column, _ in columns), default=1)
    for (column, _), spec in zip(columns, specs, strict=True):
        if not column:
            raise _core.Error(f"the data for the input {spec.name!r} holds no sample")
        if len(column) not in (1, count):
            raise _core.Error(f"the input {spec.name!r} has {len(column)} samples, and another has {count}")
    tensors = [[to_tensor(array) for array in column] for column, _ in columns]
    return Samples(
        [[column[index % len(column)] for column in tensors] for index in range(count)],
        any(on_new_axis for _, on_new_axis in columns),
    )


def join_samples(tensors: Sequence[_core.Tensor], on_new_axis: bool) -> Array:
    """One output of every sample, joined as the inputs were."""
    arrays = [to_array(tensor) for tensor in tensors]
    if len(arrays) == 1 and not on_new_axis:
        return arrays[0]
    return np.stack(arrays) if on_new_axis or arrays[0].ndim == 0 else np.concatenate(arrays)
