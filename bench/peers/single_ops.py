"""Graphs of one op each, at the sizes that real models have them in."""

from dataclasses import dataclass, field
from typing import Any

import numpy

Shape = tuple[int, ...]
IMAGE, TOKENS, ANCHORS = (1, 64, 128, 128), (1, 512, 768), (1, 8400, 80)


@dataclass(frozen=True)
class Drawn:
    """Random values: floats from `low` to `high`, or integers or booleans if those are."""

    shape: Shape
    low: float = -2.0
    high: float = 2.0
    is_weight: bool = False


@dataclass(frozen=True)
class SingleOp:
    op: str
    # A shape stands for an input of floats, a list for a constant, and None for one left out.
    operands: list[Shape | Drawn | list[Any] | None]
    attributes: dict[str, Any] = field(default_factory=dict)
    outputs: int = 1


def weight(*shape: int) -> Drawn:
    return Drawn(shape, -0.1, 0.1, is_weight=True)


def resize(shape: Shape, scale: float, **attributes: Any) -> SingleOp:
    return SingleOp("Resize", [shape, None, [1.0, 1.0, scale, scale]], attributes)


def recurrent(op: str, gates: int, **attributes: Any) -> SingleOp:
    weights = [weight(1, gates * 256, 256), weight(1, gates * 256, 256), weight(1, gates * 512)]
    return SingleOp(op, [(128, 1, 256), *weights], {"hidden_size": 256, **attributes})


MASK = Drawn(TOKENS, False, True)
POSITIVE = Drawn(TOKENS, 0.1, 4.0)
BORDER = [0, 0, 1, 1] * 2
UNARY = "Abs Cos Elu Erf Exp Floor Gelu HardSigmoid HardSwish LeakyRelu Mish Neg Relu Round"
SINGLE_OPS = {
    **{op: SingleOp(op, [IMAGE]) for op in f"{UNARY} Sigmoid Sin Softplus Tanh".split()},
    **{op: SingleOp(op, [POSITIVE]) for op in ("Log", "Sqrt", "Reciprocal")},
    "Add": SingleOp("Add", [TOKENS, TOKENS]),
    "Mul by channel": SingleOp("Mul", [IMAGE, (1, 64, 1, 1)]),
    "Pow": SingleOp("Pow", [POSITIVE, [1.7]]),
    "PRelu": SingleOp("PRelu", [IMAGE, weight(64, 1, 1)]),
    "Clip": SingleOp("Clip", [IMAGE, [-1.0], [1.0]]),
    "Greater": SingleOp("Greater", [TOKENS, [0.5]]),
    "Where": SingleOp("Where", [MASK, TOKENS, [0.0]]),
    "Cast of booleans": SingleOp("Cast", [Drawn((1, 640, 640, 3), False, True)], {"to": 1}),
    "Resize bilinear": resize(IMAGE, 2.0, mode="linear"),
    "Resize bilinear by 8": resize((1, 21, 64, 64), 8.0, mode="linear"),
    "Resize bilinear down": resize((1, 3, 720, 1280), 0.5, mode="linear"),
    "Resize bicubic": resize((1, 3, 256, 256), 2.0, mode="cubic"),
    "Resize nearest": resize(
        IMAGE, 2.0, coordinate_transformation_mode="asymmetric", nearest_mode="floor"
    ),
    "Pad reflect": SingleOp("Pad", [IMAGE, BORDER], {"mode": "reflect"}),
    "Pad constant": SingleOp("Pad", [IMAGE, BORDER]),
    "GridSample": SingleOp("GridSample", [(1, 32, 128, 128), Drawn((1, 128, 128, 2), -1.0, 1.0)]),
    "DepthToSpace": SingleOp("DepthToSpace", [IMAGE], {"blocksize": 2, "mode": "CRD"}),
    "Transpose to channels-last": SingleOp("Transpose", [IMAGE], {"perm": [0, 2, 3, 1]}),
    "Transpose of heads": SingleOp("Transpose", [(1, 512, 12, 64)], {"perm": [0, 2, 1, 3]}),
    "Concat": SingleOp("Concat", [IMAGE, IMAGE], {"axis": 1}),
    "Slice by 2": SingleOp("Slice", [IMAGE, [0, 0], [128, 128], [2, 3], [2, 2]]),
    "ReduceSum of 4": SingleOp("ReduceSum", [(1, 100_000, 4), [2]]),
    "ReduceMax of 80": SingleOp("ReduceMax", [ANCHORS, [2]]),
    "ReduceMin of 80": SingleOp("ReduceMin", [ANCHORS, [2]]),
    "ReduceMean of channels": SingleOp("ReduceMean", [(1, 3, 512, 512), [1]]),
    "ReduceMean of pixels": SingleOp("ReduceMean", [IMAGE, [2, 3]]),
    "ReduceL2": SingleOp("ReduceL2", [TOKENS, [2]]),
    "ArgMax of channels": SingleOp("ArgMax", [(1, 21, 256, 256)], {"axis": 1}),
    "ArgMax of 80": SingleOp("ArgMax", [ANCHORS], {"axis": 2}),
    "ArgMax of words": SingleOp("ArgMax", [(8, 50257)], {"axis": 1}),
    "TopK": SingleOp("TopK", [(8, 8400), [300]], outputs=2),
    "CumSum": SingleOp("CumSum", [TOKENS, [1]]),
    "Softmax": SingleOp("Softmax", [(1, 12, 256, 256)]),
    "Softmax of 16": SingleOp("Softmax", [(1, 16, 4, 8400)], {"axis": 1}),
    "LogSoftmax": SingleOp("LogSoftmax", [(32, 32000)]),
    "LayerNormalization": SingleOp("LayerNormalization", [TOKENS, weight(768), weight(768)]),
    "RMSNormalization": SingleOp("RMSNormalization", [TOKENS, weight(768)]),
    "InstanceNormalization": SingleOp("InstanceNormalization", [IMAGE, weight(64), weight(64)]),
    "GroupNormalization": SingleOp(
        "GroupNormalization", [IMAGE, weight(64), weight(64)], {"num_groups": 8}
    ),
    "LRN": SingleOp("LRN", [(1, 96, 55, 55)], {"size": 5}),
    "RotaryEmbedding": SingleOp("RotaryEmbedding", [(1, 12, 512, 64), (1, 512, 32), (1, 512, 32)]),
    "Gather": SingleOp("Gather", [weight(30000, 768), Drawn((1, 512), 0, 30000)]),
    "GatherElements": SingleOp(
        "GatherElements", [ANCHORS, Drawn((1, 300, 80), 0, 8400)], {"axis": 1}
    ),
    "GatherND": SingleOp("GatherND", [(256, 256, 64), Drawn((10000, 2), 0, 256)]),
    "ScatterElements": SingleOp(
        "ScatterElements",
        [(4096, 64), Drawn((2048, 64), 0, 4096), (2048, 64)],
        {"reduction": "add"},
    ),
    "ScatterND": SingleOp(
        "ScatterND", [(8192, 64), Drawn((4096, 1), 0, 8192), (4096, 64)], {"reduction": "add"}
    ),
    "OneHot": SingleOp("OneHot", [Drawn((64, 128), 0, 100), [100], [0.0, 1.0]]),
    "NonZero": SingleOp("NonZero", [MASK]),
    "NonMaxSuppression": SingleOp(
        "NonMaxSuppression",
        [Drawn((1, 8400, 4), 0.0, 640.0), (1, 80, 8400), [100], [0.5], [1.9]],
    ),
    "MaxPool": SingleOp("MaxPool", [IMAGE], {"kernel_shape": [3, 3], "strides": [2, 2]}),
    "AveragePool": SingleOp("AveragePool", [IMAGE], {"kernel_shape": [2, 2], "strides": [2, 2]}),
    "ConvTranspose": SingleOp(
        "ConvTranspose",
        [(1, 128, 64, 64), weight(128, 64, 4, 4)],
        {"strides": [2, 2], "pads": [1] * 4},
    ),
    "ConvTranspose 1-D": SingleOp(
        "ConvTranspose", [(1, 128, 2048), weight(128, 64, 16)], {"strides": [8], "pads": [4, 4]}
    ),
    "Conv 3-D": SingleOp("Conv", [(1, 64, 8, 28, 28), weight(64, 64, 3, 3, 3)], {"pads": [1] * 6}),
    "Einsum": SingleOp("Einsum", [(1, 12, 256, 64)] * 2, {"equation": "bhid,bhjd->bhij"}),
    "MatMul of one row": SingleOp("MatMul", [(1, 2048), weight(2048, 8192)]),
    "LSTM": recurrent("LSTM", 4),
    "GRU": recurrent("GRU", 3, linear_before_reset=1),
}


