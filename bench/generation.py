"""Measures a decoder: compiling it, its cycles, and the host's work for a token at each part of the context.

    PYTHONPATH=build/python python bench/generation.py decoder.onnx tokenizer.json

Needs tokenizers and onnxruntime. It fails if the host's work grows with the position, or compiling is past
its limits.
"""

import argparse
import resource
import statistics
import sys
import time
from pathlib import Path

import numpy as np
import onnxruntime
from tokenizers import Tokenizer

import systile

MOST_SECONDS, MOST_GIB = 180, 4
# Of the host's time, from the first quarter of the context to the last. It allows for the clock's noise.
MOST_GROWTH = 1.25
LICENCES = Path("/usr/share/common-licenses")


def float_choices(model: str, tokens: list[int]) -> list[int]:
    session = onnxruntime.InferenceSession(model)
    pasts = [each for each in session.get_inputs() if each.name.startswith("past_key_values")]
    feed = {each.name: np.zeros((1, each.shape[1], 0, each.shape[3]), np.float32) for each in pasts}
    ids = np.array([tokens])
    given = {"input_ids": ids, "attention_mask": np.ones_like(ids), "position_ids": np.arange(ids.size)[None]}
    return list(session.run(["logits"], feed | given)[0][0].argmax(1))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("model")
    parser.add_argument("tokenizer")
    parser.add_argument("--arch", default="kv260")
    parser.add_argument("--context", type=int, default=256)
    arguments = parser.parse_args()
    tokenizer = Tokenizer.from_file(arguments.tokenizer)
    known, text = (
        tokenizer.encode(" ".join((LICENCES / name).read_text().split())).ids
        for name in ("GPL-3", "Apache-2.0")
    )
    text = text[: arguments.context]

    begun, begun_cpu = time.perf_counter(), time.process_time()
    calibrate = [known[start : start + 128] for start in range(0, 1024, 128)]
    generator = systile.Generator(
        arguments.model, arch=arguments.arch, context=len(text), calibrate=calibrate
    )
    seconds = time.perf_counter() - begun
    gib = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 2**20
    print(f"compiled in {seconds:.0f} s ({time.process_time() - begun_cpu:.0f} s of CPU) and {gib:.2f} GiB")
    print(f"{generator.estimate():,} cycles a token")

    choices, runs = [], []
    for token in text:
        choices.append(generator.step([token]).argmax())
        runs.append(generator.last_run)
    same = np.equal(choices, float_choices(arguments.model, text))
    host = []
    for part in np.array_split(np.arange(1, len(text)), 4):
        host.append(statistics.median(runs[position].host_seconds for position in part))
        print(
            f"positions {part[0]} to {part[-1]}: {1e3 * host[-1]:.2f} ms and "
            f"{runs[part[-1]].host_bytes:,} bytes of host work, "
            f"{same[part].mean():.0%} of next tokens as in ONNX Runtime"
        )
    print(f"{same.mean():.1%} in all, and {sum(run.saturated for run in runs)} values clamped")
    generator.reset()
    generator.step(text[:130])
    print(f"a prompt of {generator.position} tokens: {generator.last_run.estimated_cycles:,} cycles")
    if host[-1] > MOST_GROWTH * host[0] or runs[-1].host_bytes > runs[1].host_bytes:
        sys.exit("the host's work grows with the position")
    if seconds > MOST_SECONDS or gib > MOST_GIB:
        sys.exit(f"compiling took over {MOST_SECONDS} s or {MOST_GIB} GiB")


if __name__ == "__main__":
    main()
