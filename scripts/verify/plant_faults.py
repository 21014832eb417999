#!/usr/bin/env python3
"""Plants each fault of planted_faults.tsv in a copy of the RTL, and fails if the tests miss one."""

import argparse
import os
import re
import shutil
import subprocess
import sys
import tempfile
from dataclasses import dataclass
from pathlib import Path

from suites import BIN, ROOT, SUITES, build_suites

FAULTS = ROOT / "tests" / "hardware" / "planted_faults.tsv"


@dataclass(frozen=True)
class Fault:
    module: str
    right: str
    wrong: str

    def planted(self) -> str:
        text = (ROOT / "rtl" / self.file).read_text()
        if text.count(self.right) != 1:
            sys.exit(f"error: {self.file} does not hold '{self.right}' exactly once; update {FAULTS.name}")
        return text.replace(self.right, self.wrong)

    @property
    def file(self) -> str:
        return f"systile_{self.module}.sv"


def first_failure(environment: dict[str, str]) -> str | None:
    for program, tests in SUITES:
        command = [str(BIN / program), f"--gtest_filter={tests}", "--gtest_fail_fast"]
        result = subprocess.run(command, env=os.environ | environment, capture_output=True, text=True)
        if result.returncode != 0:
            failed = re.search(r"\[  FAILED  \] ([^\s,]+)", result.stdout)
            # A crash, or a fault that does not compile, says nothing about the tests.
            if failed is None or "cannot build the simulator" in result.stdout:
                sys.exit(f"error: {program} could not run:\n{result.stdout[-2000:]}{result.stderr[-2000:]}")
            return failed[1]
    return None


def failure_with(fault: Fault) -> str | None:
    with tempfile.TemporaryDirectory() as folder:
        rtl = shutil.copytree(ROOT / "rtl", Path(folder) / "rtl")
        (rtl / fault.file).write_text(fault.planted())
        return first_failure({"SYSTILE_RTL_DIR": str(rtl), "SYSTILE_CACHE_DIR": folder})


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("modules", nargs="*", help="plant only the faults of these, such as fifo")
    modules = parser.parse_args().modules
    faults = [Fault(*line.split("\t")) for line in FAULTS.read_text().splitlines()[1:]]
    faults = [fault for fault in faults if not modules or fault.module in modules]
    if not faults:
        parser.error(f"{FAULTS.name} has no fault in those modules")
    for fault in faults:
        fault.planted()
    build_suites()
    if failed := first_failure({}):
        sys.exit(f"error: {failed} fails with no fault planted")

    caught = 0
    for fault in faults:
        failed = failure_with(fault)
        caught += failed is not None
        print(f"{fault.module}: {fault.right} -> {fault.wrong}\n    {failed or 'SURVIVED'}", flush=True)
    print(f"The tests caught {caught} of {len(faults)} faults")
    return 0 if caught == len(faults) else 1


if __name__ == "__main__":
    sys.exit(main())
