"""From arrays, files and iterables of them to the session layer's data."""

import os
import tempfile
import weakref
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from os import PathLike
from typing import TypeAlias, cast

import numpy as np
from numpy.typing import ArrayLike

from . import _core
from ._tensors import Array, as_array, to_tensor

File: TypeAlias = str | PathLike[str]
Values: TypeAlias = ArrayLike | File | Sequence[File]
Feed: TypeAlias = Mapping[str, Values] | Values
CalibrationLike: TypeAlias = Feed | Iterable[Feed] | None


def _is_file(value: object) -> bool:
    return isinstance(value, str | PathLike)


def pieces_of(feed: Feed) -> Iterator[tuple[str, File | Array]]:
    """Each with the name of its input, or an empty one."""
    for name, values in feed.items() if isinstance(feed, Mapping) else [("", feed)]:
        files = values if isinstance(values, list | tuple) and values else [values]
        if all(map(_is_file, files)):
            yield from ((name, cast(File, file)) for file in files)
        else:
            yield name, as_array(cast(ArrayLike, values))


def feeds_of(calibrate: CalibrationLike) -> Iterable[Feed]:
    is_one_feed = _is_file(calibrate) or isinstance(calibrate, Mapping) or hasattr(calibrate, "__array__")
    return cast(
        Iterable[Feed], [calibrate] if is_one_feed or not isinstance(calibrate, Iterable) else calibrate
    )


def _data(feed: Feed, of_array: Callable[[str, Array], _core.Data]) -> Iterator[_core.Data]:
    for name, piece in pieces_of(feed):
        yield of_array(name, piece) if isinstance(piece, np.ndarray) else _core.Data.of_file(name, piece)


def data_of(feed: Feed) -> list[_core.Data]:
    return list(_data(feed, lambda name, array: _core.Data.of_tensor(name, to_tensor(array))))


def _in_place(name: str, array: Array) -> _core.Data:
    """Reads the caller's array a sample at a time."""

    def read(first: int, count: int) -> _core.Tensor:
        elements = array.reshape(-1) if array.flags.c_contiguous else array.flat
        return to_tensor(elements[first : first + count])

    return _core.Data.in_parts(name, array.dtype.name, array.shape, read)


class _Spool:
    """A temporary file for what an iterator gives, since calibration reads each sample several times, and a
    second pass over a data loader may give other samples."""

    def __init__(self) -> None:
        self._file = tempfile.TemporaryFile()  # noqa: SIM115
        weakref.finalize(self, self._file.close)

    def add(self, name: str, array: Array) -> _core.Data:
        start, dtype = self._file.tell(), array.dtype
        self._file.write(array.tobytes())
        self._file.flush()

        def read(first: int, count: int) -> _core.Tensor:
            part = os.pread(self._file.fileno(), count * dtype.itemsize, start + first * dtype.itemsize)
            return to_tensor(np.frombuffer(part, dtype))

        return _core.Data.in_parts(name, dtype.name, array.shape, read)


def calibration_of(calibrate: CalibrationLike) -> list[_core.Data]:
    if calibrate is None:
        return []
    feeds = feeds_of(calibrate)
    of_array = _in_place if isinstance(feeds, list | tuple) else _Spool().add
    data = [one for feed in feeds for one in _data(feed, of_array)]
    if not data:
        raise _core.Error("calibrate holds no sample")
    return data
