"""Compiles what export.py wrote and classifies its photographs. Fails unless each top class is PyTorch's."""

import argparse
import json
import subprocess
import sys
from pathlib import Path

import numpy as np

# Classes whose logits lie this close in PyTorch are as good as each other.
TIE = 0.05


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--systile", default="build/bin/systile")
    parser.add_argument("--arch", default="kv260")
    parser.add_argument("--device", default="rtl")
    parser.add_argument("--photos", type=int, help="classify only this many")
    options = parser.parse_args()
    folder, program = options.folder, options.folder / "net.stp"

    def systile(*words: str | Path) -> bytes:
        return subprocess.check_output([options.systile, *words, "--json"])

    calibration = ["--calibrate", str(folder / "calibration"), *(folder / "options.txt").read_text().split()]
    systile("compile", folder / "model.onnx", "--arch", options.arch, *calibration, "-o", program)
    photos = sorted((folder / "photos").iterdir())[: options.photos]
    report = json.loads(
        systile("run", program, "--device", options.device, "-o", folder / "out", "--input", *photos)
    )

    labels = (folder / "labels.txt").read_text().splitlines()
    logits, exact = np.load(report["outputs"][0]["file"]), np.load(folder / "float.npy")[: len(photos)]
    print(f"{'photo':18}{options.device:18}{'PyTorch':18}signal to noise")
    for photo, ours, theirs in zip(photos, logits, exact, strict=True):
        decibels = 10 * np.log10(np.sum(theirs**2) / np.sum((ours - theirs) ** 2))
        print(f"{photo.stem:18}{labels[ours.argmax()]:18}{labels[theirs.argmax()]:18}{decibels:.1f} dB")
    cycles = f"{report['cycles']:,}" if report["cycles"] else f"an estimated {report['stats']['cycles']:,}"
    print(f"One inference: {cycles} cycles, with {len(report['hostOps'])} nodes on the host")
    return int(np.any(exact[np.arange(len(exact)), logits.argmax(1)] < exact.max(1) - TIE))


if __name__ == "__main__":
    sys.exit(main())
