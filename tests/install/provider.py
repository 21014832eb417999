"""Classifies the example through the installed execution provider, which must take every node.

provider.py MODEL.onnx CONTEXT.onnx    on the RTL, and writes an EPContext model
provider.py CONTEXT.onnx               on ref
"""

import sys

import numpy as np
import onnxruntime

import systile

model, *context = sys.argv[1:]
onnxruntime.register_execution_provider_library("Systile", systile.provider_library())
if context:
    options = systile.provider_options(device="rtl", calibrate=np.load("calibration.npy"))
    options.add_session_config_entry("ep.context_enable", "1")
    options.add_session_config_entry("ep.context_file_path", context[0])
else:
    options = systile.provider_options(device="ref")
options.add_session_config_entry("session.disable_cpu_ep_fallback", "1")
session = onnxruntime.InferenceSession(model, options, enable_fallback=False)
answers = [session.run(None, {"image": image[None]})[0].argmax() for image in np.load("images.npy")]
print(f"{np.sum(answers == np.load('truth.npy'))} of {len(answers)}")
