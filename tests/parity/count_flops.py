"""Counts a model's FLOPs from the shapes that ONNX Runtime's profiler sees, node by node."""

import json
from collections.abc import Iterator
from math import prod
from pathlib import Path

import onnx
import onnxruntime

GATES = {"RNN": 1, "GRU": 3, "LSTM": 4}


def nodes_of(graph: onnx.GraphProto) -> Iterator[onnx.NodeProto]:
    """Those of a subgraph come before the node that holds it."""
    for node in graph.node:
        for attribute in node.attribute:
            yield from nodes_of(attribute.g)
        yield node


def reads(node: onnx.NodeProto) -> set[str]:
    """The values that its result depends on. It does not depend on one whose shape it takes."""
    if node.op_type in ("Shape", "Size"):
        return set()
    return {*node.input, *(port.name for it in node.attribute for port in it.g.output)}


def multiply_adds(node: onnx.NodeProto, inputs: list[list[int]], output: list[int]) -> int:
    given = {it.name: onnx.helper.get_attribute_value(it) for it in node.attribute}
    x = inputs[0]
    match node.op_type:
        case "MatMul":
            return prod(output) * x[-1]
        case "Gemm":
            return prod(output) * x[0 if given.get("transA") else 1]
        case "Conv":
            return prod(output) * prod(inputs[1][1:])
        case "ConvTranspose":
            return prod(x) * prod(inputs[1][1:])
        case "Einsum":
            terms = given["equation"].decode().replace(" ", "").split("->")[0].split(",")
            sizes = dict(zip("".join(terms), sum(inputs, []), strict=True))
            return prod(sizes.values())
        case "RNN" | "GRU" | "LSTM":
            return prod(output) * GATES[node.op_type] * (x[-1] + given["hidden_size"])
    return 0


def count_flops(path: Path, inputs: dict, folder: Path) -> int:
    """Two for each multiply-add of a product that depends on the inputs' values."""
    model = onnx.load(path)
    varying, products = set(inputs), {}
    for number, node in enumerate(nodes_of(model.graph)):
        node.name = str(number)
        if reads(node) & varying:
            varying.update(filter(None, node.output))
            products[f"{number}_kernel_time"] = node
    options = onnxruntime.SessionOptions()
    options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_DISABLE_ALL
    options.add_session_config_entry("session.disable_prepacking", "1")
    options.enable_profiling = True
    options.profile_file_prefix = str(folder / "profile")
    session = onnxruntime.InferenceSession(model.SerializeToString(), options)
    session.run(None, inputs)
    total = 0
    for event in json.loads(Path(session.end_profiling()).read_text()):
        if event["name"] not in products:
            continue
        taken, given = (
            [shape for typed in event["args"][key] for shape in typed.values()]
            for key in ("input_type_shape", "output_type_shape")
        )
        if taken and given:
            total += 2 * multiply_adds(products[event["name"]], taken, given[0])
    return total
