"""worker.py RUNTIME MODEL FILE INPUT OUTPUT BATCH THREADS: one peer on one case.

It prints "ready", then answers each line of its input with one line:

  version   imports the runtime, and gives its version
  load      the milliseconds from FILE to the first result, which it writes to OUTPUT
  run MS    runs until MS milliseconds have passed, and gives the time of each run
  each FILE at batch 1, writes the result for each of FILE's samples to OUTPUT

OUTPUT holds raw floats, and INPUT is as subjects.py reads it.
On a failure it exits, with the reason last on stderr.
"""

import os
import sys
import time
from collections.abc import Callable
from pathlib import Path

import numpy
from runtimes import RUNTIMES, Job
from subjects import read_inputs


def ms_since(start: float) -> float:
    return (time.perf_counter() - start) * 1000


def run_for(run: Callable[[], object], turn_ms: float) -> list[float]:
    times_ms: list[float] = []
    turn = time.perf_counter()
    while not times_ms or ms_since(turn) < turn_ms:
        start = time.perf_counter()
        run()
        times_ms.append(ms_since(start))
    return times_ms


def main() -> None:
    # Whatever a runtime prints goes to stderr, and so cannot pass for an answer.
    answers = os.fdopen(os.dup(1), "w", buffering=1)
    os.dup2(2, 1)
    name, model, file, source, output, batch, threads = sys.argv[1:]
    inputs = read_inputs(model, Path(source), int(batch))
    print("ready", file=answers)
    for command, *arguments in map(str.split, sys.stdin):
        if command == "version":
            version, load = RUNTIMES[name]()
            print(version, file=answers)
        elif command == "load":
            start = time.perf_counter()
            run = load(Job(model, Path(file), inputs, int(threads)))
            logits = run()
            load_ms = ms_since(start)
            numpy.asarray(logits, numpy.float32).tofile(output)
            print(load_ms, file=answers)
        elif command == "run":
            print(*run_for(run, float(arguments[0])), file=answers)
        elif command == "each":
            name, samples = next(iter(read_inputs(model, Path(" ".join(arguments)), -1).items()))
            with open(output, "wb") as results:
                for sample in samples:
                    inputs[name][0] = sample
                    results.write(numpy.asarray(run(), numpy.float32).tobytes())
            print(len(samples), file=answers)
        else:
            sys.exit(f'unknown command "{command}"')


if __name__ == "__main__":
    main()
