"""overhead.py CALL_LOOP: what Python costs against C++, and preprocessing against Pillow.

It needs the installed package, onnx and Pillow. The two sides take turns, and each figure is the
median over the turns, with its quartiles.
"""

import os
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import onnx
from PIL import Image

import tenscope

TURNS = 41
Rate = Callable[[float], float]


def rate_of(work: Callable[[], object], callers: int = 1) -> Rate:
    def one_caller(seconds: float) -> float:
        start, calls = time.perf_counter(), 0
        while True:
            work()
            calls += 1
            if (elapsed := time.perf_counter() - start) >= seconds:
                return calls / elapsed

    def all_callers(seconds: float) -> float:
        with ThreadPoolExecutor(callers) as pool:
            return sum(pool.map(one_caller, [seconds] * callers))

    return all_callers


def in_turns(ours: Rate, theirs: Rate, seconds: float) -> list[tuple[float, float]]:
    return [(ours(seconds), theirs(seconds)) for _ in range(TURNS + 1)][1:]


def show(title: str, values: list[float]) -> None:
    low, middle, high = statistics.quantiles(values)
    print(f"{title}: {middle:.3g} ({low:.3g} to {high:.3g})")


def against_cpp(
    name: str, callers: int, shape: list[int], seconds: float
) -> list[tuple[float, float]]:
    model = tenscope.load_model(name, threads=1)
    x = np.random.default_rng(0).standard_normal(shape, np.float32)
    command = [sys.argv[1], name, str(callers), *map(str, shape)]
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True) as cpp:

        def cpp_rate(duration: float) -> float:
            assert cpp.stdin and cpp.stdout
            print(duration, file=cpp.stdin, flush=True)
            return float(cpp.stdout.readline())

        return in_turns(rate_of(lambda: model.run(x), callers), cpp_rate, seconds)


def calls() -> None:
    text = (
        '<ir_version: 9, opset_import: ["": 20]> g (float[1, 8] x) => (float[1, 8] y) {y = Relu(x)}'
    )
    with tempfile.TemporaryDirectory() as folder:
        path = str(Path(folder, "relu.onnx"))
        onnx.save(onnx.parser.parse_model(text), path)
        rates = against_cpp(path, 1, [1, 8], 0.1)
    show("us that Python adds to a call", [1e6 / python - 1e6 / cpp for python, cpp in rates])
    rates = against_cpp("resnet18", 2, [1, 3, 224, 224], 0.4)
    show("ResNet-18 on two threads, Python's throughput over C++'s", [a / b for a, b in rates])


def frames() -> None:
    frame = np.random.default_rng(0).integers(0, 256, (1080, 1920, 3), np.uint8)
    picture = Image.fromarray(frame)
    model = tenscope.load_model("resnet18")
    out = model.preprocess(frame)
    mean, std = np.float32([0.485, 0.456, 0.406]), np.float32([0.229, 0.224, 0.225])

    def by_pillow() -> object:
        crop = picture.resize((455, 256), Image.Resampling.BILINEAR).crop((116, 16, 340, 240))
        return ((np.asarray(crop, np.float32) / 255 - mean) / std).transpose(2, 0, 1)

    np.testing.assert_allclose(out[0], by_pillow(), atol=1e-6)
    cores = sorted(os.sched_getaffinity(0))
    for count in 1, len(cores):
        os.sched_setaffinity(0, cores[:count])  # a new thread takes the cores that it may use
        rates = in_turns(rate_of(lambda: model.preprocess(frame, out=out)), rate_of(by_pillow), 0.1)
        show(f"1080p on {count} cores, our ms", [1000 / ours for ours, _ in rates])
        show("  Pillow's time over ours", [ours / pillow for ours, pillow in rates])


calls()
frames()
