"""One model of each family that the importer supports, and its export by PyTorch's two exporters.

Each comes at its usual size, or with few blocks, which exports in a fraction of the time.
"""

import inspect
import os
import tempfile
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

import timm
import torch
import transformers
from torch_models import randomize
from torchvision import models

TOKEN_INPUTS = ("input_ids", "attention_mask")
SMALL_ENCODER = {"hidden_size": 64, "num_hidden_layers": 2, "num_attention_heads": 2}


class Encoder(torch.nn.Module):
    """A model of transformers, with plain tensors in and out."""

    def __init__(self, model):
        super().__init__()
        self.model = model

    def forward(self, *inputs):
        return self.model(*inputs).last_hidden_state


def encoder(name: str, **config) -> Encoder:
    return Encoder(
        transformers.AutoModel.from_config(transformers.AutoConfig.for_model(name, **config))
    )


def small_mobilenet_v3():
    block = models.mobilenetv3.InvertedResidualConfig
    blocks = [
        block(16, 3, 16, 16, True, "RE", 2, 1, 1.0),
        block(16, 5, 72, 24, True, "HS", 2, 1, 1.0),
        block(24, 5, 72, 24, False, "HS", 1, 1, 1.0),
    ]
    return models.MobileNetV3(blocks, last_channel=64)


def small_efficientnet():
    block = models.efficientnet.MBConvConfig
    return models.EfficientNet([block(1, 3, 1, 32, 16, 1), block(6, 5, 2, 16, 24, 2)], dropout=0.2)


def small_convnext():
    stage = models.convnext.CNBlockConfig
    return models.ConvNeXt([stage(24, 48, 1), stage(48, None, 1)])


@dataclass(frozen=True)
class Exporter:
    name: str
    dynamo: bool
    # None for its default.
    opset: int | None = None


EXPORTERS = (Exporter("torchscript", False), Exporter("dynamo", True))


@dataclass(frozen=True)
class Family:
    full: Callable[[], torch.nn.Module]
    small: Callable[[], torch.nn.Module]
    takes_tokens: bool = False
    # Enlarges the weights of a network whose activations would let the signal fade.
    gain: float = 1


BOTTLENECK = models.resnet.Bottleneck
DEIT = "deit_tiny_distilled_patch16_224"
FAMILIES = {
    "resnet50": Family(models.resnet50, lambda: models.ResNet(BOTTLENECK, [2, 1, 1, 1])),
    "resnext50": Family(
        models.resnext50_32x4d,
        lambda: models.ResNet(BOTTLENECK, [1, 1, 1, 1], groups=32, width_per_group=4),
    ),
    "mobilenet_v2": Family(
        models.mobilenet_v2,
        lambda: models.MobileNetV2(inverted_residual_setting=[[1, 16, 1, 1], [6, 24, 2, 2]]),
        gain=1.5,
    ),
    "mobilenet_v3": Family(models.mobilenet_v3_large, small_mobilenet_v3, gain=1.5),
    "efficientnet_b0": Family(models.efficientnet_b0, small_efficientnet, gain=1.5),
    "convnext_tiny": Family(models.convnext_tiny, small_convnext),
    "densenet121": Family(models.densenet121, lambda: models.DenseNet(16, (2, 2), 32)),
    "vit_b_16": Family(models.vit_b_16, lambda: models.VisionTransformer(224, 16, 2, 2, 64, 128)),
    "deit_tiny": Family(lambda: timm.create_model(DEIT), lambda: timm.create_model(DEIT, depth=2)),
    # Trained at 518 pixels and run at 224, so its position embedding is resized.
    "dinov2_small": Family(
        lambda: encoder("dinov2", image_size=518, hidden_size=384, num_attention_heads=6),
        lambda: encoder("dinov2", image_size=518, **SMALL_ENCODER),
    ),
    "bert": Family(lambda: encoder("bert"), lambda: encoder("bert", **SMALL_ENCODER), True),
    "roberta": Family(
        lambda: encoder("roberta"), lambda: encoder("roberta", **SMALL_ENCODER), True
    ),
    "distilbert": Family(
        lambda: encoder("distilbert"), lambda: encoder("distilbert", **SMALL_ENCODER), True
    ),
}


def tokens(batch: int, length: int) -> dict[str, torch.Tensor]:
    """Sentences of different lengths, padded to the longest."""
    mask = torch.arange(length) < torch.linspace(length, length // 2, batch)[:, None]
    ids = torch.randint(5, 30000, (batch, length)).where(mask, 1)
    return dict(zip(TOKEN_INPUTS, (ids, mask.long()), strict=True))


def inputs_for(family: Family, batch: int, length: int) -> dict[str, torch.Tensor]:
    torch.manual_seed(batch)
    if family.takes_tokens:
        return tokens(batch, length)
    # Noise alone is much the same in every image once it has been averaged.
    tints = 3 * torch.randn(batch, 3, 1, 1)
    return {"images": tints + torch.randn(batch, 3, 224, 224)}


@torch.no_grad()
def export_module(model, inputs: dict, free: dict, exporter: Exporter, path: Path) -> None:
    """With the exporter's defaults, but for each input's `free` axes."""
    # PyTorch's fused attention op is one that neither exporter knows.
    torch.backends.mha.set_fastpath_enabled(False)
    if exporter.dynamo:
        shapes = list(free.values())
        kinds = [it.kind for it in inspect.signature(model.forward).parameters.values()]
        if kinds[-1] == inspect.Parameter.VAR_POSITIONAL and len(shapes) >= len(kinds):
            shapes[len(kinds) - 1 :] = [tuple(shapes[len(kinds) - 1 :])]
        options = {"dynamic_shapes": tuple(shapes)}
    else:
        options = {"dynamic_axes": free | {"output": {0: "batch"}} if any(free.values()) else None}
    # Only whole files take the name.
    with tempfile.TemporaryDirectory(dir=path.parent) as folder:
        torch.onnx.export(
            model,
            tuple(inputs.values()),
            Path(folder, path.name),
            input_names=list(inputs),
            output_names=["output"],
            dynamo=exporter.dynamo,
            opset_version=exporter.opset,
            verbose=False,
            **options,
        )
        for made in sorted(Path(folder).iterdir(), key=lambda made: made.name == path.name):
            os.replace(made, path.with_name(made.name))


def exported(name: str, exporter: Exporter, full: bool, folder: Path) -> Path:
    """The model's file in `folder`, written unless it is there."""
    path = folder / f"{name}.{exporter.name}.onnx"
    if not path.exists():
        family = FAMILIES[name]
        model = randomize(family.full() if full else family.small(), seed=0, gain=family.gain)
        inputs = inputs_for(family, batch=2, length=16)
        free = {0: "batch", 1: "tokens"} if family.takes_tokens else {0: "batch"}
        export_module(model, inputs, dict.fromkeys(inputs, free), exporter, path)
    return path
