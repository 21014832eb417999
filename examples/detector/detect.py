"""Draws the faces that MediaPipe's BlazeFace finds in pictures. Fails unless LiteRT finds the same."""

import argparse
import sys
from pathlib import Path

import numpy as np
import skimage.data
from ai_edge_litert.interpreter import Interpreter
from PIL import Image, ImageDraw, ImageOps

import systile

SIZE = 192
# The model has an anchor in the middle of each cell of this many pixels.
STRIDE = 4
LEAST_SCORE = 0.6
MOST_OVERLAP = 0.3
LEAST_AGREEMENT = 0.7


def frame_of(picture: Image.Image) -> np.ndarray:
    """As a camera gives it: bytes, with the channels last."""
    return np.asarray(ImageOps.pad(picture, (SIZE, SIZE), centering=(0, 0)))[None]


def views_of(picture: Image.Image) -> list[Image.Image]:
    """Whole and closer, and mirrored, so that the ranges suit more than the one frame."""
    crops = [ImageOps.crop(picture, min(picture.size) * eighths // 8) for eighths in range(3)]
    return crops + [ImageOps.mirror(crop) for crop in crops]


def overlaps(box: np.ndarray, others: np.ndarray) -> np.ndarray:
    sides = np.minimum(box[2:4], others[:, 2:4]) - np.maximum(box[:2], others[:, :2])
    shared = sides.clip(0).prod(1)
    return np.asarray(
        shared / ((box[2:4] - box[:2]).prod() + (others[:, 2:4] - others[:, :2]).prod(1) - shared)
    )


def faces_in(codes: np.ndarray, logits: np.ndarray) -> np.ndarray:
    """A row for each: left, top, right and bottom in the frame's pixels, and the score."""
    scores = 1 / (1 + np.exp(-logits.ravel().clip(-80, 80)))
    anchors = np.flatnonzero(scores >= LEAST_SCORE)
    rows, columns = np.divmod(anchors, SIZE // STRIDE)
    centres = codes[0, anchors, :2] + STRIDE * (np.column_stack([columns, rows]) + 0.5)
    halves = codes[0, anchors, 2:4] / 2
    left = np.column_stack([centres - halves, centres + halves, scores[anchors]])
    faces = []
    while len(left):
        faces.append(left[left[:, 4].argmax()])
        left = left[overlaps(faces[-1], left) <= MOST_OVERLAP]
    return np.reshape(faces, (-1, 5))


def faces_in_float(model: Path, frame: np.ndarray) -> np.ndarray:
    peer = Interpreter(str(model))
    peer.allocate_tensors()
    peer.set_tensor(peer.get_input_details()[0]["index"], (frame / 127.5 - 1).astype(np.float32))
    peer.invoke()
    return faces_in(*(peer.get_tensor(output["index"]) for output in peer.get_output_details()))


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("model", type=Path)
    parser.add_argument("pictures", type=Path, nargs="*", help="by default, a portrait from scikit-image")
    parser.add_argument(
        "-o", "--output", type=Path, default=Path("faces"), help="the folder for the drawings"
    )
    parser.add_argument("--arch", default="pynq-z2")
    parser.add_argument("--device", default="rtl")
    options = parser.parse_args()
    portrait = Image.fromarray(skimage.data.astronaut())
    pictures = [ImageOps.exif_transpose(Image.open(path)).convert("RGB") for path in options.pictures]
    frames = [frame_of(picture) for picture in pictures or [portrait]]

    session = systile.InferenceSession(
        options.model,
        device=options.device,
        arch=options.arch,
        calibrate=[frame_of(view) for picture in [portrait, *pictures] for view in views_of(picture)],
        preprocessing={"frames": "rgb", "mean": 0.5, "deviation": 0.5},
    )
    # The host draws one picture while the accelerator works on the next.
    results = [session.submit(None, frame) for frame in frames]

    options.output.mkdir(parents=True, exist_ok=True)
    agrees = True
    for number, (picture, frame, result) in enumerate(
        zip(pictures or [portrait], frames, results, strict=True)
    ):
        faces, expected = faces_in(*result.result()), faces_in_float(options.model, frame)
        agreement = min((overlaps(face, faces).max(initial=0) for face in expected), default=1)
        agrees &= len(faces) == len(expected) and agreement >= LEAST_AGREEMENT
        pen = ImageDraw.Draw(picture)
        for *corners, score in faces:
            box = [corner * max(picture.size) / SIZE for corner in corners]
            pen.rectangle(box, outline="lime", width=3)
            pen.text((box[0] + 5, box[1] + 4), f"{score:.2f}", fill="lime")
        path = options.output / f"{number}.faces.png"
        picture.save(path)
        print(f"{path}: {len(faces)} found, and {len(expected)} by LiteRT; they overlap by {agreement:.0%}")

    program, report = session.program, session.last_run
    assert program is not None and report is not None
    milliseconds = (report.cycles or program.stats.cycles) / program.architecture["clock_mhz"] / 1e3
    print(
        f"A frame: {milliseconds:.2f} ms on {options.arch}, {1e3 * report.host_seconds:.2f} ms on this host"
    )
    return int(not agrees)


if __name__ == "__main__":
    sys.exit(main())
