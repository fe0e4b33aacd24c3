"""The models of the comparison, and their inputs."""

from pathlib import Path
from typing import Any

import numpy

BUILT_IN = ["resnet18", "resnet50", "vit_b_16", "vit_l_16"]
# tenscope reads these from the same ONNX file as ONNX Runtime.
IMPORTED = ["mobilenet_v2", "convnext_tiny", "minilm"]

MINILM = "sentence-transformers/all-MiniLM-L6-v2"
MINILM_ONNX = "Xenova/all-MiniLM-L6-v2"
TOKENS = 128


def read_inputs(model: str, path: Path, batch: int) -> dict[str, Any]:
    """The inputs by name, from a file of raw pixels or token ids."""
    if model != "minilm":
        return {"images": numpy.fromfile(path, numpy.float32).reshape(batch, 3, 224, 224)}
    ids = numpy.fromfile(path, numpy.int64).reshape(batch, TOKENS)
    return {
        "input_ids": ids,
        "attention_mask": numpy.ones_like(ids),
        "token_type_ids": numpy.zeros_like(ids),
    }
