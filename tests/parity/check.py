"""Compares profile_models with PyTorch. tests/parity/run starts it."""

import sys
from functools import partial
from pathlib import Path

import numpy as np
import skimage.data
import timm
import torch
import torchvision
import transformers
from harness import EVERY_WAY, ONCE, TUNED, Subject, run_checks
from huggingface_hub import snapshot_download
from PIL import Image
from torch_models import logits_of, randomize, save_weights

# In the public domain or under CC0, and part of scikit-image's package.
PHOTOS = [Path(skimage.data.__file__).parent / name for name in ("coffee.png", "rocket.jpg")]
# A crop may lie one pixel from the library's, which moves a probability a little.
PROBABILITY_TOLERANCE = 0.03


def load_published(repository, folder):
    """The model, its library's own preprocessing, and its labels if it has any."""
    if repository.startswith("timm/"):
        model = timm.create_model(f"local-dir:{folder}", pretrained=True).eval()
        return model, timm.data.create_transform(**timm.data.resolve_model_data_config(model)), {}
    model = transformers.AutoModelForImageClassification.from_pretrained(folder).eval()
    processor = transformers.AutoImageProcessor.from_pretrained(folder)

    def preprocess(photo):
        return processor(photo, return_tensors="pt").pixel_values[0]

    return model, preprocess, model.config.id2label


def published(repository, name, check):
    folder = Path(snapshot_download(repository, allow_patterns=["*.safetensors", "*.json"]))
    model, preprocess, labels = load_published(repository, folder)
    subject = Subject(model, name, folder)
    check.logits(subject, (1, 224, 224), EVERY_WAY)

    images = torch.stack([preprocess(Image.open(photo).convert("RGB")) for photo in PHOTOS])
    expected = logits_of(model, images).softmax(-1)
    result = check.profile(*subject.flags(), *ONCE, *(f"--image={photo}" for photo in PHOTOS))
    for photo, theirs, ours in zip(PHOTOS, expected, result["predictions"], strict=True):
        index, probability, top = int(theirs.argmax()), float(theirs.max()), ours[0]
        ok = top["index"] == index and (not labels or top["label"] == labels[index])
        check.record(
            photo.name,
            ok and abs(top["probability"] - probability) <= PROBABILITY_TOLERANCE,
            f"class {top['index']} at {top['probability']:.4f}, "
            f"the library's {index} at {probability:.4f}",
        )


def random_model(make, dtype=torch.float32):
    """Skips the library's own initialisation, which takes longer than the rest of a check."""
    with torch.device("meta"):
        model = make()
    return randomize(model.to_empty(device="cpu"), seed=1, dtype=dtype)


def as_file(check, name, make, dtype=torch.float32, rename=str):
    model = random_model(make, dtype)
    path = save_weights(model, check.folder / "weights.safetensors", dtype, rename)
    return Subject(model, name, path)


def as_transformers_folder(check, name, config, dtype=torch.float32, **options):
    make = partial(transformers.AutoModelForImageClassification.from_config, config)
    model = random_model(make, dtype)
    model.to(dtype).save_pretrained(check.folder / "model", **options)
    return Subject(model.float(), name, check.folder / "model")


def in_data_parallel(key):
    return "module." + key


def torchvision_resnet18(check):
    check.logits(as_file(check, "resnet18", torchvision.models.resnet18), (5, 224, 224), EVERY_WAY)


def torchvision_resnet50_f16_module_prefix(check):
    make = partial(torchvision.models.resnet50, num_classes=37)
    check.logits(as_file(check, "resnet50", make, torch.float16, in_data_parallel), (3, 97, 131))


def timm_resnet50(check):
    check.logits(as_file(check, "resnet50", timm.models.resnet50), (3, 224, 224))


def transformers_resnet18_bf16(check):
    config = transformers.ResNetConfig(
        layer_type="basic", depths=[2, 2, 2, 2], hidden_sizes=[64, 128, 256, 512], num_labels=10
    )
    check.logits(as_transformers_folder(check, "resnet18", config, torch.bfloat16), (7, 33, 65))


