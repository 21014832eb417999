"""The execution provider for ONNX Runtime. Its options are text, so arrays reach it through files."""

import atexit
import functools
import hashlib
import json
import os
import shutil
import tempfile
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

from . import _core
from ._architecture import ArchitectureLike, architecture_json
from ._data import CalibrationLike, feeds_of, pieces_of
from ._messages import note
from ._options import Preprocessing, Shapes, options_of
from ._tensors import Array

if TYPE_CHECKING:
    import onnxruntime

PROVIDER = "SystileExecutionProvider"


def provider_library() -> str:
    """The path to give to `onnxruntime.register_execution_provider_library`."""
    path = Path(__file__).parent / "lib/systile/libsystile_provider.so"
    if not path.is_file():
        raise _core.Error(
            "this Systile was built without its execution provider; set ONNXRUNTIME_ROOT to a folder with "
            "the headers of ONNX Runtime 1.24 or later, as docs/onnxruntime.md shows, and install it again"
        )
    return str(path.resolve())


def _as_json(value: Any) -> str:
    return json.dumps(dict(value), default=lambda numbers: np.asarray(numbers).tolist())


@functools.cache
def _folder_of(process: int) -> str:
    """It lasts as long as the process, since ONNX Runtime may keep a copy of options that are gone."""
    folder = tempfile.mkdtemp(prefix="systile-")

    @atexit.register
    def remove() -> None:
        if os.getpid() == process:  # Not in a forked child.
            shutil.rmtree(folder, ignore_errors=True)

    return folder


def _file_of(array: Array) -> str:
    """Named by its contents, so that samples which are given again take no more room."""
    array = np.asarray(array, order="C")
    digest = hashlib.sha256(f"{array.dtype.str}{array.shape}".encode())
    digest.update(array.reshape(-1).data)
    folder = _folder_of(os.getpid())
    path = os.path.join(folder, f"calibrate-{digest.hexdigest()[:32]}.npy")
    if not os.path.exists(path):
        with tempfile.NamedTemporaryFile(dir=folder, delete=False) as file:
            np.save(file, array)
        os.replace(file.name, path)
    return path


def _calibration_entries(calibrate: CalibrationLike) -> dict[str, str]:
    entries: dict[str, str] = {}
    for feed in feeds_of(calibrate):
        for name, piece in pieces_of(feed):
            path = _file_of(piece) if isinstance(piece, np.ndarray) else os.fspath(piece)
            entries[f"calibrate.{len(entries)}"] = f"{name}={path}" if name else path
    if not entries:
        raise _core.Error("calibrate holds no sample")
    return entries


def provider_options(
    *,
    arch: ArchitectureLike = None,
    device: str = "rtl",
    calibrate: CalibrationLike = None,
    shapes: Shapes = None,
    clip: bool = True,
    tune: bool = True,
    min_sqnr: float | None = None,
    preprocessing: Preprocessing | None = None,
    saturate: bool = False,
    session_options: "onnxruntime.SessionOptions | None" = None,
) -> "onnxruntime.SessionOptions":
    """Options with which an `onnxruntime.InferenceSession` runs what pays on Systile.

    calibrate, shapes: as for `compile`, and for the whole model's inputs.
    session_options: options of your own to add the provider to. They are returned.
    The other arguments are those of `systile.InferenceSession`.
    """
    try:
        import onnxruntime
    except ImportError:
        raise _core.Error("the provider needs ONNX Runtime: pip install 'onnxruntime>=1.23'") from None
    listed = onnxruntime.get_ep_devices() if hasattr(onnxruntime, "get_ep_devices") else []
    devices = [found for found in listed if found.ep_name == PROVIDER]
    if not devices:
        raise _core.Error(
            "the provider is not registered; with ONNX Runtime 1.23 or later, first call "
            'onnxruntime.register_execution_provider_library("Systile", systile.provider_library())'
        )
    checked = options_of(note, shapes=shapes, min_sqnr=min_sqnr, preprocessing=preprocessing)
    flags = {"clip": clip, "tune": tune, "saturate": saturate}
    entries = {"device": device} | {key: str(bool(flag)) for key, flag in flags.items()}
    if arch is not None:
        entries["arch"] = _as_json(json.loads(architecture_json(arch)))
    if shapes:
        entries["shapes"] = _as_json(checked.shapes)
    if preprocessing:
        entries["preprocessing"] = _as_json(preprocessing)
    if min_sqnr is not None:
        entries["min_sqnr"] = str(float(min_sqnr))
    if calibrate is not None:
        entries |= _calibration_entries(calibrate)
    options = onnxruntime.SessionOptions() if session_options is None else session_options
    options.add_provider_for_devices(devices[:1], entries)
    return options
