"""Runs the built programs, and measures what they cost."""

import json
import os
import subprocess
import tempfile
import time
from dataclasses import dataclass
from pathlib import Path
from typing import Any

ROOT = Path(__file__).resolve().parent.parent
BIN = ROOT / "build" / "bin"


@dataclass(frozen=True)
class Outcome:
    report: dict[str, Any]
    seconds: float
    cpu_seconds: float
    peak_bytes: int


def measure(program: str, *words: object, tune_cache: Path | None = None) -> Outcome:
    """Run a program that prints JSON. Without a tune cache it gets an empty one."""
    with tempfile.TemporaryDirectory() as scratch, tempfile.TemporaryFile() as output:
        environment = {**os.environ, "SYSTILE_TUNE_CACHE": str(tune_cache or Path(scratch, "tune.tsv"))}
        # GNU time, because a child of this process would inherit its peak memory.
        usage = Path(scratch, "usage")
        command = ["time", "-f", "%U %S %M", "-o", str(usage), str(BIN / program), *map(str, words)]
        start = time.perf_counter()
        subprocess.run(command, stdout=output, env=environment, check=True)
        seconds = time.perf_counter() - start
        user, system, kibibytes = map(float, usage.read_text().split())
        output.seek(0)
        return Outcome(json.load(output), seconds, user + system, int(kibibytes) * 1024)


def systile(*words: object, tune_cache: Path | None = None) -> Outcome:
    return measure("systile", *words, "--json", tune_cache=tune_cache)


def preset(name: str) -> dict[str, Any]:
    return dict(json.loads((ROOT / "isa" / "presets" / f"{name}.json").read_text()))


def table(headings: list[str], rows: list[list[str]]) -> str:
    """Markdown. A heading that starts with > is for numbers."""
    rule = ["---:" if heading.startswith(">") else "---" for heading in headings]
    lines = [[heading.lstrip(">") for heading in headings], rule, *rows]
    return "\n".join("| " + " | ".join(line) + " |" for line in lines)
