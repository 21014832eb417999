"""Systile: an open neural-network accelerator for FPGAs.

>>> session = systile.InferenceSession("model.onnx", calibrate=samples)
>>> outputs = session.run(None, {"image": image})
>>> session.last_run.cycles
"""

from . import kernels
from ._accuracy import Evaluation, LayerError, Verification, evaluate, verify
from ._architecture import load_architecture, presets
from ._compiler import compile, estimate
from ._core import VERSION, Error, RangeError
from ._explore import Design, Exploration, explore
from ._generator import Generator, StepReport
from ._messages import SystileWarning
from ._program import CompilerStats, Estimate, HostOp, Layer, Program, Quality, Resources, load
from ._provider import provider_library, provider_options
from ._session import InferenceSession, NodeArg, RunReport
from ._tensors import TensorSpec
from ._tune import Tuning, tune

__version__ = VERSION

__all__ = [
    "CompilerStats",
    "Design",
    "Error",
    "Estimate",
    "Evaluation",
    "Exploration",
    "Generator",
    "HostOp",
    "InferenceSession",
    "Layer",
    "LayerError",
    "NodeArg",
    "Program",
    "Quality",
    "RangeError",
    "Resources",
    "RunReport",
    "StepReport",
    "SystileWarning",
    "TensorSpec",
    "Tuning",
    "Verification",
    "compile",
    "estimate",
    "evaluate",
    "explore",
    "kernels",
    "load",
    "load_architecture",
    "presets",
    "provider_library",
    "provider_options",
    "tune",
    "verify",
]
