"""What the tests that are written in Python share. scripts/test_python.sh runs them."""

import os
import shutil
import subprocess
from pathlib import Path

import numpy as np
import pytest
from support.models import EXAMPLE

import systile


@pytest.fixture(autouse=True)
def in_scratch_folder(tmp_path, tmp_path_factory, monkeypatch):
    """With the example's files in it, and `systile` on PATH."""
    for file in [EXAMPLE / "model.onnx", EXAMPLE / "labels.txt", *EXAMPLE.glob("*.npy")]:
        shutil.copy(file, tmp_path)
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("SYSTILE_TUNE_CACHE", str(tmp_path_factory.getbasetemp() / "tune.tsv"))
    monkeypatch.setenv("SYSTILE_VERIFY_IR", "1")
    monkeypatch.setenv("PATH", str(Path(systile.__file__).parent / "bin"), prepend=":")


@pytest.fixture(scope="session")
def images():
    return np.load(EXAMPLE / "images.npy")


@pytest.fixture(scope="session")
def program():
    return systile.compile(EXAMPLE / "model.onnx", calibrate=np.load(EXAMPLE / "calibration.npy"), tune=False)


@pytest.fixture(scope="session")
def provider_library():
    """The scripts set ONNXRUNTIME_ROOT wherever they can, and `.ci/run` stops where they cannot."""
    try:
        return systile.provider_library()
    except systile.Error:
        if "ONNXRUNTIME_ROOT" in os.environ:
            raise
        pytest.skip("the execution provider was not built")


@pytest.fixture
def cli():
    def run(*words, status=0):
        result = subprocess.run(["systile", *words], capture_output=True, text=True, check=False)
        assert result.returncode == status, result.stderr
        return result

    return run
