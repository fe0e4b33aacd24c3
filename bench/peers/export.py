"""export.py MODEL BATCH FILE...: writes files of a case. Their suffixes say which.

An image model's files all come from torchvision's graph, with the same seeded weights and images.
MiniLM's are the published ones, with seeded token ids.
"""

import os
import shutil
import subprocess
import sys
import tempfile
from functools import partial
from pathlib import Path
from typing import Any

import torch
import torchvision
from cases import write_whole
from safetensors.torch import load_file
from subjects import MINILM, MINILM_ONNX, TOKENS
from torch_models import randomize, save_weights


def load_model(name: str, weights: Path) -> Any:
    with torch.device("meta"):
        model = torchvision.models.get_model(name)
    if not weights.exists():
        return randomize(model.to_empty(device="cpu"), seed=0)
    model.load_state_dict(load_file(weights), assign=True)
    return model.eval()


def write_ncnn(model: Any, images: Any, path: Path) -> None:
    import pnnx

    with tempfile.TemporaryDirectory(dir=path.parent) as folder:
        # pnnx reads TorchScript, whose tracer PyTorch no longer exports.
        torch.jit._trace.trace(model, images[:1], check_trace=False).save(f"{folder}/model.pt")
        outputs = [f"ncnnparam={path}", f"ncnnbin={path.with_suffix('.bin')}"]
        command = [pnnx.EXEC_PATH, "model.pt", "inputshape=[1,3,224,224]", "fp16=0", *outputs]
        subprocess.run(
            command, cwd=folder, check=True, env=os.environ | {"ORT_DISABLE_TELEMETRY": "1"}
        )


def write(model: Any, images: Any, path: Path) -> None:
    match path.suffix:
        case ".safetensors":
            save_weights(model, path)
        case ".images":
            images.numpy().tofile(path)
        case ".logits":
            model(images).numpy().tofile(path)
        case ".onnx":
            # Opset 20 has GELU and layer normalisation as single ops.
            torch.onnx.export(
                model, (images,), path, input_names=["images"], opset_version=20, dynamo=False
            )
        case ".param":
            write_ncnn(model, images, path)
        case _:
            sys.exit(f"{path.name}: unknown kind of file")


def write_minilm(batch: int, path: Path) -> None:
    import huggingface_hub
    import transformers

    model = transformers.AutoModel.from_pretrained(MINILM).eval()
    seeded = torch.Generator().manual_seed(0)
    ids = torch.randint(model.config.vocab_size, (batch, TOKENS), generator=seeded)
    match path.suffix:
        case ".logits":
            model(ids).last_hidden_state.numpy().tofile(path)
        case ".onnx":
            shutil.copyfile(huggingface_hub.hf_hub_download(MINILM_ONNX, "onnx/model.onnx"), path)
        case ".param":
            sys.exit("only image models are converted for ncnn")
        case _:
            write(model, ids, path)


def main() -> None:
    name, batch, *paths = sys.argv[1:]
    # PyTorch's fused attention op is one that no converter knows.
    torch.backends.mha.set_fastpath_enabled(False)
    torch.set_grad_enabled(False)
    if name == "minilm":
        write_file = partial(write_minilm, int(batch))
    else:
        model = load_model(name, Path(paths[0]).with_name("model.safetensors"))
        images = torch.randn(int(batch), 3, 224, 224, generator=torch.Generator().manual_seed(0))
        write_file = partial(write, model, images)
    for path in map(Path, paths):
        write_whole(path, write_file)


if __name__ == "__main__":
    main()
