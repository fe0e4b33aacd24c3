"""The reports that the checks share: one real sweep, and others made from it."""

import collections
import copy
import functools
import json
import shutil
import subprocess
import tempfile
from pathlib import Path

ROOT = Path(__file__).resolve().parents[2]
VERSION_1 = ROOT / "tests/fixtures/reports/version_1.json"
ODD = '=a"b,c\nd</script><img src=x onerror=alert(1)><!--|*e* `f` [g](h) é模'
_scratch = tempfile.TemporaryDirectory()
SCRATCH = Path(_scratch.name)


def program(*arguments, env=None):
    command = [ROOT / "build/bin/profile_models", *arguments]
    done = subprocess.run(command, capture_output=True, env=env, check=False)
    assert done.returncode == 0, done.stderr
    return done.stdout.decode()


def load(path):
    def refuse(constant):
        raise ValueError(f"{constant} is not JSON")

    return json.loads(path.read_bytes().decode(), parse_constant=refuse)


def redrawn(name, report):
    """The folder with every format of a report that is given as JSON's values."""
    saved = SCRATCH / f"{name}.json"
    saved.write_text(json.dumps(report))
    program("report", saved, "--output-dir", SCRATCH / name, "--by", "op")
    return SCRATCH / name


@functools.cache
def sweep():
    flags = "--model resnet18 --input-size 32 --batch-sizes 1,2 --concurrency 1,2 --threads 1"
    flags += " --iterations 6 --memory-budget 1GiB"
    label = ODD.encode() + b"\xff"
    program(*flags.split(), "--label", label, "--output-dir", SCRATCH / "sweep")
    return SCRATCH / "sweep"


@functools.cache
def version_1():
    return redrawn("version_1", load(VERSION_1))


def op_totals(results):
    totals = collections.Counter()
    for op in (op for result in results for op in result["ops"]):
        totals[op["name"], "calls"] += op["calls"]
        totals[op["name"], "ns"] += round(op["calls"] * op["time_ms"]["mean"] * 1e6)
        totals[op["name"], "flops"] += op["calls"] * op["flops"]
    assert len(totals) > 60
    return totals


def with_leaves(value, replace):
    if isinstance(value, dict):
        return {key: with_leaves(item, replace) for key, item in value.items()}
    if isinstance(value, list):
        return [with_leaves(item, replace) for item in value]
    return replace(value)


@functools.cache
def odd():
    """Every text of the report is the odd name."""
    report = load(sweep() / "report.json")
    return redrawn("odd", with_leaves(report, lambda v: ODD if isinstance(v, str) else v))


def sparse():
    """Reports that have next to nothing to draw."""
    report = load(sweep() / "report.json")
    for name, figure in ("null", None), ("zero", 0):
        yield redrawn(name, with_leaves(report, lambda v, f=figure: f if type(v) is float else v))
    yield redrawn("bare", {"schema_version": 1, "results": [{}]})
    yield redrawn("failed", {"schema_version": 1, "results": [], "failures": [{"error": "no"}]})


def session():
    result = {
        "model": "server",
        "mode": "session",
        "traced": {"wall_ms": 10},
        "scopes": [
            {"name": "request", "calls": 1, "total_ms": 8, "percent": 80},
            {"name": "decode", "depth": 1, "calls": 1, "total_ms": 2, "percent": 20},
        ],
        "events": [{"name": "queue", "count": 3, "value": {"mean": 1.5, "min": 1, "max": 2}}],
        "memory": {"leaks": [{"origin": "cache", "bytes": 4096, "blocks": 1}]},
        "predictions": [[{"index": 281, "label": "tabby", "probability": 0.625}]],
    }
    return redrawn("session", {"schema_version": 1, "results": [result]})


@functools.cache
def loaded():
    """A real sweep under load, of two models with a score."""
    models = ",".join(
        f"{ROOT}/tests/fixtures/models/resnet_{name}" for name in ("basic", "bottleneck")
    )
    flags = "--input-size 16 --batch-sizes 1 --threads 1 --iterations 100 --rate 1000,1e8"
    flags += " --latency-budget-ms 1000 --precision fp32,int8"
    photos = SCRATCH / "photos"
    photos.mkdir()
    for number in range(4):
        shutil.copy(ROOT / "tests/fixtures/images/decode/rgb_8.png", photos / f"{number}.png")
    program("--model", models, *flags.split(), "--data", photos, "--output-dir", SCRATCH / "loaded")
    return SCRATCH / "loaded"


def candidates(figures):
    """A report with a result under load for each top-1 and latency. No latency is an overload."""
    report = load(loaded() / "report.json")
    real = report["results"][0]
    report["results"] = []
    for number, (top1, ms) in enumerate(figures):
        result = copy.deepcopy(real) | {"model": f"net {number // 6}", "threads": 1 + number % 6}
        result["accuracy"]["top1_percent"] = top1
        rate = 200 / (ms or 100)
        curve = [{"rate": rate * k, "latency_ms": (ms or 100) * (1 + k**3 / 9)} for k in (1, 2, 4)]
        result["load"] |= {"rate": 5, "overloaded": not ms, "samples_ms": [ms or 9e3] * 400}
        result["load"] |= {"predicted": curve, "trials": []}
        report["results"].append(result)
    saved = SCRATCH / "candidates.json"
    saved.write_text(json.dumps(report))
    folder = SCRATCH / f"candidates{len(figures)}"
    program("report", saved, "--latency-budget-ms", "30", "--output-dir", folder)
    return folder


def deep(blocks):
    """A residual network of four steps a block."""
    report = load(sweep() / "report.json")
    result = report["results"][0]
    ops = []
    for step in range(4 * blocks):
        layer = f"stage{step // 200}.{step // 4 % 50}.conv{step % 4}"
        reads = [at for at in ((step - 4, step - 1) if step % 4 == 3 else (step - 1,)) if at >= 0]
        named = {"name": f"{layer}/conv2d", "layer": layer, "step": step, "input_steps": reads}
        ops.append(result["ops"][1 + step % 7] | named | {"operands": []})
    return redrawn("deep", report | {"results": [result | {"ops": ops}], "recommendation": None})


def forty():
    report = load(sweep() / "report.json")
    report["results"] = [
        {**copy.deepcopy(result), "model": f"model {model}", "device": device}
        for model in range(5)
        for device in ("cpu", "cuda:0")
        for result in report["results"]
    ]
    return redrawn("forty", report)
