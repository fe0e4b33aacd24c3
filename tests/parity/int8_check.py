"""Compares quantised files with ONNX Runtime. `tests/parity/run --int8` starts it."""

import logging
import statistics
import sys
import warnings
from functools import partial
from itertools import product
from pathlib import Path

import onnxruntime
import torch
import transformers
from harness import ONCE, Check, run_checks
from huggingface_hub import hf_hub_download
from onnx_families import EXPORTERS, FAMILIES, exported, inputs_for
from onnxruntime import quantization
from onnxruntime.quantization import QuantFormat, QuantType
from onnxruntime.transformers.fusion_options import FusionOptions
from onnxruntime.transformers.optimizer import optimize_model
from safetensors.torch import load_file, save_file

XENOVA = "Xenova/all-MiniLM-L6-v2"
SENTENCE_TRANSFORMERS = "sentence-transformers/all-MiniLM-L6-v2"
PUBLISHED = [
    (XENOVA, "model_quantized"),
    (SENTENCE_TRANSFORMERS, "model_qint8_avx512_vnni"),
    (SENTENCE_TRANSFORMERS, "model_quint8_avx2"),
    (SENTENCE_TRANSFORMERS, "model_O4"),
]
SENTENCES = [
    "The train to the coast leaves at half past six, and it is usually late.",
    "How do I reset my password?",
    "Whisk the eggs with sugar until the mixture is pale, then fold in the flour and bake for "
    "twenty-five minutes at 180 degrees.",
    "Interest rates rose again in March.",
    "no",
    "Gravity bends the light of distant galaxies around the cluster.",
]
# Without VNNI, ONNX Runtime's own sums saturate unless the weights have 7 bits.
REDUCE_RANGE = "vnni" not in Path("/proc/cpuinfo").read_text()


def sentences(texts=SENTENCES) -> dict[str, torch.Tensor]:
    tokenizer = transformers.AutoTokenizer.from_pretrained(SENTENCE_TRANSFORMERS)
    return dict(tokenizer(texts, padding=True, return_tensors="pt"))


def both_outputs(check: Check, model: Path, inputs: dict, *flags):
    """Ours, ONNX Runtime's with its optimiser off, and our result."""
    options = onnxruntime.SessionOptions()
    options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_DISABLE_ALL
    session = onnxruntime.InferenceSession(model, options, ["CPUExecutionProvider"])
    name = session.get_outputs()[0].name
    (expected,) = session.run([name], {key: value.numpy() for key, value in inputs.items()})
    source, output = check.folder / "input.safetensors", check.folder / "output.safetensors"
    save_file(inputs, source)
    flags = ("--model", model, *ONCE, "--input", source, "--save-output", output, *flags)
    result = check.profile(*flags)
    return load_file(output)[name].double(), torch.from_numpy(expected).double(), result


def padded_and_alone() -> list[dict[str, torch.Tensor]]:
    return [sentences(), *(sentences([text]) for text in SENTENCES)]


def compare(check: Check, model: Path, batches: list[dict], int8: bool = True) -> None:
    """One flipped rounding of a dynamic zero point moves a whole batch, and ONNX Runtime's answer
    moves as far when a weight changes in its last bit. So the target holds for the median."""
    cosines = []
    for inputs in batches:
        actual, expected, result = both_outputs(check, model, inputs)
        cosines.append(float(torch.cosine_similarity(actual.flatten(), expected.flatten(), 0)))
    median, least = statistics.median(cosines), min(cosines)
    detail = f"median cosine {median:.5f}, least {least:.5f}"
    check.record("output", median >= 0.999 and least >= 0.99, detail)
    if not int8:
        return
    # Attention is one step only where the file keeps its products in float.
    products = [op for op in result["ops"] if op["kind"] != "attention"]
    share = sum(op["flops"] for op in products if op["precision"] == "int8")
    share /= sum(op["flops"] for op in products)
    check.record("FLOPs in int8", result["precision"] == "int8" and share > 0.9, f"{share:.1%}")


def published(repository: str, name: str, check: Check) -> None:
    model = Path(hf_hub_download(repository, f"onnx/{name}.onnx"))
    compare(check, model, padded_and_alone(), int8=name != "model_O4")


def dynamic(weights: QuantType, check: Check) -> None:
    """With the attention products, as two of the published files have them."""
    model = check.folder / "dynamic.onnx"
    quantization.quantize_dynamic(
        hf_hub_download(XENOVA, "onnx/model.onnx"),
        model,
        per_channel=True,
        reduce_range=REDUCE_RANGE,
        weight_type=weights,
        extra_options={"MatMulConstBOnly": False, "WeightSymmetric": True},
    )
    compare(check, model, padded_and_alone())


def fused_in_fp16(check: Check) -> None:
    source = hf_hub_download(XENOVA, "onnx/model.onnx")
    options = FusionOptions("bert")
    options.enable_gelu_approximation = True
    optimized = optimize_model(source, "bert", 12, 384, options, opt_level=0)
    optimized.convert_float_to_float16(keep_io_types=True)
    optimized.save_model_to_file(str(check.folder / "fused.onnx"))
    ops = {node.op_type for node in optimized.model.graph.node}
    wanted = {"Attention", "EmbedLayerNormalization", "FastGelu", "SkipLayerNormalization"}
    check.record("ops", wanted <= ops, ", ".join(sorted(wanted & ops)))
    compare(check, check.folder / "fused.onnx", padded_and_alone(), int8=False)


def static(name: str, form: QuantFormat, full: bool, check: Check) -> None:
    model = check.folder / "static.onnx"
    images = inputs_for(FAMILIES[name], 3, 0)
    batches = iter([{key: value.numpy() for key, value in images.items()}])
    reader = type("Reader", (), {"get_next": lambda _: next(batches, None)})()
    is_qdq = form == QuantFormat.QDQ
    quantization.quantize_static(
        exported(name, EXPORTERS[0], full, check.folder),
        model,
        reader,
        form,
        per_channel=True,
        reduce_range=REDUCE_RANGE and not is_qdq,
        activation_type=QuantType.QInt8 if is_qdq else QuantType.QUInt8,
    )
    compare(check, model, [images])


def our_own(check: Check) -> None:
    model, inputs = Path(hf_hub_download(XENOVA, "onnx/model.onnx")), sentences()
    actual, expected, _ = both_outputs(check, model, inputs, "--precision", "int8")
    mask = inputs["attention_mask"].unsqueeze(-1)
    least = float(torch.cosine_similarity((actual * mask).sum(1), (expected * mask).sum(1)).min())
    check.record("embeddings", least >= 0.99, f"least cosine {least:.4f}")


def main(program: str, *arguments: str) -> int:
    warnings.simplefilter("ignore")
    logging.disable(logging.WARNING)
    onnxruntime.set_default_logger_severity(3)
    transformers.logging.set_verbosity_error()
    checks = {f"MiniLM {file[1]}": partial(published, *file) for file in PUBLISHED}
    for weights in (QuantType.QInt8, QuantType.QUInt8):
        checks[f"MiniLM by quantize_dynamic, {weights.name}"] = partial(dynamic, weights)
    checks["MiniLM fused, in fp16"] = fused_in_fp16
    checks["MiniLM with --precision int8"] = our_own
    for name, form in product(("resnet50", "mobilenet_v2"), QuantFormat):
        check = partial(static, name, form, "--full" in arguments)
        checks[f"{name} by quantize_static, {form.name}"] = check
    return run_checks(Path(program), checks, [word for word in arguments if word[:2] != "--"])


if __name__ == "__main__":
    sys.exit(main(*sys.argv[1:]))
