"""export_int8.py MODEL BATCH PHOTOS FILE...: writes files of an int8 case, by their suffixes.

All start from one ONNX graph with published weights. Each peer quantises it with its own tool, on
the samples that tenscope calibrates on, and none is scored on those.
"""

import csv
import os
import shutil
import sys
import tempfile
from functools import cached_property
from pathlib import Path
from pydoc_data.topics import topics
from typing import Any

import numpy
from cases import write_whole
from runtimes import import_openvino
from subjects import MINILM, MINILM_ONNX, PUBLISHED, TOKENS, as_inputs

CALIBRATION_SAMPLES = 64
MOST_PASSAGES = 200
TRANSFORMERS = {"vit_b_16": "vit", "minilm": "bert"}


class Exporter:
    def __init__(self, model: str, batch: int, photos: Path, folder: Path) -> None:
        self.model, self.batch, self.photos = model, batch, photos
        self.graph = folder / "model.onnx"

    @cached_property
    def network(self) -> Any:
        import timm
        import transformers

        if self.model == "vit_b_16":
            load = transformers.AutoModelForImageClassification.from_pretrained
            return load(PUBLISHED[self.model], attn_implementation="eager").eval()
        return timm.create_model(f"hf-hub:{PUBLISHED[self.model]}", pretrained=True).eval()

    @cached_property
    def labelled(self) -> list[list[str]]:
        with (self.photos / "labels.csv").open(encoding="utf-8-sig") as file:
            return list(csv.reader(file))[1:]

    @cached_property
    def samples(self) -> Any:
        import timm
        import transformers
        from PIL import Image

        if self.model == "minilm":
            tokenizer = transformers.AutoTokenizer.from_pretrained(MINILM)
            words = " ".join(topics.values()).split()
            passages = [" ".join(words[i : i + TOKENS]) for i in range(0, len(words), TOKENS)]
            ids = tokenizer(passages[:MOST_PASSAGES], truncation=True, max_length=TOKENS)
            return numpy.array(ids["input_ids"], numpy.int64)
        config = {"mean": [0.5] * 3, "std": [0.5] * 3, "crop_pct": 1.0, "crop_mode": "squash"}
        if self.model != "vit_b_16":
            config = timm.data.resolve_model_data_config(self.network)
        prepare = timm.data.create_transform(**config)
        files = (self.photos / name for name, _ in self.labelled)
        return numpy.stack([prepare(Image.open(file).convert("RGB")) for file in files])

    def split(self, values: Any) -> tuple[Any, Any]:
        """Those for calibration, from all over the set, and the others."""
        count = min(CALIBRATION_SAMPLES, len(values) // 4)
        taken = numpy.arange(len(values)) * count % len(values) < count
        return values[taken], values[~taken]

    def one_by_one(self, samples: Any) -> list[dict[str, Any]]:
        return [as_inputs(self.model, sample[None]) for sample in samples]

    def in_fp32(self, samples: Any) -> Any:
        import onnxruntime

        session = onnxruntime.InferenceSession(self.graph)
        return numpy.stack([session.run(None, inputs)[0] for inputs in self.one_by_one(samples)])

    def write_graph(self, path: Path) -> None:
        import huggingface_hub
        import torch

        if self.model == "minilm":
            shutil.copyfile(huggingface_hub.hf_hub_download(MINILM_ONNX, "onnx/model.onnx"), path)
            return
        torch.onnx.export(
            self.network,
            (torch.zeros(2, 3, 224, 224),),
            path,
            input_names=["images"],
            dynamic_axes={"images": {0: "batch_size"}},
            opset_version=20,
            dynamo=False,
        )

    def write_for_onnx_runtime(self, path: Path, fused: bool) -> None:
        from onnxruntime import quantization
        from onnxruntime.transformers.optimizer import optimize_model

        with tempfile.TemporaryDirectory() as folder:
            ready = Path(folder, "ready.onnx")
            if fused:
                kind = TRANSFORMERS[self.model]
                optimize_model(str(self.graph), kind, opt_level=0).save_model_to_file(str(ready))
            else:
                quantization.quant_pre_process(self.graph, ready, skip_symbolic_shape=True)
            if self.model in TRANSFORMERS:
                floats = {"DefaultTensorType": 1}
                kinds = ["MatMul", "Attention"]
                quantization.quantize_dynamic(
                    ready, path, kinds, per_channel=True, extra_options=floats
                )
                return
            batches = iter(self.one_by_one(self.split(self.samples)[0]))
            reader = type("Reader", (), {"get_next": lambda _: next(batches, None)})()
            unsigned = quantization.QuantType.QUInt8
            quantization.quantize_static(
                ready, path, reader, per_channel=True, activation_type=unsigned
            )

    def write_for_openvino(self, path: Path) -> None:
        openvino = import_openvino()
        import nncf

        samples = self.one_by_one(self.split(self.samples)[0])
        quantized = nncf.quantize(
            openvino.Core().read_model(self.graph),
            nncf.Dataset(samples),
            subset_size=len(samples),
            model_type=nncf.ModelType.TRANSFORMER if self.model in TRANSFORMERS else None,
        )
        openvino.save_model(quantized, path, compress_to_fp16=False)

    def write(self, path: Path) -> None:
        from safetensors.numpy import save_file

        match "".join(path.suffixes):
            case ".onnx":
                self.write_graph(path)
            case ".int8.onnx" | ".fused.onnx" as suffix:
                self.write_for_onnx_runtime(path, fused=suffix == ".fused.onnx")
            case ".xml":
                self.write_for_openvino(path)
            case ".calibration":
                save_file(as_inputs(self.model, self.split(self.samples)[0]), path)
            case ".samples":
                self.split(self.samples)[1].tofile(path)
            case ".expected":
                self.in_fp32(self.split(self.samples)[1]).tofile(path)
            case ".labels":
                self.split(numpy.array([int(row[1]) for row in self.labelled]))[1].tofile(path)
            case ".images":
                self.samples[: self.batch].tofile(path)
            case ".logits":
                self.in_fp32(self.samples[: self.batch]).tofile(path)
            case _:
                sys.exit(f"{path.name}: unknown kind of file")


def main() -> None:
    os.environ["ORT_DISABLE_TELEMETRY"] = "1"
    model, batch, photos, *names = sys.argv[1:]
    exporter = Exporter(model, int(batch), Path(photos), Path(names[0]).parent)
    for path in [exporter.graph, *map(Path, names)]:
        if not path.exists():
            write_whole(path, exporter.write)


if __name__ == "__main__":
    main()
