"""Runs checks side by side, and skips those that have passed before on the same inputs."""

import functools
import hashlib
import os
import subprocess
import sys
import time
from collections.abc import Callable, Iterable, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from pathlib import Path

ROOT = Path(__file__).resolve().parents[2]

Command = Sequence[str | Path]


@dataclass(frozen=True)
class Check:
    title: str
    # Called only if the check has to run, so it may prepare what the command needs.
    command: Callable[[], Command]
    # A digest of all that the verdict depends on. A check without one always runs.
    key: str | None = None


class CommandError(Exception):
    """Holds what the command printed."""


def output_of(command: Command) -> str:
    try:
        result = subprocess.run(
            command, cwd=ROOT, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, errors="replace", check=False
        )
    except OSError as error:
        raise CommandError(f"cannot run {command[0]}: {error.strerror}") from error
    if result.returncode != 0:
        raise CommandError(result.stdout or f"{command[0]} ended with status {result.returncode}")
    return result.stdout


@functools.cache
def version_of(tool: str) -> str:
    return "\n".join(line for line in output_of([tool, "--version"]).splitlines() if "Host CPU" not in line)


@functools.cache
def file_digest(path: Path) -> str:
    return hashlib.sha256(path.read_bytes()).hexdigest()


def digest(parts: Iterable[str | Path]) -> str:
    """Of texts, and of files' names and contents. It is the same in every checkout."""
    texts = (f"{part} {file_digest(part)}" if isinstance(part, Path) else part for part in parts)
    return hashlib.sha256("\0".join(texts).replace(str(ROOT), "").encode()).hexdigest()[:32]


def run_checks(checks: Sequence[Check], passed_folder: Path, jobs: int, verbose: bool) -> bool:
    """Prints what fails and a summary, and returns whether all passed."""
    passed_folder.mkdir(parents=True, exist_ok=True)

    def passes(check: Check) -> bool:
        started = time.monotonic()
        try:
            output_of(check.command())
        except CommandError as error:
            print(f"FAILED {check.title}\n{error}", flush=True)
            return False
        if check.key:
            (passed_folder / check.key).touch()
        if verbose:
            print(f"{time.monotonic() - started:5.1f} s  {check.title}", flush=True)
        return True

    due = [check for check in checks if not (check.key and os.path.exists(passed_folder / check.key))]
    print(f"==> Running {len(due)} checks; {len(checks) - len(due)} have passed before", file=sys.stderr)
    with ThreadPoolExecutor(jobs) as pool:
        failures = list(pool.map(passes, due)).count(False)
    print(f"Lint: {len(checks) - failures} checks passed, {failures} failed")
    return failures == 0
