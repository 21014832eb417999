"""The arguments that `compile`, `estimate` and `InferenceSession` share."""

import operator
import os
from collections.abc import Callable, Mapping, Sequence
from os import PathLike
from typing import Any, Protocol, TypeAlias, TypedDict

import numpy as np

from . import _core
from ._architecture import ArchitectureLike, architecture_json
from ._data import CalibrationLike, calibration_of
from ._messages import note

PREPROCESSING_KEYS = ("resize", "shorter_side", "scale", "mean", "deviation", "frames")


class ModelProto(Protocol):
    def SerializeToString(self) -> bytes: ...


ModelLike: TypeAlias = str | PathLike[str] | bytes | ModelProto
Shapes: TypeAlias = Mapping[str, Sequence[int]] | None
Ties: TypeAlias = Mapping[str, str] | None


class Preprocessing(TypedDict, total=False):
    """The command line's options for pictures."""

    resize: str
    shorter_side: int | None
    scale: float
    mean: float | Sequence[float]
    deviation: float | Sequence[float]
    frames: str | None


def path_or_bytes(model: ModelLike) -> str | PathLike[str] | bytes:
    if isinstance(model, str | PathLike | bytes):
        return model
    if not hasattr(model, "SerializeToString"):
        raise TypeError(f"a model is a path, bytes or an onnx.ModelProto, not {type(model).__name__}")
    return model.SerializeToString()


def title_of(source: str | PathLike[str] | bytes) -> str:
    return "model" if isinstance(source, bytes) else os.path.basename(source)


def _set_preprocessing(options: _core.Options, given: Mapping[str, Any]) -> None:
    for key in given:
        if key not in PREPROCESSING_KEYS:
            raise _core.Error(
                f"preprocessing has the key {key!r}; its keys are {', '.join(PREPROCESSING_KEYS)}"
            )
    resize, side, scale = given.get("resize"), given.get("shorter_side"), given.get("scale")
    if resize not in (None, "stretch", "crop"):
        raise _core.Error(f"preprocessing's resize is 'stretch' or 'crop', not {resize!r}")
    options.set_preprocessing(
        None if resize is None else resize == "crop",
        None if side is None else operator.index(side),
        None if scale is None else float(scale),
        np.ravel(given.get("mean", ())).astype(float).tolist(),
        np.ravel(given.get("deviation", ())).astype(float).tolist(),
    )
    if (frames := given.get("frames")) is not None:
        if frames not in ("rgb", "bgr"):
            raise _core.Error(f"preprocessing's frames are 'rgb' or 'bgr', not {frames!r}")
        options.set_frames(frames == "bgr")


def _shape(name: str, given: Sequence[int]) -> list[int]:
    shape = list(map(operator.index, given))
    if not all(abs(extent) < 2**63 for extent in shape):
        raise _core.Error(f"shapes gives {name!r} the shape {tuple(shape)}, which is too large")
    return shape


def options_of(
    warn: Callable[[str], None],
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
) -> _core.Options:
    options = _core.Options(note, warn)
    if arch is not None:
        options.set_architecture(architecture_json(arch))
    options.calibration = calibration_of(calibrate)
    options.shapes = {name: _shape(name, shape) for name, shape in (shapes or {}).items()}
    options.stop_at = [stop_at] if isinstance(stop_at, str) else list(stop_at)
    options.state, options.signature = dict(state or {}), signature
    options.clip, options.tune = bool(clip), bool(tune)
    if min_sqnr is not None:
        options.min_sqnr = float(min_sqnr)
    _set_preprocessing(options, preprocessing or {})
    return options
