"""Segmenters, detectors, speech models and decoders, each at its usual size or a small one."""

from collections.abc import Callable
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path

import shipped_models as own
import torch
import transformers
from huggingface_hub import hf_hub_download
from onnx_families import Exporter, export_module
from torch_models import randomize
from torchvision import models

PIPER = ("rhasspy/piper-voices", "en/en_US/ljspeech/medium/en_US-ljspeech-medium.onnx")
# The ids of its phonemes. Piper puts 0 between them, 1 at the start and 2 at the end.
HELLO_WORLD = [20, 59, 24, 120, 27, 100, 3, 35, 120, 62, 122, 24, 17, 10]
BATCH = {0: "batch"}
TOKENS = {0: "batch", 1: "tokens"}


@dataclass(frozen=True)
class Shipped:
    # Each takes whether it is the usual size. The inputs also take the batch.
    model: Callable[[bool], torch.nn.Module]
    inputs: Callable[[bool, int], dict[str, torch.Tensor]]
    # By the start of an input's name. The others have no free axis.
    free: dict[str, dict[int, str]] = field(default_factory=dict)
    # Scales the weights of a network in which the signal would fade, or grow.
    gain: float = 1
    # Why the dynamo exporter cannot take it, if it cannot.
    no_dynamo: str = ""


def images(usual: int, small: int):
    def make(full, batch):
        size = usual if full else small
        blotches = torch.nn.functional.interpolate(torch.randn(batch, 3, 7, 7), size)
        return {"images": 2 * blotches + torch.randn(batch, 3, size, size)}

    return make


def from_config(kind, name: str, full: bool, usual: dict, small: dict):
    return kind.from_config(transformers.AutoConfig.for_model(name, **(usual if full else small)))


def deeplab(full):
    make = models.segmentation
    make = make.deeplabv3_resnet50 if full else make.deeplabv3_mobilenet_v3_large
    return own.Segmenter(make(weights_backbone=None))


def ssdlite(full):
    options = {} if full else {"num_classes": 3, "detections_per_img": 20}
    make = models.detection.ssdlite320_mobilenet_v3_large
    return own.Detector(make(weights_backbone=None, **options))


def detr(full):
    stages = {} if full else {"depths": [1, 1, 1, 1], "hidden_sizes": [32, 32, 64, 64]}
    usual = {"backbone_config": transformers.ResNetConfig(out_features=["stage4"], **stages)}
    small = usual | {"encoder_layers": 1, "decoder_layers": 2, "d_model": 64, "num_queries": 10}
    model = from_config(transformers.AutoModelForObjectDetection, "detr", full, usual, small)
    return own.Named(model, ["pixel_values"], ["logits", "pred_boxes"])


def swin(full):
    return models.swin_t() if full else models.SwinTransformer([4, 4], 32, [2, 2], [2, 4], [7, 7])


def clip(full):
    tower = {"hidden_size": 64, "num_hidden_layers": 1, "num_attention_heads": 2}
    small = {"text_config": tower, "vision_config": tower}
    model = from_config(transformers.AutoModel, "clip", full, {}, small)
    outputs = ["image_embeds", "text_embeds", "logits_per_image"]
    return own.Named(model, ["pixel_values", "input_ids"], outputs)


def clip_inputs(full, batch):
    ids = torch.randint(1000, (batch, 77 if full else 9))
    ids[:, -2] = 49407  # the end of the text
    return images(224, 224)(full, batch) | {"input_ids": ids}


def diffusion_inputs(full, batch):
    width, size = (320, 32) if full else (32, 8)
    return {
        "latent": torch.randn(batch, width, size, size),
        "step": torch.randint(1000, (batch,)),
        "text": torch.randn(batch, 77, 768),
    }


def whisper(full):
    small = {"encoder_layers": 1, "d_model": 48, "max_source_positions": 50, "decoder_layers": 0}
    model = from_config(transformers.AutoModel, "whisper", full, {}, small)
    return own.Named(model.encoder, ["input_features"], ["last_hidden_state"])


def wav2vec2(full):
    small = {"hidden_size": 96, "num_hidden_layers": 1, "conv_dim": [32] * 7}
    model = from_config(transformers.AutoModelForCTC, "wav2vec2", full, {}, small)
    return own.Named(model, ["input_values"], ["logits"])


def t5(full):
    small = {"d_model": 64, "d_ff": 128, "num_layers": 1, "num_heads": 2, "vocab_size": 1000}
    model = from_config(transformers.AutoModelForSeq2SeqLM, "t5", full, {}, small)
    inputs = ["input_ids", "attention_mask", "decoder_input_ids"]
    return own.Named(model, inputs, ["logits"], use_cache=False)


def text(full, batch, past=0):
    length = 1 if past else 128 if full else 11
    return {
        "input_ids": torch.randint(1000, (batch, length)),
        "attention_mask": torch.ones(batch, past + length, dtype=torch.int64),
    }


def t5_inputs(full, batch):
    return text(full, batch) | {"decoded_ids": torch.randint(1000, (batch, 32 if full else 5))}


SMALL_DECODER = {"num_hidden_layers": 2, "hidden_size": 64, "num_attention_heads": 4}
SMALL_DECODER |= {"vocab_size": 1000}
# Llama at the size of SmolLM2-135M.
DECODERS = {
    "gpt2": ({}, SMALL_DECODER),
    "llama": (
        {"num_hidden_layers": 30, "hidden_size": 576, "num_attention_heads": 9}
        | {"num_key_value_heads": 3, "intermediate_size": 1536, "vocab_size": 49152},
        SMALL_DECODER | {"num_key_value_heads": 2, "intermediate_size": 128},
    ),
}


