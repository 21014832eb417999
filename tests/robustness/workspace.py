"""Runs the built `systile` as a user would, in a folder of its own."""

import os
import resource
import subprocess
import tempfile
import unittest
from pathlib import Path

ROOT = Path(__file__).resolve().parents[2]
PROGRAM = Path(os.environ.get("SYSTILE_PROGRAM", ROOT / "build/bin/systile")).absolute()
FIXTURES = ROOT / "tests/fixtures"
EXAMPLE = ROOT / "examples/fashion_mnist"

# A sanitizer reserves terabytes of addresses, so it cannot start under a cap.
MEMORY_CAP = {} if os.environ.get("SYSTILE_SANITIZE") else {resource.RLIMIT_AS: 4_000_000_000}


class Workspace:
    def __init__(self):
        self._temporary = tempfile.TemporaryDirectory(prefix="systile-test-")
        self.outside = Path(self._temporary.name)
        self.folder = self.outside / "mes modèles"
        self.folder.mkdir()
        self.environment = {"SYSTILE_TUNE_CACHE": str(self.outside / "tune.tsv")}

    def close(self):
        self._temporary.cleanup()

    def write(self, name, contents):
        """Returns the name. A number stands for that many zero bytes, which take no room on the disk."""
        with open(self.folder / name, "wb") as file:
            file.truncate(contents) if isinstance(contents, int) else file.write(contents)
        return name

    def read(self, name):
        return (self.folder / name).read_bytes()

    def files(self):
        return sorted(str(path.relative_to(self.folder)) for path in self.folder.rglob("*") if path.is_file())

    def start(self, *words, limits=MEMORY_CAP, wrapper=()):
        """In a process group of its own, as a shell starts a command."""

        def prepare():
            os.setpgid(0, 0)
            for kind, value in limits.items():
                resource.setrlimit(kind, (value, value))

        return subprocess.Popen(
            [*wrapper, PROGRAM, *words],
            cwd=self.folder,
            env=os.environ | self.environment,
            preexec_fn=prepare,
            stdin=subprocess.DEVNULL,
            stdout=subprocess.PIPE,
            stderr=subprocess.PIPE,
            errors="replace",
        )

    def run(self, *words, **options):
        return finish(self.start(*words, **options))


def finish(process):
    out, err = process.communicate()
    return subprocess.CompletedProcess(process.args, process.returncode, out, err)


class WorkspaceTest(unittest.TestCase):
    def setUp(self):
        self.space = Workspace()
        self.addCleanup(self.space.close)

    def succeed(self, *words, **options):
        result = self.space.run(*words, **options)
        self.assertEqual(result.returncode, 0, result.stderr)
        return result
