"""Compares segmenters, detectors, speech models and decoders with ONNX Runtime.

`tests/parity/run --shipped` starts it.
"""

import sys
from functools import partial
from pathlib import Path

import onnxruntime
import torch
from count_flops import count_flops
from fused_ops import Fused, fused_ops, gpu_only_ops
from harness import ONCE, TOLERANCE, TUNED, Check, run_checks
from onnx_check import read_arguments
from onnx_families import EXPORTERS, Exporter
from safetensors.torch import load_file, save_file
from shipped_families import SHIPPED, shipped_file, shipped_inputs

Tensors = dict[str, torch.Tensor]


def as_arrays(inputs: Tensors) -> dict:
    return {name: tensor.numpy() for name, tensor in inputs.items()}


def peer_outputs(model: Path, inputs: Tensors) -> Tensors:
    session = onnxruntime.InferenceSession(model, providers=["CPUExecutionProvider"])
    outputs = zip(session.get_outputs(), session.run(None, as_arrays(inputs)), strict=True)
    return {port.name: torch.from_numpy(array) for port, array in outputs}


def error_of(actual: torch.Tensor, expected: torch.Tensor) -> float:
    """Relative, for floats. For classes, the share that differs, as near ties may."""
    if (actual.shape, actual.dtype) != (expected.shape, expected.dtype) or not expected.any():
        return float("inf")
    if not expected.is_floating_point():
        return float((actual != expected).double().mean())
    return float((actual.double() - expected).norm() / expected.double().norm())


def compare(check: Check, model: Path, inputs: Tensors, expected: Tensors, ways) -> dict:
    """Of all outputs. Gives the result of the first way."""
    source, output = check.folder / "input.safetensors", check.folder / "output.safetensors"
    save_file({name: tensor.clone() for name, tensor in inputs.items()}, source)
    results = []
    for kernels, mode in ways:
        flags = ["--model", model, *ONCE, "--input", source, "--save-output", output]
        flags += ["--kernels", kernels, *(["--eager"] if mode == "eager" else [])]
        results.append(check.profile(*flags))
        actual = load_file(output)
        errors = [error_of(actual[name], tensor) for name, tensor in expected.items()]
        ok = all(error <= TOLERANCE for error in errors)
        check.record(f"{kernels} {mode}", ok, f"error {max(errors):.1e}")
    return results[0]


def family(name: str, exporter: Exporter, full: bool, folder: Path | None, check: Check) -> None:
    model = shipped_file(name, exporter, full, folder or check.folder)
    inputs = shipped_inputs(name, full, batch=1 if full else 3)
    ways = [TUNED] if full else [TUNED, ("blas", "eager")]
    flops = compare(check, model, inputs, peer_outputs(model, inputs), ways)["flops"]
    counted = count_flops(model, as_arrays(inputs), check.folder)
    check.record("FLOPs", flops == counted, f"{flops:,} against {counted:,}")


def fused(node: Fused, definition: torch.Tensor | None, check: Check) -> None:
    model, inputs = node.save(check.folder / "model.onnx"), node.named_inputs()
    expected = peer_outputs(model, inputs) if definition is None else {"y": definition}
    compare(check, model, inputs, expected, [TUNED])


def main(program: str, *arguments: str) -> int:
    full, folder, words = read_arguments(arguments)
    checks = {name: partial(fused, node, None) for name, node in fused_ops().items()}
    checks |= {name: partial(fused, *case) for name, case in gpu_only_ops().items()}
    checks["piper"] = partial(family, "piper", EXPORTERS[0], full, folder)
    for name, shipped in SHIPPED.items():
        for exporter in EXPORTERS:
            check = partial(family, name, exporter, full, folder)
            if exporter.dynamo and shipped.no_dynamo:
                check = partial(Check.skip, reason=shipped.no_dynamo)
            checks[f"{name} by {exporter.name}"] = check
    return run_checks(Path(program), checks, words)


if __name__ == "__main__":
    sys.exit(main(*sys.argv[1:]))
