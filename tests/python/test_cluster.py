"""Two Ray nodes on loopback. The head has no processor, so all the work is the other's."""

import os
import signal
from pathlib import Path

import numpy as np
import pytest

import systile
from systile import _cluster

pytestmark = pytest.mark.slow


@pytest.fixture(scope="module")
def address(tmp_path_factory):
    with pytest.MonkeyPatch.context() as patch:
        # Without that file, Ray asks the clouds' metadata addresses where it is, even if it reports nothing.
        home = tmp_path_factory.mktemp("home")
        (home / "ray_bootstrap_config.yaml").write_text("provider: {type: local}\n")
        patch.setenv("HOME", str(home))
        # This keeps it on loopback.
        patch.setenv("RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER", "0")
        patch.setenv("RAY_USAGE_STATS_ENABLED", "0")
        import ray
        from ray.cluster_utils import Cluster

        options = {"node_ip_address": "127.0.0.1", "object_store_memory": 100 << 20}
        cluster = Cluster(
            initialize_head=True, head_node_args={"num_cpus": 0, "include_dashboard": False, **options}
        )
        cluster.add_node(num_cpus=2, **options)
        yield cluster.address
        ray.shutdown()
        cluster.shutdown()


def busy_workers():
    """Of this test's own cluster."""
    import psutil  # Ray brings it.

    def is_busy(process):
        try:
            return "".join(process.cmdline()).startswith("ray::_trial")
        except psutil.Error:
            return False

    return [process.pid for process in psutil.Process().children(recursive=True) if is_busy(process)]


def test_explore_survives_a_killed_worker(address, monkeypatch):
    arguments = {"fps": 2000, "parts": ["XC7Z020", "XCK26"], "calibrate": "calibration.npy"}
    local = systile.explore("model.onnx", **arguments)
    killed = []

    def kill_one(*_):
        for worker in [] if killed else busy_workers()[:1]:
            os.kill(worker, signal.SIGKILL)
            killed.append(worker)

    monkeypatch.setattr(_cluster, "show_progress", kill_one)
    assert systile.explore("model.onnx", ray=address, **arguments).designs == local.designs
    assert killed


def test_a_test_set_gives_the_local_bytes_and_errors(address, program, images):
    truth = np.load("truth.npy")
    local, shared = (
        systile.evaluate(program, images, truth, device="rtl", ray=ray) for ray in (None, address)
    )
    assert shared.scores.tobytes() == local.scores.tobytes()
    assert shared.accuracy == local.accuracy == 1
    with pytest.raises(systile.RangeError):
        systile.evaluate(program, 255 * images, truth, ray=address)


def test_measurements_merge_into_one_cache(address, monkeypatch):
    monkeypatch.setenv("SYSTILE_TUNE_CACHE", "local.tsv")
    local = systile.tune("model.onnx", candidates=2)
    monkeypatch.setenv("SYSTILE_TUNE_CACHE", "shared.tsv")
    shared = systile.tune("model.onnx", candidates=2, ray=address)
    assert shared.estimate.layers == local.estimate.layers
    assert shared.measured < local.measured
    assert set(Path("local.tsv").read_text().splitlines()) <= set(Path("shared.tsv").read_text().splitlines())


def test_another_address_than_the_connected_one_is_refused(address, program, images):
    truth = np.load("truth.npy")
    for same in (address, "auto"):
        assert systile.evaluate(program, images, truth, ray=same).accuracy == 1
    with pytest.raises(systile.Error, match=f"already connected to {address}"):
        systile.evaluate(program, images, truth, ray="127.0.0.1:1")