def transformers_resnet50_shards(check):
    config = transformers.ResNetConfig(num_labels=3)
    subject = as_transformers_folder(check, "resnet50", config, max_shard_size="30MB")
    check.logits(subject, (3, 160, 160))


def torchvision_vit(check):
    subject = as_file(check, "vit_b_16", torchvision.models.vit_b_16)
    check.logits(subject, (3, 224, 224), [TUNED])
    check.logits(subject, (1, 96, 96))


def torchvision_vit_old_names_bf16_module_prefix(check):
    def rename(key):
        key = key.replace(".mlp.0.", ".mlp.linear_1.")
        return in_data_parallel(key.replace(".mlp.3.", ".mlp.linear_2."))

    make = partial(torchvision.models.vit_b_16, image_size=64, num_classes=21)
    check.logits(as_file(check, "vit_b_16", make, torch.bfloat16, rename), (5, 64, 64))


def timm_vit_folder(check):
    options = {"num_classes": 100, "dynamic_img_size": True}
    model = random_model(partial(timm.create_model, "vit_base_patch16_224", **options))
    timm.models.save_for_hf(model, check.folder / "model", safe_serialization=True)
    subject = Subject(model, "vit_b_16", check.folder / "model")
    check.logits(subject, (1, 224, 224), [TUNED])
    check.logits(subject, (3, 48, 272))


def transformers_vit_f16_shards_epsilon(check):
    config = transformers.ViTConfig(num_labels=5, layer_norm_eps=1e-3)
    subject = as_transformers_folder(
        check, "vit_b_16", config, torch.float16, max_shard_size="50MB"
    )
    check.logits(subject, (3, 256, 64))


def transformers_vit_state_dict(check):
    make = partial(transformers.ViTForImageClassification, transformers.ViTConfig(image_size=96))
    check.logits(as_file(check, "vit_b_16", make, rename=in_data_parallel), (3, 96, 96))


def torchvision_vit_large_bf16(check):
    subject = as_file(check, "vit_l_16", torchvision.models.vit_l_16, torch.bfloat16)
    check.logits(subject, (1, 224, 224), [TUNED])


def percentiles(check):
    for count in (1, 2, 37):
        flags = ["--model", "resnet18", "--batch-sizes", 1, "--input-size", 32]
        result = check.profile(*flags, "--warmup", 0, "--iterations", count)
        samples = np.array(result["samples_ms"])
        expected = {f"p{rank}": np.percentile(samples, rank) for rank in (50, 90, 95, 99)}
        expected |= {"mean": samples.mean(), "min": samples.min(), "max": samples.max()}
        error = max(abs(result["latency_ms"][key] / value - 1) for key, value in expected.items())
        counted = len(samples) == result["latency_ms"]["samples"] == count
        check.record(
            f"{len(samples)} of {count} samples", counted and error < 1e-9, f"error {error:.1e}"
        )


PUBLISHED = {
    "timm/resnet18.a1_in1k": "resnet18",
    "timm/resnet50.a1_in1k": "resnet50",
    "microsoft/resnet-50": "resnet50",
    "google/vit-base-patch16-224": "vit_b_16",
}
OTHERS = [
    torchvision_resnet18,
    torchvision_resnet50_f16_module_prefix,
    timm_resnet50,
    transformers_resnet18_bf16,
    transformers_resnet50_shards,
    torchvision_vit,
    torchvision_vit_old_names_bf16_module_prefix,
    timm_vit_folder,
    transformers_vit_f16_shards_epsilon,
    transformers_vit_state_dict,
    torchvision_vit_large_bf16,
    percentiles,
]


def main(program, *words):
    transformers.logging.set_verbosity_error()
    transformers.logging.disable_progress_bar()
    checks = {source: partial(published, source, name) for source, name in PUBLISHED.items()}
    checks |= {function.__name__: function for function in OTHERS}
    return run_checks(Path(program), checks, words)


if __name__ == "__main__":
    sys.exit(main(*sys.argv[1:]))
