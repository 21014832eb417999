"""The tests that exercise the RTL."""

import subprocess
import sys
from pathlib import Path

ROOT = Path(__file__).resolve().parents[2]
BIN = ROOT / "build" / "bin"
# Programs with their filters. Those that find most for their time come first.
SUITES = [
    ("driver_tests", "*RandomOnRtl*int8_8x8"),
    ("hardware_tests", "*/int8_8x8"),
    ("driver_tests", "*RandomOnRtl*:*ByHand*:Version2.*-*RandomOnRtl*int8_8x8"),
    ("hardware_tests", "-*/int8_8x8:Soak.*"),
]


def build_suites() -> None:
    script = """set -e; source scripts/dependencies.sh
        install_packages "${build_packages[@]}" "${test_packages[@]}"; build "$@" """
    programs = sorted({program for program, _ in SUITES})
    if subprocess.run(["bash", "-c", script, "bash", *programs], cwd=ROOT).returncode != 0:
        sys.exit("error: the tests do not build")
