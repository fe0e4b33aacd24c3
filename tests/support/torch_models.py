"""PyTorch models with weights that make every tensor count, for fixtures and for parity checks."""

import math
from pathlib import Path

import torch
import torchvision
from safetensors.torch import save_file

CLASS_TOKENS = ("cls_token", "class_token")
POSITIONS = ("pos_embed", "pos_embedding", "position_embeddings")


@torch.no_grad()
def randomize(model: torch.nn.Module, seed: int, dtype=torch.float32, gain: float = 1):
    """Overwrites every weight with a value that `dtype` holds exactly.

    A fresh model has zero heads, zero residual branches and trivial batch-norm statistics, all of
    which hide mistakes. Some variances are made tiny, so that a wrong epsilon shows too.
    """
    torch.manual_seed(seed)
    for name, tensor in model.named_parameters():
        if name.endswith(CLASS_TOKENS + POSITIONS):
            tensor.uniform_(-1, 1)
            tensor[:, 0] *= 1e-3
        elif tensor.ndim > 1:
            bound = math.sqrt(3 / tensor[0].numel())
            tensor.uniform_(-bound, bound)
        elif name.endswith("bias"):
            tensor.uniform_(-0.3, 0.3)
        else:
            tensor.uniform_(0.6, 1.4)
        tensor *= gain if tensor.ndim > 1 else 1
    for module in model.modules():
        if isinstance(module, torch.nn.BatchNorm2d):
            module.num_batches_tracked.fill_(1000)
            module.running_mean.uniform_(-0.3, 0.3)
            module.running_var.uniform_(0.5, 2)
            module.running_var[::3] *= 1e-4
            module.weight[::3] *= 1e-2
    for tensor in model.state_dict().values():
        if tensor.is_floating_point():
            tensor.copy_(tensor.to(dtype))
    return model.eval()


def save_weights(model: torch.nn.Module, path: Path, dtype=torch.float32, rename=str) -> Path:
    tensors = {
        rename(name): (tensor.to(dtype) if tensor.is_floating_point() else tensor).contiguous()
        for name, tensor in model.state_dict().items()
    }
    path.parent.mkdir(parents=True, exist_ok=True)
    save_file(tensors, path)
    return path


def resized_torchvision_vit(model, size: int):
    """A copy of `model` for another image size, by torchvision's own recipe."""
    block = model.encoder.layers[0]
    with torch.device("meta"):
        resized = torchvision.models.VisionTransformer(
            image_size=size,
            patch_size=model.patch_size,
            num_layers=len(model.encoder.layers),
            num_heads=block.num_heads,
            hidden_dim=model.hidden_dim,
            mlp_dim=model.mlp_dim,
            num_classes=model.num_classes,
        )
    weights = torchvision.models.vision_transformer.interpolate_embeddings(
        size, model.patch_size, model.state_dict()
    )
    resized.load_state_dict(weights, assign=True)
    return resized.eval()


@torch.no_grad()
def logits_of(model: torch.nn.Module, images: torch.Tensor) -> torch.Tensor:
    """Runs a model of any of the three libraries. A timm ViT needs `dynamic_img_size=True`."""
    if isinstance(model, torchvision.models.VisionTransformer):
        return resized_torchvision_vit(model, images.shape[-1])(images)
    if not type(model).__module__.startswith("transformers"):
        return model(images)
    if model.config.model_type == "vit":
        return model(images, interpolate_pos_encoding=True).logits
    return model(images).logits