def drawn(values: Drawn, generator: Any) -> Any:
    if isinstance(values.low, bool):
        return generator.random(values.shape) < 0.5
    if isinstance(values.low, int):
        return generator.integers(values.low, values.high, values.shape)
    return generator.uniform(values.low, values.high, values.shape).astype(numpy.float32)


def graph_of(name: str) -> tuple[Any, dict[str, Any]]:
    """The model, and its inputs."""
    from onnx import helper, numpy_helper

    case, generator = SINGLE_OPS[name], numpy.random.default_rng(0)
    names: list[str] = []
    inputs: dict[str, Any] = {}
    constants: dict[str, Any] = {}
    for index, operand in enumerate(case.operands):
        names.append("" if operand is None else f"x{index}")
        if isinstance(operand, list):
            constant = numpy.array(operand, "f4" if isinstance(operand[0], float) else "i8")
            is_scalar = case.op in ("Clip", "CumSum")
            constants[names[-1]] = constant.reshape(()) if is_scalar else constant
        elif operand is not None:
            values = operand if isinstance(operand, Drawn) else Drawn(operand)
            (constants if values.is_weight else inputs)[names[-1]] = drawn(values, generator)
    outputs = [f"y{index}" for index in range(case.outputs)]
    graph = helper.make_graph(
        [helper.make_node(case.op, names, outputs, **case.attributes)],
        name,
        [
            helper.make_tensor_value_info(key, helper.np_dtype_to_tensor_dtype(x.dtype), x.shape)
            for key, x in inputs.items()
        ],
        [helper.make_empty_tensor_value_info(output) for output in outputs],
        [numpy_helper.from_array(value, key) for key, value in constants.items()],
    )
    opset = helper.make_opsetid("", 23)
    return helper.make_model(graph, opset_imports=[opset], ir_version=11), inputs
