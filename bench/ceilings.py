"""Holds every benchmark network, on every preset, to its row of ceilings.tsv."""

import csv
from pathlib import Path
from typing import NamedTuple

from commands import ROOT, Report, systile

TABLE = ROOT / "bench" / "ceilings.tsv"
PRESETS = sorted(path.stem for path in (ROOT / "isa" / "presets").glob("*.json"))
LOWER = "bench/performance.sh --lower"
# A ceiling is an estimate with no data, so the RTL may pass it by that error and what calibration adds.
RTL_MARGIN = 0.04
MAX_ESTIMATE_ERROR = 0.03


class Cost(NamedTuple):
    cycles: int
    # Cycles leave out the host, so moving work there must not pass for a gain.
    host_nodes: int

    def __str__(self) -> str:
        return f"{self.cycles:,} cycles" + (f" and {self.host_nodes} host nodes" if self.host_nodes else "")

    def exceeds(self, ceiling: "Cost") -> bool:
        return self.cycles > ceiling.cycles or self.host_nodes > ceiling.host_nodes


# By NETWORK@PRESET.
Costs = dict[str, Cost]


def cases_of(names: list[str]) -> list[str]:
    return [f"{name}@{preset}" for name in names for preset in PRESETS]


def read(path: Path = TABLE) -> Costs:
    with path.open(newline="") as file:
        rows = csv.DictReader(file, delimiter="\t")
        return {row["case"]: Cost(int(row["cycles"]), int(row["host_nodes"])) for row in rows}


def write(ceilings: Costs, path: Path = TABLE) -> None:
    rows = [("case", *Cost._fields), *((case, *cost) for case, cost in sorted(ceilings.items()))]
    path.write_text("".join("\t".join(map(str, row)) + "\n" for row in rows))


def estimate(name: str, model: Path) -> Costs:
    reports = {f"{name}@{preset}": systile("estimate", model, "--arch", preset) for preset in PRESETS}
    return {case: Cost(r["stats"]["cycles"], len(r["hostOps"])) for case, r in reports.items()}


def estimate_faults(estimates: Costs, ceilings: Costs) -> list[str]:
    """Estimates are deterministic, so there is no margin either way."""
    faults = []
    for case, cost in estimates.items():
        if case not in ceilings:
            faults.append(f"{case} has no ceiling; run {LOWER}")
        elif cost.exceeds(ceilings[case]):
            faults.append(f"{case} is slower: {cost}, and its ceiling is {ceilings[case]}")
        elif cost != ceilings[case]:
            faults.append(f"{case} is faster: {cost}, and its ceiling is {ceilings[case]}; run {LOWER}")
    return faults


def rtl_faults(case: str, run: Report, ceilings: Costs) -> list[str]:
    if case not in ceilings:
        return [f"{case} has no ceiling; run {LOWER}"]
    faults = []
    counted, ceiling = Cost(run["cycles"], len(run["hostOps"])), ceilings[case]
    if counted.exceeds(ceiling._replace(cycles=int(ceiling.cycles * (1 + RTL_MARGIN)))):
        faults.append(f"{case} is slower on the RTL: {counted}, and its ceiling is {ceiling}")
    if abs(error := run["stats"]["cycles"] / counted.cycles - 1) > MAX_ESTIMATE_ERROR:
        faults.append(f"{case} takes {counted} on the RTL, and its estimate is off by {error:+.1%}")
    return faults


def lowered(ceilings: Costs, estimates: Costs, allow_slower: bool) -> Costs:
    return ceilings | {
        case: cost
        for case, cost in estimates.items()
        if allow_slower or not cost.exceeds(ceilings.get(case, cost))
    }
