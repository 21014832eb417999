"""classify.py MODEL DEVICE [ARCH]: scores the example's pictures with the installed package."""

import sys

import numpy as np

import systile

model, device, *arch = sys.argv[1:]
options = {"arch": arch[0], "calibrate": np.load("calibration.npy")} if arch else {}
session = systile.InferenceSession(model, device=device, **options)
(scores,) = session.run(None, {"image": np.load("images.npy")})
assert (session.last_run.cycles is not None) == (device == "rtl")
print(f"{(scores.argmax(1) == np.load('truth.npy')).sum()} of {len(scores)}")
