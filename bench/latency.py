"""Times the host's share of two detectors, and `ref`, beside ONNX Runtime. Fails if a target is missed."""

import argparse
import os
import sys
import tempfile
import time
from collections.abc import Callable, Iterable
from pathlib import Path

import networks
import numpy as np
import onnxruntime
from commands import table
from detectors import DETECTORS, as_floats, detector, scene
from onnxruntime import quantization

import systile

MOST_HOST_SHARE = 0.1
MOST_REF_RATIO = 3
# With seeded weights, a box often has two classes of nearly one score.
LEAST_MATCHED, LEAST_OF_ONE_CLASS = 0.95, 0.85
# The anchors that pass the threshold in the first scene.
CANDIDATES = 200
REF_NETWORKS = {"ResNet-50": "resnet50", "MobileNetV2": "mobilenetv2", "MiniLM, 128 tokens": "minilm-128"}

Row = tuple[list[str], bool]


def peer_of(model: bytes | Path) -> onnxruntime.InferenceSession:
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = len(os.sched_getaffinity(0))
    return onnxruntime.InferenceSession(model, options)


def seconds_of(work: Callable[[], object]) -> float:
    start = time.perf_counter()
    work()
    return time.perf_counter() - start


def least_of_each(rounds: int, *timers: Callable[[], float]) -> list[float]:
    """They take turns, so that all meet the same machine. A pause lets each one's threads stop spinning."""
    least = [np.inf] * len(timers)
    for _ in range(rounds):
        for index, timer in enumerate(timers):
            time.sleep(0.1)
            least[index] = min(least[index], *(timer() for _ in range(3)))
    return least


def best_overlaps(boxes: np.ndarray, others: np.ndarray) -> np.ndarray:
    """For each box, the largest intersection over union with any other, and with one of its class."""
    a, b = boxes[:, None], others[None]
    ends = np.minimum(a[..., :2] + a[..., 2:4] / 2, b[..., :2] + b[..., 2:4] / 2)
    starts = np.maximum(a[..., :2] - a[..., 2:4] / 2, b[..., :2] - b[..., 2:4] / 2)
    shared = np.clip(ends - starts, 0, None).prod(-1)
    overlaps = shared / (a[..., 2:4].prod(-1) + b[..., 2:4].prod(-1) - shared)
    return np.asarray(np.max([overlaps, overlaps * (a[..., 5] == b[..., 5])], axis=2, initial=0).T)


def detector_row(name: str, rounds: int) -> Row:
    (scores,) = peer_of(detector(name, None).SerializeToString()).run(None, as_floats(scene(0)))
    threshold = float(np.sort(scores.ravel())[-CANDIDATES])
    model = detector(name, threshold).SerializeToString()
    peer = peer_of(model)
    calibration = np.concatenate([scene(seed) for seed in range(8)])
    session = systile.InferenceSession(
        model, device="ref", arch="kv260", calibrate=calibration, preprocessing={"frames": "bgr"}
    )
    frames = [scene(seed) for seed in range(8, 12)]

    overlaps = []
    for frame in frames:
        (ours,), (theirs,) = session.run(None, frame), peer.run(None, as_floats(frame))
        # Whether a score right at the threshold passes is chance.
        for some, others in (ours, theirs), (theirs, ours):
            overlaps += list(best_overlaps(some[some[:, 4] > 1.1 * threshold], others))
    matched, of_one_class = np.mean(np.greater(overlaps, 0.45), axis=0)

    def host_seconds(frame: np.ndarray) -> float:
        whole = seconds_of(lambda: session.run(None, frame))
        assert session.last_run is not None
        return whole - session.last_run.device_seconds

    floats = as_floats(frames[0])
    timers = [lambda frame=frame: host_seconds(frame) for frame in frames]
    theirs, *each = least_of_each(rounds, lambda: seconds_of(lambda: peer.run(None, floats)), *timers)
    host = max(each)
    assert session.program is not None
    accelerator = session.program.stats.cycles / session.program.architecture["clock_mhz"] / 1e6
    cells = [
        name,
        *(f"{1e3 * seconds:.2f} ms" for seconds in (accelerator, host, theirs)),
        f"{host / theirs:.3f}",
    ]
    cells += [f"{matched:.1%} of {len(overlaps)}", f"{of_one_class:.1%}"]
    are_alike = matched >= LEAST_MATCHED and of_one_class >= LEAST_OF_ONE_CLASS
    return cells, host <= MOST_HOST_SHARE * theirs and are_alike


class OneSample:
    def __init__(self, inputs: dict[str, np.ndarray]) -> None:
        self._samples = iter([inputs])

    def get_next(self) -> object:
        return next(self._samples, None)


def ref_row(title: str, rounds: int) -> Row:
    name = REF_NETWORKS[title]
    with tempfile.TemporaryDirectory() as scratch:
        networks.write(name, Path(scratch))
        model, folded, quantised = (Path(scratch, stem + ".onnx") for stem in (name, "folded", "int8"))
        inputs = {"input": np.load(Path(scratch, f"{name}.input.npy"))}
        quantization.quant_pre_process(str(model), str(folded), skip_symbolic_shape=True)
        quantization.quantize_static(
            folded,
            quantised,
            OneSample(inputs),
            per_channel=True,
            activation_type=quantization.QuantType.QUInt8,
        )
        peer = peer_of(quantised)
        session = systile.InferenceSession(model, device="ref", arch="kv260", calibrate=inputs)
        ours, theirs = least_of_each(
            rounds,
            lambda: seconds_of(lambda: session.run(None, inputs)),
            lambda: seconds_of(lambda: peer.run(None, inputs)),
        )
    cells = [title, f"{1e3 * ours:.1f} ms", f"{1e3 * theirs:.1f} ms", f"{ours / theirs:.2f}"]
    return cells, ours <= MOST_REF_RATIO * theirs


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("names", nargs="*", metavar="NETWORK", help="only the rows that begin so")
    parser.add_argument("--rounds", type=int, default=8)
    options = parser.parse_args()
    print(f"ONNX Runtime {onnxruntime.__version__}; cores: {len(os.sched_getaffinity(0))}")
    detector_headings = ["Detector", ">Accelerator", ">Host", ">ONNX Runtime, float", ">Host's share"]
    parts: list[tuple[Callable[[str, int], Row], Iterable[str], list[str]]] = [
        (detector_row, DETECTORS, [*detector_headings, ">Boxes matched", ">And of the same class"]),
        (ref_row, REF_NETWORKS, ["Network", ">`ref`", ">ONNX Runtime, int8", ">Ratio"]),
    ]
    missed = []
    for row_of, names, headings in parts:
        rows = [row_of(name, options.rounds) for name in names if name.startswith(tuple(options.names) or "")]
        if rows:
            print("\n" + table(headings, [cells for cells, _ in rows]))
        missed += [cells[0] for cells, is_met in rows if not is_met]
    if missed:
        print(f"\nShort of the target: {'; '.join(missed)}", file=sys.stderr)
    return int(bool(missed))


if __name__ == "__main__":
    sys.exit(main())