def decoder(name, full):
    return own.Decoder(from_config(transformers.AutoModelForCausalLM, name, full, *DECODERS[name]))


def step_inputs(name, full, batch):
    config = transformers.AutoConfig.for_model(name, **DECODERS[name][not full])
    heads, past = config.num_attention_heads, 128 if full else 11
    shape = (
        batch,
        getattr(config, "num_key_value_heads", heads),
        past,
        config.hidden_size // heads,
    )
    return text(full, batch, past) | {
        f"past.{layer}.{part}": torch.randn(shape)
        for layer in range(config.num_hidden_layers)
        for part in ("key", "value")
    }


def video(full):
    parts = models.video.resnet
    depths = [2 if full else 1] * 4
    return parts.VideoResNet(parts.BasicBlock, [parts.Conv3DSimple] * 4, depths, parts.BasicStem)


def tagger(cell):
    return Shipped(
        lambda full: own.Tagger(cell, 256 if full else 24),
        lambda full, batch: {"input_ids": text(full, batch)["input_ids"]},
        {"input_ids": BATCH},
    )


IMAGES = {"images": BATCH}
PROMPT = {"input_ids": TOKENS, "attention_mask": TOKENS}
STEP = {"input_ids": BATCH, "attention": {0: "batch", 1: "total"}, "past": {0: "batch", 2: "past"}}
SHIPPED = {
    "unet": Shipped(
        lambda full: own.UNet([32, 64, 128, 256, 512] if full else [8, 16, 32]),
        images(256, 32),
        IMAGES,
        gain=1.4,
    ),
    "deeplab": Shipped(deeplab, images(384, 96), IMAGES, gain=1.4),
    "yolo": Shipped(
        lambda full: own.Yolo(*((16, 80) if full else (8, 5))), images(640, 128), gain=1.3
    ),
    "ssdlite": Shipped(
        ssdlite, images(320, 320), gain=1.3, no_dynamo="torch.export refuses its branches on sizes"
    ),
    "detr": Shipped(detr, images(512, 96), IMAGES),
    "swin": Shipped(swin, images(224, 112), IMAGES),
    "clip": Shipped(clip, clip_inputs, IMAGES | {"input_ids": BATCH}),
    "upscaler": Shipped(
        lambda full: own.Upscaler(*((64, 8) if full else (16, 1))), images(128, 24), IMAGES
    ),
    "diffusion": Shipped(
        lambda full: own.DiffusionBlock(320 if full else 32, 768), diffusion_inputs, {"": BATCH}
    ),
    "whisper": Shipped(
        whisper,
        lambda full, batch: {"features": torch.randn(batch, 80, 3000 if full else 100)},
        {"features": BATCH},
    ),
    "wav2vec2": Shipped(
        wav2vec2,
        lambda full, batch: {"audio": torch.randn(batch, 80000 if full else 4000)},
        {"audio": BATCH},
    ),
    # T5 does not scale its scores, and makes up for it with small weights.
    "t5": Shipped(t5, t5_inputs, PROMPT | {"decoded_ids": {0: "batch", 1: "decoded"}}, gain=0.35),
    **{f"{name}_prefill": Shipped(partial(decoder, name), text, PROMPT) for name in DECODERS},
    **{
        f"{name}_step": Shipped(partial(decoder, name), partial(step_inputs, name), STEP)
        for name in DECODERS
    },
    "lstm": tagger(torch.nn.LSTM),
    "gru": tagger(torch.nn.GRU),
    "video": Shipped(
        video,
        lambda full, batch: {
            "clips": torch.randn(batch, 3, *((16, 112, 112) if full else (4, 32, 32)))
        },
        {"clips": BATCH},
    ),
}


def shipped_inputs(name: str, full: bool, batch: int, seed: int = 0) -> dict[str, torch.Tensor]:
    """A model with no free axis takes one image, whatever the batch."""
    torch.manual_seed(seed)
    if name == "piper":
        # With no noise, so that two runtimes can agree.
        ids = [1, *(it for sound in HELLO_WORLD * (4 if full else 1) for it in (0, sound)), 0, 2]
        return {
            "input": torch.tensor([ids]),
            "input_lengths": torch.tensor([len(ids)]),
            "scales": torch.tensor([0.0, 1.0, 0.0]),
        }
    return SHIPPED[name].inputs(full, batch if SHIPPED[name].free else 1)


def shipped_file(name: str, exporter: Exporter, full: bool, folder: Path, fixed=False) -> Path:
    """The model's file in `folder`, written unless it is there. Piper's is the published one."""
    if name == "piper":
        return Path(hf_hub_download(*PIPER))
    path = folder / f"{name}.{exporter.name}.onnx"
    if not path.exists():
        family = SHIPPED[name]
        inputs = shipped_inputs(name, full, batch=1 if fixed else 2, seed=1)
        free = {
            key: next((axes for start, axes in family.free.items() if key.startswith(start)), {})
            for key in inputs
        }
        model = randomize(family.model(full), seed=0, gain=family.gain)
        export_module(model, inputs, {} if fixed else free, exporter, path)
    return path
