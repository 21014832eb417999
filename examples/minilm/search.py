"""Semantic search with all-MiniLM-L6-v2. Fails unless it finds what ONNX Runtime finds."""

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
    "Who painted the ceiling, and in which year was it finished?",
    "Prices rose by 3.1% in March, faster than most economists had expected.",
    "To reset the router, hold the small button on its back for ten seconds.",
    "She closed the book, switched off the lamp and listened to the rain.",
    "The striker scored twice in the second half.",
    "error: file not found",
    "A glacier is a body of dense ice that moves slowly under its own weight.",
    "Thank you for your order! It will be shipped on Monday.",
]
PASSAGES = [
    "A systolic array is a grid of small processors that multiply numbers and pass them to their neighbours.",
    "The cat slept on the windowsill all afternoon.",
    "Knead the dough for ten minutes, then let it rise in a warm place.",
    "Mars has two small moons, Phobos and Deimos.",
    "A flat bicycle tyre can be patched in a quarter of an hour.",
]
QUERIES = [
    "How do I bake bread?",
    "hardware for matrix multiplication",
    "Which satellites orbit the red planet?",
]

Tokens = dict[str, NDArray[np.int64]]


def write_tokens(tokenizer: Any, texts: list[str], folder: Path) -> Tokens:
    encodings = tokenizer.encode_batch(texts)
    fields = {"input_ids": "ids", "attention_mask": "attention_mask", "token_type_ids": "type_ids"}
    tensors = {
        name: np.array([getattr(each, key) for each in encodings], np.int64) for name, key in fields.items()
    }
    folder.mkdir(parents=True, exist_ok=True)
    for name, tensor in tensors.items():
        np.save(folder / f"{name}.npy", tensor)
    return tensors


def embeddings(states: NDArray[np.float32], tokens: Tokens) -> NDArray[np.float64]:
    """The mean of each text's tokens, at length 1."""
    sums = (states * tokens["attention_mask"][..., None]).sum(1)
    return np.asarray(sums / np.linalg.norm(sums, axis=1, keepdims=True))


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path, help="for the program and its data")
    parser.add_argument("--query", action="append", help="what to look for; it may be repeated")
    parser.add_argument("--passages", type=Path, help="a text file with one on each line")
    parser.add_argument("--systile", default="build/bin/systile")
    parser.add_argument("--arch", default="kv260")
    parser.add_argument("--device", default="rtl")
    options = parser.parse_args()
    folder, program = options.folder, options.folder / "net.stp"
    queries = options.query or QUERIES
    lines = options.passages.read_text("utf-8-sig").splitlines() if options.passages else PASSAGES
    passages = [line.strip() for line in lines if line.strip()]
    if not passages:
        parser.error(f"{options.passages}: has no passages")

    model = hf_hub_download(REPOSITORY, "onnx/model.onnx")
    tokenizer = Tokenizer.from_file(hf_hub_download(REPOSITORY, "tokenizer.json"))
    tokenizer.enable_truncation(TOKENS)
    tokenizer.enable_padding(length=TOKENS)
    write_tokens(tokenizer, CALIBRATION, folder / "calibration")
    tokens = write_tokens(tokenizer, queries + passages, folder / "texts")

    def systile(*words: str | Path, data: str) -> Any:
        files = [f"{name}={folder / data / name}.npy" for name in tokens]
        return json.loads(subprocess.check_output([options.systile, *words, *files, "--json"]))

    systile("compile", model, "--arch", options.arch, "-o", program, "--calibrate", data="calibration")
    report = systile(
        "run", program, "--device", options.device, "-o", folder / "out", "--input", data="texts"
    )
    ours = embeddings(np.load(report["outputs"][0]["file"]), tokens)
    exact = embeddings(onnxruntime.InferenceSession(model).run(None, tokens)[0], tokens)

    scores, exact_scores = (each[: len(queries)] @ each[len(queries) :].T for each in (ours, exact))
    for query, row in zip(queries, scores, strict=True):
        print(f"{query}\n  {row.max():.2f}  {passages[row.argmax()]}")
    cosines = (ours * exact).sum(1)
    print(f"Cosine against ONNX Runtime: {cosines.mean():.4f} on average, and at least {cosines.min():.4f}")
    cycles = f"{report['cycles']:,}" if report["cycles"] else f"an estimated {report['stats']['cycles']:,}"
    print(f"One text: {cycles} cycles and {report['stats']['macs']:,} multiply-accumulates on the array")
    print("On the host:", ", ".join(sorted({node["op"] for node in report["hostOps"]})))
    agrees = np.array_equal(scores.argmax(1), exact_scores.argmax(1))
    return int(not (agrees and cosines.min() >= LEAST_COSINE))


if __name__ == "__main__":
    sys.exit(main())
