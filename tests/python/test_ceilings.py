"""No benchmark network gets slower unnoticed, and every gain is kept. See docs/performance.md."""

import sys
from pathlib import Path

import pytest

sys.path.append(str(Path(__file__).resolve().parents[2] / "bench"))

import ceilings
import models
import networks
from ceilings import Cost


@pytest.mark.parametrize("name", networks.NETWORKS)
def test_the_estimate_is_at_its_ceiling_on_every_preset(name, tmp_path):
    model, _ = models.Models(tmp_path).files(name)
    estimates = ceilings.estimate(name, model)
    model.unlink()  # pytest keeps the folders of its last runs, and these models come to 0.8 GB.
    faults = ceilings.estimate_faults(estimates, ceilings.read())
    assert not faults, "\n".join(faults)


def test_the_table_has_every_network_on_every_preset_and_no_other():
    assert sorted(ceilings.read()) == sorted(ceilings.cases_of(models.NAMES))


@pytest.mark.parametrize(
    ("estimate", "verdict", "lowered"),
    [
        (Cost(1001, 2), "is slower", Cost(1000, 2)),
        (Cost(500, 3), "is slower", Cost(1000, 2)),
        (Cost(999, 2), "is faster", Cost(999, 2)),
        (Cost(1000, 1), "is faster", Cost(1000, 1)),
    ],
)
def test_any_change_fails_and_only_a_gain_moves_the_ceiling(estimate, verdict, lowered):
    table = {"a": Cost(1000, 2), "not estimated": Cost(7, 0)}
    (fault,) = ceilings.estimate_faults({"a": estimate}, table)
    assert verdict in fault
    assert ceilings.lowered(table, {"a": estimate}, allow_slower=False) == table | {"a": lowered}
    assert ceilings.lowered(table, {"a": estimate}, allow_slower=True) == table | {"a": estimate}


def test_the_rtl_is_held_to_the_ceiling_and_the_estimate_to_the_rtl():
    def faults(cycles, host_nodes=0, case="a"):
        run = {"cycles": cycles, "hostOps": [{}] * host_nodes, "stats": {"cycles": 1000}}
        return " ".join(ceilings.rtl_faults(case, run, {"a": Cost(1000, 0)}))

    assert faults(1005) == faults(980) == ""
    assert "slower on the RTL" in faults(1045)
    assert "slower on the RTL" in faults(1000, host_nodes=1)
    assert "off by +4.2%" in faults(960)
    assert "has no ceiling" in faults(1000, case="b")
