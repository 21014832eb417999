"""Models and ONNX Runtime sessions for the provider's tests."""

import numpy as np
import onnxruntime
from onnxruntime import quantization
from support.models import random

import systile

PROVIDER = "SystileExecutionProvider"
InvalidArgument = onnxruntime.capi.onnxruntime_pybind11_state.InvalidArgument


def open_session(model, entries=(), **arguments):
    options = systile.provider_options(**{"device": "ref", "tune": False} | arguments)
    for key, value in {"session.record_ep_graph_assignment_info": "1", **dict(entries)}.items():
        options.add_session_config_entry(key, value)
    return onnxruntime.InferenceSession(model, options, enable_fallback=False)


def run(session, *arrays):
    return session.run(None, {end.name: x for end, x in zip(session.get_inputs(), arrays, strict=True)})


def placement(session):
    """The operators of each of Systile's parts, and those of ONNX Runtime's."""
    parts, rest = [], []
    for part in session.get_provider_graph_assignment_info():
        operators = sorted(node.op_type for node in part.get_nodes())
        if part.ep_name == PROVIDER:
            parts.append(operators)
        else:
            rest += operators
    return sorted(parts), sorted(rest)


def convolve(net, x, seed=1):
    return net.Conv(x, random(8, 8, 3, 3, seed=seed) / 5, pads=[1] * 4)


def lacking(net, x):
    """Doubles the size, in the one way that Systile does not import."""
    whole, mode = np.float32([0] * 4 + [1] * 4), "tf_crop_and_resize"
    return net.Resize(x, whole, np.float32([1, 1, 2, 2]), coordinate_transformation_mode=mode)


def quantised(model, samples, form=quantization.QuantFormat.QDQ, **options):
    class Reader(quantization.CalibrationDataReader):
        feeds = iter([{"x0": sample[None]} for sample in samples])

        def get_next(self):
            return next(self.feeds, None)

    quantization.quantize_static(model, "quantised.onnx", Reader(), quant_format=form, **options)
    return "quantised.onnx"
