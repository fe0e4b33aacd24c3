"""Single nodes of ONNX Runtime's own operators."""

from dataclasses import dataclass, field
from pathlib import Path

import onnx
import torch
from torch import randn


@dataclass(frozen=True)
class Fused:
    op: str
    # None leaves an input out.
    inputs: list[torch.Tensor | None]
    attributes: dict = field(default_factory=dict)
    outputs: tuple[str, ...] = ("y",)

    def named_inputs(self) -> dict[str, torch.Tensor]:
        return {f"x{i}": x for i, x in enumerate(self.inputs) if x is not None}

    def save(self, path: Path) -> Path:
        make = onnx.helper
        names = ["" if x is None else f"x{i}" for i, x in enumerate(self.inputs)]
        node = make.make_node(
            self.op, names, self.outputs, domain="com.microsoft", **self.attributes
        )
        inputs = [
            make.make_tensor_value_info(
                name, make.np_dtype_to_tensor_dtype(x.numpy().dtype), x.shape
            )
            for name, x in self.named_inputs().items()
        ]
        outputs = [make.make_tensor_value_info(name, 1, None) for name in self.outputs if name]
        opsets = [make.make_opsetid("", 18), make.make_opsetid("com.microsoft", 1)]
        graph = make.make_graph([node], self.op, inputs, outputs)
        onnx.save(make.make_model(graph, opset_imports=opsets, ir_version=10), path)
        return path


def int32(values: int | list) -> torch.Tensor:
    return torch.tensor(values, dtype=torch.int32)


def grouped_queries(tokens: int, past: int, **attributes: int) -> Fused:
    lengths = [int32([past + tokens - 1] * 2), int32(past + tokens)]
    caches = [randn(2, 2, past, 16) if past else None for _ in "kv"]
    tables = [randn(12, 8), randn(12, 8)] if attributes.get("do_rotary") else []
    return Fused(
        "GroupQueryAttention",
        [
            randn(2, tokens, 64),
            randn(2, tokens, 32),
            randn(2, tokens, 32),
            *caches,
            *lengths,
            *tables,
        ],
        {"num_heads": 4, "kv_num_heads": 2, **attributes},
        ("y", "keys", "values"),
    )


def fused_ops() -> dict[str, Fused]:
    torch.manual_seed(0)
    image = [randn(2, 4, 6, 6), randn(5, 4, 3, 3), randn(5)]
    x, mask = randn(2, 3, 16), int32([[1, 1, 1, 1, 1], [1, 1, 1, 0, 1]])
    past = [randn(2, 2, 2, 8), randn(2, 2, 2, 8)]
    leaky = {"activation": "LeakyRelu"}
    rotary = [x, torch.tensor([[0, 1, 2], [4, 5, 6]]), randn(9, 4), randn(9, 4)]
    return {
        "FusedConv with a residual": Fused(
            "FusedConv", [*image, randn(2, 5, 4, 4)], leaky | {"activation_params": [0.2]}
        ),
        "FusedConv that clips": Fused(
            "FusedConv", image, {"activation": "Clip", "activation_params": [-1.0, 2.0]}
        ),
        "FusedGemm": Fused(
            "FusedGemm",
            [randn(3, 8), randn(5, 8), randn(5)],
            leaky | {"activation_alpha": 0.3, "transB": 1},
        ),
        "SkipSimplifiedLayerNormalization": Fused(
            "SkipSimplifiedLayerNormalization",
            [x, randn(2, 3, 16), randn(16), randn(16)],
            {"epsilon": 0.01},
            ("y", "", "", "sum"),
        ),
        "RotaryEmbedding": Fused("RotaryEmbedding", rotary),
        "RotaryEmbedding, interleaved": Fused("RotaryEmbedding", rotary, {"interleaved": 1}),
        "Attention with a past": Fused(
            "Attention",
            [x, randn(16, 48) / 4, randn(48), mask, torch.stack(past)],
            {"num_heads": 2, "unidirectional": 1},
            ("y", "present"),
        ),
        "MultiHeadAttention": Fused(
            "MultiHeadAttention",
            [x, randn(2, 5, 16), randn(2, 5, 16), randn(48), mask, randn(2, 2, 3, 5)],
            {"num_heads": 2},
        ),
        "MultiHeadAttention with a past": Fused(
            "MultiHeadAttention",
            [x, randn(2, 3, 16), randn(2, 3, 16), None, None, None, *past],
            {"num_heads": 2, "unidirectional": 1},
            ("y", "keys", "values"),
        ),
        "GroupQueryAttention, prefill": grouped_queries(5, 0, do_rotary=1),
        "GroupQueryAttention, step": grouped_queries(1, 4, do_rotary=1, rotary_interleaved=1),
        "GroupQueryAttention in a window": grouped_queries(7, 0, local_window_size=3),
    }


def gpu_only_ops() -> dict[str, tuple[Fused, torch.Tensor]]:
    """Those that ONNX Runtime has no CPU kernel for, with their definition in PyTorch."""
    torch.manual_seed(0)
    functional = torch.nn.functional
    x, skip, bias = randn(2, 3, 16), randn(2, 3, 16), randn(16)
    image, weight = randn(2, 3, 3, 16), randn(16)
    normalized = functional.group_norm(image.permute(0, 3, 1, 2), 4, weight, bias)
    values, gates = (x + bias).chunk(2, -1)
    return {
        "BiasAdd": (Fused("BiasAdd", [x, bias, skip]), x + bias + skip),
        "BiasSplitGelu": (Fused("BiasSplitGelu", [x, bias]), values * functional.gelu(gates)),
        "GroupNorm": (
            Fused("GroupNorm", [image, weight, bias], {"groups": 4, "activation": 1}),
            functional.silu(normalized).permute(0, 2, 3, 1),
        ),
    }
