#!/usr/bin/env python3
"""Proves the assertions of tests/formal with Yosys and its ABC, and shows that each proof can fail."""

import argparse
import re
import shutil
import time
from dataclasses import dataclass
from pathlib import Path

from tools import ROOT, Failure, find_yosys, run, run_main
from yosys import copy_sources, elaboration

UNBOUNDED = "dprove -T 300"
# Every assertion holds after a reset, and again in any cycle that follows a few in which all held.
BY_INDUCTION = "bmc3 -F 12; orpos; ind -F 4"
FIRST_CYCLES = 14
BOUNDED = f"bmc3 -F {FIRST_CYCLES}"


@dataclass(frozen=True)
class Proof:
    top: str
    parameters: dict[str, int]
    engine: str
    # A module, a piece of it, and the wrong piece that the proof must refute.
    fault: tuple[str, str, str]

    @property
    def title(self) -> str:
        return " ".join([self.top, *(f"{name}={value}" for name, value in self.parameters.items())])


FIFO_FAULT = ("fifo", "push && next_tail == head_q", "1'b0")
RANGE_FAULT = ("burst_splitter", "measured_end_q >=", "measured_end_q >")
PROOFS = [
    Proof("queue_proof", {"DEPTH": 0}, UNBOUNDED, ("skid", "if (ready_o) spare_q", "spare_q")),
    *(Proof("queue_proof", {"DEPTH": depth}, UNBOUNDED, FIFO_FAULT) for depth in (2, 4, 8)),
    Proof("token_counter_proof", {}, UNBOUNDED, ("token_counter", ">= wanted_i", "> wanted_i")),
    *(Proof("burst_range_proof", {"BLOCK_ELEMENTS": n}, BY_INDUCTION, RANGE_FAULT) for n in (64, 128, 1024)),
    Proof("burst_order_proof", {}, BOUNDED, ("burst_splitter", "rest_q.closes && last_block", "last_block")),
]

# Registers start in any state, and undefined values are the prover's to choose.
TO_GATES = [
    "proc; flatten; memory -nomap -nordff; memory_map; async2sync",
    "setundef -undriven -anyseq; opt -full -keepdc; techmap; opt -fast -keepdc",
    "formalff -clk2ff -ff2anyinit; simplemap; dffunmap; aigmap; setundef -anyseq; opt_clean",
    "select -assert-min 1 t:$assert",
    "write_aiger -I -B -zinit -no-startoffset proof.aig",
]


def holds(proof: Proof, folder: Path, with_fault: bool) -> bool:
    sources = copy_sources(ROOT / "tests" / "formal" / f"{proof.top}.sv", folder)
    for source in sources:
        # Yosys refuses a label that a generate loop repeats.
        (folder / source).write_text(re.sub(r"\w+ : assert", "assert", (folder / source).read_text()))
    if with_fault:
        module, right, wrong = proof.fault
        path = folder / "rtl" / f"systile_{module}.sv"
        if right not in path.read_text():
            raise Failure(f"{path.name} no longer holds '{right}'; give {proof.top} another fault")
        path.write_text(path.read_text().replace(right, wrong))
    reading = elaboration(proof.top, proof.parameters, sources, "-formal -sv")
    (folder / "prove.ys").write_text("\n".join([*reading, *TO_GATES]) + "\n")
    yosys = find_yosys()
    run([yosys, "-s", "prove.ys"], folder / "yosys.log")
    abc = shutil.which("yosys-abc", path=yosys.parent) or "yosys-abc"
    run([abc, "-c", f"read_aiger proof.aig; fold; strash; {proof.engine}"], folder / "abc.log")
    verdict = (folder / "abc.log").read_text()
    if re.search("was asserted in frame|are not equivalent", verdict, re.IGNORECASE):
        return False
    proved = f"No output asserted in {FIRST_CYCLES} frames" if proof.engine == BOUNDED else "are equivalent"
    if proved not in verdict:
        raise Failure(f"{proof.title} was neither proved nor refuted; see {folder / 'abc.log'}")
    return True


def main() -> bool:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("words", nargs="*", help="run only the proofs whose titles hold one of these")
    parser.add_argument("--out", type=Path, default=ROOT / "build" / "formal", help="the folder for logs")
    arguments = parser.parse_args()
    chosen = [proof for proof in PROOFS if any(word in proof.title for word in arguments.words or [""])]
    if not chosen:
        raise Failure(f"no such proof; they are {', '.join(proof.title for proof in PROOFS)}")

    passed = True
    for proof in chosen:
        started = time.monotonic()
        folder = arguments.out / proof.title.replace(" ", "_")
        if not holds(proof, folder, with_fault=False):
            verdict, passed = f"REFUTED; see {folder}", False
        elif holds(proof, folder / "fault", with_fault=True):
            verdict, passed = "VACUOUS: it holds with a planted fault too", False
        else:
            extent = f"{FIRST_CYCLES} cycles" if proof.engine == BOUNDED else "all time"
            verdict = f"proved for {extent}, and refuted with a planted fault"
        print(f"{proof.title:<40}{time.monotonic() - started:5.0f} s  {verdict}", flush=True)
    return passed


if __name__ == "__main__":
    run_main(main)
