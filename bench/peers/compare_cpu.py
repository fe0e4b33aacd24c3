"""Compares tenscope with other runtimes on the CPU, and prints the result as Markdown."""

import argparse
import itertools
import os
import platform
import re
import sys
from collections.abc import Callable
from dataclasses import replace
from pathlib import Path

from cases import HERE, Absent, Case
from contestants import PEERS, Entrant
from contests import Contests, plain
from single_ops import SINGLE_OPS
from subjects import BUILT_IN, IMPORTED, PUBLISHED, SHIPPED, TOKENS

PARTS = ["latency", "memory", "load", "import", "int8", "shipped", "ops"]


def count(text: str) -> int:
    if not text.isdecimal() or int(text) < 1:
        raise argparse.ArgumentTypeError(f'"{text}" is not a whole number above 0')
    return int(text)


def counts(text: str) -> list[int]:
    return [count(item) for item in dict.fromkeys(text.split(","))]


def some_of(names: list[str]) -> Callable[[str], list[str]]:
    def parse(text: str) -> list[str]:
        for item in text.split(","):
            if item not in names:
                raise argparse.ArgumentTypeError(f'"{item}" is not one of {", ".join(names)}')
        return list(dict.fromkeys(text.split(",")))

    return parse


def parse_flags() -> argparse.Namespace:
    parser = argparse.ArgumentParser(
        "bench/peers/run",
        description=__doc__,
        formatter_class=argparse.ArgumentDefaultsHelpFormatter,
        allow_abbrev=False,
    )
    cache = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache", "tenscope/peer-graphs")
    runner = HERE.parents[1] / "build/bin/peer_runner"
    add = parser.add_argument
    add(
        "--models",
        type=some_of(BUILT_IN + IMPORTED),
        default=",".join(BUILT_IN[:3] + IMPORTED),
        help="models",
    )
    add("--families", type=some_of(SHIPPED), default=SHIPPED, help="in the shipped table")
    add("--ops", type=some_of([*SINGLE_OPS]), default=[*SINGLE_OPS], help="in the ops table")
    add("--batch-sizes", type=counts, default="1,8", help="images a run")
    add("--threads", type=counts, default="1,2", help="thread counts")
    add("--peers", type=some_of([*PEERS]), default=",".join(PEERS), help="in the latency table")
    add("--parts", type=some_of(PARTS), default=",".join(PARTS[:4]), help="tables")
    add("--photos", type=Path, help="for int8: ImageNet photos, and a labels.csv of file and index")
    add("--kernels", default="tuned", help="tenscope's, such as tuned:avx2")
    add("--rounds", type=count, default=25, help="turns that each contestant takes")
    add("--case-seconds", type=count, default=30, help="ends the rounds early, after five")
    add("--turn-ms", type=count, default=60, help="the least length of a turn")
    add("--runner", type=Path, default=runner, help="tenscope's runner; skips the build")
    add("--cache", type=Path, default=cache, help="where exported graphs are kept")
    add("--export-only", action="store_true", help="fill the cache, and measure nothing")
    flags = parser.parse_args()
    if not (flags.runner.is_file() and os.access(flags.runner, os.X_OK)):
        parser.error(f"{flags.runner} is not a program: build the target peer_runner")
    if "int8" in flags.parts and not (flags.photos and (flags.photos / "labels.csv").is_file()):
        parser.error("the int8 tables need --photos, a folder with a labels.csv")
    return flags


def print_table(
    caption: str, columns: list[str], cases: list[Case], measure: Callable[[Case], list[str]]
) -> None:
    print(f"{caption}\n\n| Model | Batch | Threads | {' | '.join(columns)} |")
    print("|---|" + "---:|" * (len(columns) + 2))
    for case in cases:
        print(case, file=sys.stderr)
        print(f"| {case.model} | {case.batch} | {case.threads} | {' | '.join(measure(case))} |")
    print()


