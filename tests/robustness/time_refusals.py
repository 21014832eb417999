"""Measures each refusal, or those named, under a 4 GB cap. Fails if one is unclear or takes over 2 s.

The time is the processor's, summed over all threads, so that other work on the machine does not count.
"""

import os
import resource
import subprocess
import sys

from refusals import CASES, fault_in
from workspace import MEMORY_CAP, Workspace

MOST_SECONDS = 2


def measure(prepare, message):
    space = Workspace()
    with space.start(*prepare(space), limits=MEMORY_CAP | {resource.RLIMIT_CPU: MOST_SECONDS + 1}) as process:
        out, err = process.stdout.read(), process.stderr.read()
        _, status, usage = os.wait4(process.pid, 0)
        process.returncode = os.waitstatus_to_exitcode(status)
    space.close()
    seconds = usage.ru_utime + usage.ru_stime
    fault = fault_in(subprocess.CompletedProcess([], process.returncode, out, err), message)
    return seconds, usage.ru_maxrss / 1024, fault or ("too slow" if seconds > MOST_SECONDS else None)


def main():
    rows = sorted(((*measure(*CASES[name]), name) for name in sys.argv[1:] or CASES), key=lambda row: row[0])
    for seconds, mebibytes, fault, name in rows:
        print(
            f"{seconds:5.2f} s {mebibytes:5.0f} MiB  {name}" + (f"  FAILED: {fault.strip()}" if fault else "")
        )
    failures = sum(fault is not None for _, _, fault, _ in rows)
    print(f"{len(rows)} refusals, {failures} failed")
    return 1 if failures else 0


if __name__ == "__main__":
    sys.exit(main())
