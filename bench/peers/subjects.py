"""The models of the comparison, and their inputs."""

from pathlib import Path
from typing import Any

import numpy
from single_ops import SINGLE_OPS

BUILT_IN = ["resnet18", "resnet50", "vit_b_16", "vit_l_16"]
# tenscope reads these from the same ONNX file as ONNX Runtime.
IMPORTED = ["mobilenet_v2", "convnext_tiny", "minilm"]
# Those of tests/parity/shipped_families.py, at their usual sizes.
SHIPPED = [
    *("unet", "deeplab", "yolo", "ssdlite", "detr", "swin", "clip", "upscaler", "diffusion"),
    *("whisper", "wav2vec2", "t5", "gpt2_prefill", "gpt2_step", "llama_prefill", "llama_step"),
    *("lstm", "gru", "video", "piper"),
]

MINILM = "sentence-transformers/all-MiniLM-L6-v2"
MINILM_ONNX = "Xenova/all-MiniLM-L6-v2"
TOKENS = 128

# The int8 comparison needs trained weights.
PUBLISHED = {
    "resnet18": "timm/resnet18.a1_in1k",
    "resnet50": "timm/resnet50.a1_in1k",
    "vit_b_16": "google/vit-base-patch16-224",
    "mobilenet_v2": "timm/mobilenetv2_100.ra_in1k",
    "minilm": MINILM_ONNX,
}


def has_named_inputs(model: str) -> bool:
    return model in SHIPPED or model in SINGLE_OPS


def read_inputs(model: str, path: Path, batch: int) -> dict[str, Any]:
    """The inputs by name, from a file of raw pixels or token ids. A batch of -1 is all."""
    if has_named_inputs(model):
        from safetensors.numpy import load_file

        return dict(load_file(path))
    if model == "minilm":
        return as_inputs(model, numpy.fromfile(path, numpy.int64).reshape(batch, TOKENS))
    return as_inputs(model, numpy.fromfile(path, numpy.float32).reshape(batch, 3, 224, 224))


def as_inputs(model: str, values: Any) -> dict[str, Any]:
    if model != "minilm":
        return {"images": values}
    return {
        "input_ids": values,
        "attention_mask": numpy.ones_like(values),
        "token_type_ids": numpy.zeros_like(values),
    }
