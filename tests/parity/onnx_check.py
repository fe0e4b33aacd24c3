"""Compares imported models with ONNX Runtime. `tests/parity/run --onnx` starts it."""

import logging
import sys
import warnings
from functools import partial
from itertools import product
from pathlib import Path

import onnxruntime
import torch
import transformers
from harness import EVERY_WAY, ONCE, TOLERANCE, TUNED, Check, run_checks
from huggingface_hub import hf_hub_download
from onnx_families import EXPORTERS, FAMILIES, Exporter, exported, inputs_for, tokens
from safetensors.torch import load_file, save_file

MINILM = "Xenova/all-MiniLM-L6-v2"
# Of the built-in models of the same names.
FLOPS = {"resnet50": 8_178_368_512, "vit_b_16": 35_127_656_448}
# What would be left of attention, a layer norm or an activation that was not recognised.
SPELLED_OUT = {"matmul", "softmax", "sqrt", "erf", "tanh"}
# Older opsets spell out layer norms and activations, and newer ones have attention as an op.
OTHER_OPSETS = [
    ("convnext_tiny", Exporter("torchscript_opset_11", False, 11)),
    ("mobilenet_v3", Exporter("torchscript_opset_11", False, 11)),
    ("dinov2_small", Exporter("torchscript_opset_14", False, 14)),
    ("vit_b_16", Exporter("torchscript_opset_14", False, 14)),
    ("bert", Exporter("dynamo_opset_23", True, 23)),
]


def compare(check: Check, model: Path, inputs: dict[str, torch.Tensor], ways) -> dict:
    """Gives the result of the first way."""
    session = onnxruntime.InferenceSession(model, providers=["CPUExecutionProvider"])
    name = session.get_outputs()[0].name
    (expected,) = session.run([name], {key: value.numpy() for key, value in inputs.items()})
    expected = torch.from_numpy(expected).double()
    # A model that ignored its input would prove nothing.
    if len(expected) > 1 and (expected[0] - expected[1]).norm() < 10 * TOLERANCE * expected.norm():
        raise RuntimeError("the output hardly depends on the input")
    source, output = check.folder / "input.safetensors", check.folder / "output.safetensors"
    save_file(inputs, source)
    results = []
    for kernels, mode in ways:
        output.unlink(missing_ok=True)
        flags = ["--model", model, *ONCE, "--input", source, "--save-output", output]
        flags += ["--kernels", kernels, *(["--eager"] if mode == "eager" else [])]
        results.append(check.profile(*flags))
        actual = load_file(output)[name].double()
        error = float((actual - expected).norm() / expected.norm())
        what = f"{list(next(iter(inputs.values())).shape)}, {kernels} {mode}"
        ok = actual.shape == expected.shape and error <= TOLERANCE
        check.record(what, ok, f"error {error:.1e}")
    left = SPELLED_OUT & {op["kind"] for op in results[0]["ops"]}
    if left:
        check.record("fusion", False, f"{sorted(left)} ran by themselves")
    return results[0]


def family(name: str, exporter: Exporter, full: bool, folder: Path | None, check: Check) -> None:
    model = exported(name, exporter, full, folder or check.folder)
    # Neither is the shape that the model was exported with.
    compare(check, model, inputs_for(FAMILIES[name], 3, 21), [TUNED, ("blas", "eager")])
    if full:
        result = compare(check, model, inputs_for(FAMILIES[name], 1, 128), [TUNED])
        if name in FLOPS:
            check.record("FLOPs", result["flops"] == FLOPS[name], f"{result['flops']:,}")


def minilm(check: Check) -> None:
    model = Path(hf_hub_download(MINILM, "onnx/model.onnx"))
    torch.manual_seed(0)
    for batch, length, ways in ((1, 128, [TUNED]), (3, 37, EVERY_WAY)):
        inputs = tokens(batch, length)
        compare(check, model, inputs | {"token_type_ids": torch.randint(2, (batch, length))}, ways)


def read_arguments(arguments: tuple[str, ...]) -> tuple[bool, Path | None, list[str]]:
    """Gives --full, the folder of --keep and the words, and quietens the exporters."""
    warnings.simplefilter("ignore")
    logging.disable(logging.WARNING)
    transformers.logging.set_verbosity_error()
    full = "--full" in arguments
    kept = [Path(word.removeprefix("--keep=")) for word in arguments if word.startswith("--keep=")]
    folder = kept[0] / ("full" if full else "small") if kept else None
    if folder:
        folder.mkdir(parents=True, exist_ok=True)
    return full, folder, [word for word in arguments if word[:2] != "--"]


def main(program: str, *arguments: str) -> int:
    full, folder, words = read_arguments(arguments)
    checks = {MINILM: minilm}
    for name, exporter in [*product(FAMILIES, EXPORTERS), *([] if full else OTHER_OPSETS)]:
        checks[f"{name} by {exporter.name}"] = partial(family, name, exporter, full, folder)
    return run_checks(Path(program), checks, words)


if __name__ == "__main__":
    sys.exit(main(*sys.argv[1:]))
