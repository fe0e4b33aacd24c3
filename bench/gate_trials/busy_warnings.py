#!/usr/bin/env python3
"""How often a result warns of other work, on the idle machine and beside a busy loop.

Each trial sweeps one thread or caller, and as many as there are cores. An idle trial is taken again
if other processes used over 0.1 s of CPU time during it, since the machine was then not idle.
"""

import argparse
import collections
import json
import os
import resource
import subprocess
from pathlib import Path
from typing import Any

PROGRAM = Path(__file__).resolve().parents[2] / "build/bin/profile_models"
MOST_FOREIGN_SECONDS = 0.1


def foreign_seconds() -> float:
    """The CPU time of all processes so far, less that of this one's children."""
    user, nice, system = map(int, Path("/proc/stat").read_text().split()[1:4])
    own = resource.getrusage(resource.RUSAGE_CHILDREN)
    return (user + nice + system) / os.sysconf("SC_CLK_TCK") - own.ru_utime - own.ru_stime


def sweep() -> list[dict[str, Any]]:
    counts = f"1,{len(os.sched_getaffinity(0))}"
    flags = ["--model", "resnet18", "--batch-sizes", "1", "--max-time", "0.5", "--json", "-"]
    command = [str(PROGRAM), *flags, "--threads", counts, "--concurrency", counts]
    return list(json.loads(subprocess.check_output(command, stderr=subprocess.DEVNULL))["results"])


def idle_sweep() -> list[dict[str, Any]]:
    while True:
        before = foreign_seconds()
        results = sweep()
        foreign = foreign_seconds() - before
        if foreign <= MOST_FOREIGN_SECONDS:
            return results
        print(f"taken again: other processes used {foreign:.2f} s; {warned(results)} warned")


def busy_sweep() -> list[dict[str, Any]]:
    with subprocess.Popen(["sh", "-c", "while :; do :; done"]) as loop:
        try:
            return sweep()
        finally:
            loop.kill()


def warned(results: list[dict[str, Any]]) -> int:
    return sum(text.startswith("Other work took") for r in results for text in r["warnings"])


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("trials", type=int, nargs="?", default=20)
    rows = collections.defaultdict(list)
    for _ in range(parser.parse_args().trials):
        for load, results in ("idle", idle_sweep()), ("busy", busy_sweep()):
            for result in results:
                rows[load, result["threads"], result["concurrency"]].append(result)
    for (load, threads, callers), same in sorted(rows.items()):
        shares = [result["contention_percent"] for result in same]
        print(
            f"{load}, {threads} threads, {callers} callers: {warned(same)} of {len(same)} warned;",
            f"contention {min(shares):.1f} to {max(shares):.1f}%",
        )


if __name__ == "__main__":
    main()
