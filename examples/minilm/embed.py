"""Runs the encoder of all-MiniLM-L6-v2 at 128 tokens, and fails unless it agrees with ONNX Runtime."""

import argparse
import json
import subprocess
import sys
from pathlib import Path
from typing import Any

import numpy as np
import onnxruntime
from huggingface_hub import hf_hub_download
from numpy.typing import NDArray
from tokenizers import Tokenizer

REPOSITORY = "Xenova/all-MiniLM-L6-v2"
TOKENS = 128
LEAST_COSINE = 0.99

CALIBRATION = [
    "Yes.",
    "How long should I boil an egg?",
    "The train to Lisbon leaves from platform 4 at 9:15, unless the strike goes ahead.",
    "Bees, which visit thousands of flowers a day, carry pollen from one plant to the next. " * 8,
]
TEXTS = [
    # Longer than 128 tokens, so that every position is in use.
    "A systolic array is a grid of small processors, each of which multiplies two numbers, adds the product "
    "to a running sum and hands its operands to its neighbours. Because data moves only between neighbours, "
    "the wires are short and the clock can be fast. In a weight-stationary array each cell keeps one weight "
    "while activations flow across the rows and partial sums flow down the columns. A convolution or a "
    "matrix product that is larger than the array is cut into tiles, and the compiler orders those tiles so "
    "that memory is read while the array works. The layers that are left over, such as softmax and layer "
    "normalisation, are cheap enough to run on the host.",
    "The cat slept on the windowsill all afternoon.",
]


def write_tokens(tokenizer: Any, texts: list[str], folder: Path) -> dict[str, NDArray[np.int64]]:
    encodings = tokenizer.encode_batch(texts)
    fields = {"input_ids": "ids", "attention_mask": "attention_mask", "token_type_ids": "type_ids"}
    tensors = {
        name: np.array([getattr(each, key) for each in encodings], np.int64) for name, key in fields.items()
    }
    folder.mkdir(parents=True, exist_ok=True)
    for name, tensor in tensors.items():
        np.save(folder / f"{name}.npy", tensor)
    return tensors


def cosine(a: NDArray[np.float32], b: NDArray[np.float32]) -> NDArray[np.float32]:
    return np.asarray((a * b).sum(-1) / (np.linalg.norm(a, axis=-1) * np.linalg.norm(b, axis=-1)))


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path, help="for the program and its data")
    parser.add_argument("--file", default="onnx/model.onnx", help="which of the repository's models")
    parser.add_argument("--systile", default="build/bin/systile")
    parser.add_argument("--arch", default="zcu104")
    parser.add_argument("--device", default="rtl")
    options = parser.parse_args()
    folder, program = options.folder, options.folder / "net.stp"

    model = hf_hub_download(REPOSITORY, options.file)
    tokenizer = Tokenizer.from_file(hf_hub_download(REPOSITORY, "tokenizer.json"))
    tokenizer.enable_truncation(TOKENS)
    tokenizer.enable_padding(length=TOKENS)
    write_tokens(tokenizer, CALIBRATION, folder / "calibration")
    inputs = write_tokens(tokenizer, TEXTS, folder / "texts")

    def systile(*words: str | Path, data: str) -> Any:
        files = [f"{name}={folder / data / name}.npy" for name in inputs]
        return json.loads(subprocess.check_output([options.systile, *words, *files, "--json"]))

    systile("compile", model, "--arch", options.arch, "-o", program, "--calibrate", data="calibration")
    report = systile(
        "run", program, "--device", options.device, "-o", folder / "out", "--input", data="texts"
    )

    session = onnxruntime.InferenceSession(model)
    least = 1.0
    for index, states in enumerate(np.load(report["outputs"][0]["file"])):
        used = inputs["attention_mask"][index] == 1
        exact = session.run(None, {name: tensor[index : index + 1] for name, tensor in inputs.items()})[0][0]
        tokens = cosine(states[used], exact[used]).min()
        embedding = cosine(states[used].mean(0), exact[used].mean(0))
        print(f"{used.sum():3} tokens: cosine {embedding:.6f} for their mean, {tokens:.6f} for the worst")
        least = min(least, float(tokens), float(embedding)) if np.isfinite(states).all() else 0
    on_host = sorted({node["op"] for node in report["hostOps"]})
    cycles = f"{report['cycles']:,}" if report["cycles"] else f"an estimated {report['stats']['cycles']:,}"
    print(f"One inference: {cycles} cycles and {report['stats']['macs']:,} multiply-accumulates on the array")
    print("On the host:", ", ".join(on_host))
    return int(least < LEAST_COSINE or any("MatMul" in op or "Gemm" in op for op in on_host))


if __name__ == "__main__":
    sys.exit(main())
