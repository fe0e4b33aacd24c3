"""Each peer with its best settings. A process imports only the one that it runs."""

import os
import sys
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any

from subjects import MINILM


@dataclass(frozen=True)
class Job:
    model: str
    file: Path
    inputs: dict[str, Any]
    threads: int


Run = Callable[[], object]
# A version, and what turns a job into a function that gives its logits.
Runtime = tuple[str, Callable[[Job], Run]]


def onnx_runtime() -> Runtime:
    os.environ["ORT_DISABLE_TELEMETRY"] = "1"
    import onnxruntime

    onnxruntime.disable_telemetry_events()

    def load(job: Job) -> Run:
        options = onnxruntime.SessionOptions()
        options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_ENABLE_ALL
        options.intra_op_num_threads = job.threads
        options.inter_op_num_threads = 1
        options.add_session_config_entry("session.set_denormal_as_zero", "1")
        shape = next(iter(job.inputs.values())).shape
        if job.model == "minilm":
            options.add_free_dimension_override_by_name("batch_size", shape[0])
            options.add_free_dimension_override_by_name("sequence_length", shape[1])
        session = onnxruntime.InferenceSession(job.file, options, ["CPUExecutionProvider"])
        return lambda: session.run(None, job.inputs)[0]

    return onnxruntime.__version__, load


def import_openvino() -> Any:
    # The model converter reports its own import. Without it, `openvino` is the runtime alone.
    modules: dict[str, Any] = sys.modules
    modules["openvino.tools.ovc"] = modules["openvino_telemetry"] = None
    import openvino

    return openvino


def open_vino(pinned: bool, own_precision: bool = False) -> Runtime:
    """Left to itself, it computes in bf16 where the CPU can."""
    openvino = import_openvino()

    def load(job: Job) -> Run:
        settings = {
            "PERFORMANCE_HINT": "LATENCY",
            "NUM_STREAMS": "1",
            "INFERENCE_NUM_THREADS": job.threads,
            "ENABLE_CPU_PINNING": pinned,
            "CPU_DENORMALS_OPTIMIZATION": True,
        }
        if not own_precision:
            settings["INFERENCE_PRECISION_HINT"] = "f32"
        core = openvino.Core()
        graph = core.read_model(job.file)
        graph.reshape({name: list(values.shape) for name, values in job.inputs.items()})
        # It prefers one thread a core, and uses fewer threads than asked where cores are few.
        for siblings in (False, True):
            settings["ENABLE_HYPER_THREADING"] = siblings
            compiled = core.compile_model(graph, "CPU", settings)
            threads = compiled.get_property("INFERENCE_NUM_THREADS")
            if threads == job.threads:
                request = compiled.create_infer_request()
                return lambda: request.infer(job.inputs, share_inputs=True, share_outputs=True)[0]
        sys.exit(f"it takes {threads} threads when given {job.threads}")

    return openvino.__version__.split("-")[0], load


def tencent_ncnn() -> Runtime:
    import ncnn

    def load(job: Job) -> Run:
        net = ncnn.Net()
        net.opt.num_threads = job.threads
        net.opt.use_vulkan_compute = False
        net.opt.use_fp16_packed = net.opt.use_fp16_storage = net.opt.use_fp16_arithmetic = False
        net.opt.use_bf16_storage = False
        if net.load_param(str(job.file)) or net.load_model(str(job.file.with_suffix(".bin"))):
            sys.exit("it cannot load the graph that pnnx made")

        def classify(image: Any) -> object:
            extractor = net.create_extractor()
            extractor.input("in0", ncnn.Mat(image))
            status, logits = extractor.extract("out0")
            if status:
                sys.exit(f"its run ends with status {status}")
            return logits.numpy().copy()

        # Its graphs take one image at a time.
        return lambda: [classify(image) for image in job.inputs["images"]]

    return ncnn.__version__, load


def py_torch(channels_last: bool) -> Runtime:
    import torch
    import torchvision
    from safetensors.torch import load_file

    def load_minilm(job: Job) -> Run:
        import transformers

        model = transformers.AutoModel.from_pretrained(MINILM, add_pooling_layer=False).eval()
        for parameter in model.parameters():
            parameter.data = parameter.data.clone()
        inputs = {name: torch.from_numpy(values) for name, values in job.inputs.items()}

        def run() -> object:
            with torch.inference_mode():
                return model(**inputs).last_hidden_state.numpy()

        return run

    def load(job: Job) -> Run:
        torch.set_num_threads(job.threads)
        torch.set_flush_denormal(True)
        if job.model == "minilm":
            return load_minilm(job)
        with torch.device("meta"):
            model = torchvision.models.get_model(job.model)
        # Copies, since tensors in a mapped file are not aligned as PyTorch's own are.
        weights = {name: tensor.clone() for name, tensor in load_file(job.file).items()}
        model.load_state_dict(weights, assign=True)
        layout = torch.channels_last if channels_last else torch.contiguous_format
        model = model.eval().to(memory_format=layout)
        images = torch.from_numpy(job.inputs["images"]).contiguous(memory_format=layout)

        def run() -> object:
            with torch.inference_mode():
                return model(images).numpy()

        return run

    return torch.__version__, load


RUNTIMES: dict[str, Callable[[], Runtime]] = {
    "onnxruntime": onnx_runtime,
    "openvino": partial(open_vino, pinned=False),
    "openvino:pinned": partial(open_vino, pinned=True),
    "openvino:own_precision": partial(open_vino, pinned=False, own_precision=True),
    "ncnn": tencent_ncnn,
    "pytorch": partial(py_torch, channels_last=False),
    "pytorch:channels_last": partial(py_torch, channels_last=True),
}
