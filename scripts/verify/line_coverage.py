#!/usr/bin/env python3
"""Runs the hardware's tests on simulators that count lines, and fails if under 95% of the RTL's have run."""

import os
import subprocess
import sys
import tempfile
from collections import Counter
from pathlib import Path

from suites import BIN, ROOT, SUITES, build_suites

LEAST_SHARE = 0.95


def count_hits(folder: Path) -> Counter[tuple[str, int, str]]:
    """Of each block and each arm of a branch, over all its instances, architectures and tests."""
    hits: Counter[tuple[str, int, str]] = Counter()
    for path in folder.glob("*.dat"):
        for line in path.read_text().splitlines()[1:]:
            point, _, count = line.removeprefix("C '").rpartition("' ")
            fields = dict(field.split("\2") for field in point.split("\1")[1:])
            hits[fields["f"], int(fields["l"]), fields["o"]] += int(count)
    return hits


def main() -> int:
    build_suites()
    with tempfile.TemporaryDirectory() as folder:
        for program, tests in SUITES:
            command = [str(BIN / program), f"--gtest_filter={tests}", "--gtest_brief=1"]
            if subprocess.run(command, env=os.environ | {"SYSTILE_COVERAGE_DIR": folder}).returncode != 0:
                return 1
        hits = count_hits(Path(folder))
    missed = sorted(point for point, count in hits.items() if count == 0)
    for name, line, kind in missed:
        print(f"{name}:{line}: {kind}: {(ROOT / 'rtl' / name).read_text().splitlines()[line - 1].strip()}")
    share = 1 - len(missed) / len(hits)
    print(f"{len(hits) - len(missed)} of {len(hits)} blocks and branches have run ({share:.1%})")
    return 0 if share >= LEAST_SHARE else 1


if __name__ == "__main__":
    sys.exit(main())
