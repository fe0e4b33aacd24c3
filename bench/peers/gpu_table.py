"""Times PyTorch on each GPU result of a tenscope report, and prints both as a Markdown table.

Usage: gpu_table.py REPORT.json. Exits with 40 if a target is missed, and with 77 if PyTorch cannot
use a GPU. As in tenscope, a sample is the time between two events around one run, whose input is
already on the GPU.
"""

import json
import statistics
import sys
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any

MISSED = 40
SKIPPED = 77
SAMPLING_SECONDS = 0.3
LEAST_SAMPLES = 5
WARMUP_RUNS = 3
PROFILED_CALLS = 20
MOST_DISAGREEMENT = 0.15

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


def kernel_ms(op: dict[str, Any], precision: str) -> float:
    """What PyTorch's profiler gives for the kernels of a linear layer with the op's shapes."""
    dtype = set_precision(precision)
    operands = [torch.randn(shape, device="cuda", dtype=dtype) for shape in op["input_shapes"]]
    torch.nn.functional.linear(*operands)
    torch.cuda.synchronize()
    with torch.profiler.profile(activities=[torch.profiler.ProfilerActivity.CUDA]) as profile:
        for _ in range(PROFILED_CALLS):
            torch.nn.functional.linear(*operands)
        torch.cuda.synchronize()
    total_us: float = sum(event.self_device_time_total for event in profile.key_averages())
    return total_us / 1000 / PROFILED_CALLS


class Table:
    """Prints each row at once, since the run may be stopped, and remembers any miss."""

    def __init__(self, *headings: str) -> None:
        self.missed = False
        print(f"| {' | '.join(headings)} |\n|{'---|' * len(headings)}")

    def verdict(self, met: bool) -> str:
        self.missed = self.missed or not met
        return "met" if met else "missed"

    def against(self, own_ms: float, other_ms: float, target: float | None) -> str:
        speed_up = other_ms / own_ms
        verdict = f"{target:g}, {self.verdict(speed_up >= target)}" if target else ""
        return f"{other_ms:.3f} | {speed_up:.2f} | {verdict}"

    def add(self, result: dict[str, Any], *cells: str) -> None:
        names = (result["model"], result["precision"], str(result["batch_size"]))
        print(f"| {' | '.join((*names, *cells))} |", flush=True)


def compare_op_times(results: list[dict[str, Any]]) -> bool:
    """On ViT's QKV product, which is one call of cuBLASLt with a bias on both sides."""
    table = Table("Model", "Precision", "Batch", "QKV ms", "PyTorch's profiler ms", "Within 15%")
    for result in results:
        for op in result["ops"]:
            if op["layer"] == "blocks.5.attn.qkv" and op["kind"] == "linear":
                own_ms, other_ms = op["time_ms"]["mean"], kernel_ms(op, result["precision"])
                verdict = table.verdict(abs(own_ms / other_ms - 1) <= MOST_DISAGREEMENT)
                table.add(result, f"{own_ms:.4f}", f"{other_ms:.4f}", verdict)
    return table.missed


def compare_latencies(results: list[dict[str, Any]]) -> bool:
    table = Table(
        *("Model", "Precision", "Batch", "tenscope ms"),
        *(f"PyTorch {torch.__version__} eager ms", "Speed-up", "Target"),
        *("Under a graph ms", "Speed-up", "Target"),
    )
    for result in results:
        own_ms = result["latency_ms"]["p50"]
        eager_ms, graph_ms = time_pytorch(result)
        is_fp16 = result["precision"] == "fp16"
        table.add(
            result,
            f"{own_ms:.3f}",
            table.against(own_ms, eager_ms, 3 if is_fp16 and result["batch_size"] == 1 else None),
            table.against(own_ms, graph_ms, 1 if is_fp16 else None),
        )
    return table.missed


def main(report: str) -> int:
    if not torch.cuda.is_available():
        print(f"PyTorch {torch.__version__} finds no GPU")
        return SKIPPED
    torch.backends.cudnn.benchmark = True
    results = json.loads(Path(report).read_text(encoding="utf-8"))["results"]
    too_slow = compare_latencies(results)
    print()
    return MISSED if compare_op_times(results) or too_slow else 0


if __name__ == "__main__":
    sys.exit(main(sys.argv[1]) if len(sys.argv) == 2 else __doc__)
