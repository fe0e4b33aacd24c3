"""Times PyTorch on each GPU result of a tenscope report, and prints both as a Markdown table.

Usage: gpu_table.py REPORT.json. Exits with 1 if a speed target is missed, and with 77 if PyTorch
cannot use a GPU. As in tenscope, a sample is the time between two events around one run, whose
input is already on the GPU.
"""

import json
import statistics
import sys
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any

SKIPPED = 77
SAMPLING_SECONDS = 0.3
LEAST_SAMPLES = 5
WARMUP_RUNS = 3

try:
    import torch
    import torchvision
except ImportError as error:
    print(error)
    sys.exit(SKIPPED)


def median_ms(run: Callable[[], object]) -> float:
    start, end = (torch.cuda.Event(enable_timing=True) for _ in range(2))
    samples: list[float] = []
    deadline = time.monotonic() + SAMPLING_SECONDS
    while len(samples) < LEAST_SAMPLES or time.monotonic() < deadline:
        start.record()
        run()
        end.record()
        end.synchronize()
        samples.append(start.elapsed_time(end))
    return statistics.median(samples)


def set_precision(precision: str) -> Any:
    """Makes PyTorch compute as tenscope does, and gives the type of its tensors."""
    matmul = torch.backends.cuda.matmul
    matmul.allow_tf32 = torch.backends.cudnn.allow_tf32 = precision == "tf32"
    matmul.allow_fp16_reduced_precision_reduction = False
    matmul.allow_bf16_reduced_precision_reduction = False
    return {"fp16": torch.float16, "bf16": torch.bfloat16}.get(precision, torch.float32)


def time_pytorch(result: dict[str, Any]) -> tuple[float, float]:
    """Milliseconds eagerly and under a CUDA graph, in the layout that suits cuDNN best."""
    dtype = set_precision(result["precision"])
    use_channels_last = result["model"].startswith("resnet") and result["precision"] != "fp32"
    layout = torch.channels_last if use_channels_last else torch.contiguous_format
    with torch.device("cuda"):
        model = torchvision.models.get_model(result["model"]).eval()
        model = model.to(dtype=dtype, memory_format=layout)
        images = torch.randn(result["inputs"][0]["shape"]).to(dtype=dtype, memory_format=layout)
    with torch.inference_mode():
        for _ in range(WARMUP_RUNS):
            model(images)
        eager_ms = median_ms(lambda: model(images))
        graph = torch.cuda.CUDAGraph()
        with torch.cuda.graph(graph):
            model(images)
        return eager_ms, median_ms(graph.replay)


def target_of(result: dict[str, Any]) -> float | None:
    """How many times as fast as eager PyTorch the result is meant to be."""
    case = (result["precision"], result["batch_size"])
    if case == ("fp16", 1):
        return 2.0
    return 1.0 if case == ("fp32", 64) and result["model"].startswith("vit") else None


def main(report: str) -> int:
    if not torch.cuda.is_available():
        print(f"PyTorch {torch.__version__} finds no GPU")
        return SKIPPED
    torch.backends.cudnn.benchmark = True
    print(
        f"| Model | Precision | Batch | tenscope ms | PyTorch {torch.__version__} eager ms "
        "| Speed-up | Target | PyTorch graph ms | Speed-up |\n|---|---|" + "---:|" * 7
    )
    missed = False
    for result in json.loads(Path(report).read_text(encoding="utf-8"))["results"]:
        own_ms = result["latency_ms"]["p50"]
        eager_ms, graph_ms = time_pytorch(result)
        verdict = ""
        if target := target_of(result):
            met = eager_ms / own_ms >= target
            missed = missed or not met
            verdict = f"{target:g}, {'met' if met else 'missed'}"
        print(
            f"| {result['model']} | {result['precision']} | {result['batch_size']} | {own_ms:.3f} "
            f"| {eager_ms:.3f} | {eager_ms / own_ms:.2f} | {verdict} "
            f"| {graph_ms:.3f} | {graph_ms / own_ms:.2f} |",
            flush=True,
        )
    return int(missed)


if __name__ == "__main__":
    sys.exit(main(sys.argv[1]) if len(sys.argv) == 2 else __doc__)