def print_tables(flags: argparse.Namespace, cases: list[Case], contests: Contests) -> None:
    ratios = (
        f"A peer's cell is its median time over tenscope's, in up to {flags.rounds} rounds, with "
        "the rounds' quartiles in brackets, and then that time. Above 1, tenscope is faster."
    )
    if "latency" in flags.parts:
        columns = ["tenscope", *(PEERS[name][0].title for name in flags.peers)]
        caption = f"Latency in fp32, at 224x224 or {TOKENS} tokens. "
        print_table(caption + ratios, columns, cases, contests.latency)
    if "int8" in flags.parts:
        photos = flags.photos.resolve()
        trained = [replace(case, photos=photos) for case in cases if case.model in PUBLISHED]
        columns = ["tenscope", "ONNX Runtime", "OpenVINO", "tenscope in fp32"]
        print_table("Latency in int8. " + ratios, columns, trained, contests.int8_latency)
        caption = "Top-1 and agreement with fp32 in percent, or an embedding's least cosine."
        single = [*{replace(case, batch=1, threads=max(flags.threads)): 0 for case in trained}]
        print_table(caption, [*columns[:3], "fp32"], single, contests.int8_accuracy)
    for part, names in (("shipped", flags.families), ("ops", flags.ops)):
        if part in flags.parts:
            settings = itertools.product(names, flags.threads)
            named = [Case(name, 1, threads, flags.cache.resolve()) for name, threads in settings]
            columns = ["tenscope", "ONNX Runtime"]
            print_table("Latency in fp32. " + ratios, columns, named, contests.beside_onnx_runtime)
    built_in = [case for case in cases if case.model in BUILT_IN]
    if "import" in flags.parts:
        caption = "The same graph imported from ONNX: its time over the built-in model's. "
        print_table(caption, ["Built in", "Imported"], built_in, contests.imported)
    if "memory" in flags.parts:
        caption = (
            "Peak resident MiB of a fresh process that loads the model and runs it twice. Winograd "
            "is what the packed weights take beyond the parameters. Python is the interpreter with "
            "NumPy and the input, before ONNX Runtime is imported."
        )
        columns = ["tenscope", "Winograd", "Without it", "ONNX Runtime", "Python", "Without it"]
        print_table(caption, columns, cases, contests.memory)
    if "load" in flags.parts:
        caption = "From a file in the page cache to the first result, in a fresh process. "
        smallest = [case for case in cases if case.batch == min(flags.batch_sizes)]
        chosen = [case for case in smallest if case.model == "resnet50"] or smallest
        print_table(caption + ratios, ["tenscope", "ONNX Runtime"], chosen, contests.first_result)


def print_footer(contests: Contests) -> None:
    print("| Runtime | Version | Largest relative error norm |\n|---|---|---:|")
    for title, version in contests.versions.items():
        error = contests.worst_errors.get(title)
        print(f"| {title} | {plain(version)} | {'' if error is None else f'{error:.1e}'} |")
    cpu = re.search(r"model name\s*: (.*)", Path("/proc/cpuinfo").read_text())
    print(
        f"\nMachine: {plain(cpu[1] if cpu else platform.machine())},",
        f"{len(os.sched_getaffinity(0))} logical CPUs, Python {platform.python_version()}.",
    )
    if contests.notes:
        print("", *(f"- {note}" for note in dict.fromkeys(contests.notes)), sep="\n")


def main() -> int:
    flags = parse_flags()
    settings = itertools.product(flags.models, flags.batch_sizes, flags.threads)
    cases = [Case(*setting, flags.cache.resolve()) for setting in settings]
    if flags.export_only:
        suffixes = [".safetensors", ".images", ".logits", ".onnx"]
        for case in cases:
            for_ncnn = "ncnn" in flags.peers and case.model != "minilm"
            case.files(*suffixes, *[".param"] * for_ncnn)
        return 0
    ours = Entrant("tenscope", ".safetensors", (str(flags.runner.resolve()), flags.kernels))
    contests = Contests(ours, flags.peers, flags.rounds, flags.turn_ms, flags.case_seconds)
    print_tables(flags, cases, contests)
    print_footer(contests)
    return int(contests.failed)


if __name__ == "__main__":
    try:
        sys.exit(main())
    except (Absent, OSError) as error:
        sys.exit(f"bench/peers/run: {error}")
    except KeyboardInterrupt:
        sys.exit(130)
