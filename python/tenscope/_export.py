"""Writing a PyTorch module as an ONNX file that is checked against the module."""

import inspect
import warnings
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np
import torch

from tenscope._errors import ExportError, InvalidInput
from tenscope._model import Arrays, load_model
from tenscope._samples import as_numpy, is_array

# Of the largest output. Rounding stays a hundred times below it, and a wrong graph far above.
_TOLERANCE = 1e-3
# Tensors by the model's input names.
_Examples = dict[str, Any]


def _outputs_in(value: Any, name: str = "output") -> dict[str, Any]:
    """In order, and named by their keys or places."""
    if isinstance(value, Mapping):
        prefix = "" if name == "output" else f"{name}."
        parts = [_outputs_in(item, f"{prefix}{key}") for key, item in value.items()]
    elif isinstance(value, tuple | list):
        parts = [_outputs_in(item, f"{name}_{index}") for index, item in enumerate(value)]
    else:
        return {name: as_numpy(value)} if is_array(value) else {}
    return {key: array for part in parts for key, array in part.items()}


def _mismatch(got: Any, wanted: Any) -> str | None:
    if got.shape != wanted.shape:
        return f"is {list(got.shape)}, but PyTorch's is {list(wanted.shape)}"
    exact = wanted.astype(np.float64)
    scale = np.abs(exact[np.isfinite(exact)]).max(initial=0)
    if np.allclose(got, exact, rtol=0, atol=_TOLERANCE * scale, equal_nan=True):
        return None
    return f"differs from PyTorch's by {np.abs(got - exact).max():.3g}, in values up to {scale:.3g}"


def _first_line(error: BaseException) -> str:
    return str(error.__cause__ or error).strip().split("\n")[0]


class Export:
    def __init__(self, module: Any, inputs: Arrays, input_names: Sequence[str] | None) -> None:
        self._module = module
        self._by_keyword = isinstance(inputs, Mapping)
        parameters = inspect.signature(module.forward).parameters
        if isinstance(inputs, Mapping):
            # A decoder's cache is an object that no exporter takes.
            given = {"use_cache": False} if "use_cache" in parameters else {}
            given |= inputs
            order = [*parameters, *given]  # as the exporters put keywords
            self._arguments = {key: given[key] for key in sorted(given, key=order.index)}
        else:
            values = inputs if isinstance(inputs, tuple | list) else [inputs]
            self._arguments = self._named(values, list(parameters), input_names)
        for key, value in self._arguments.items():
            if not is_array(value) and not isinstance(value, bool | int | float | str | None):
                kind = type(value).__name__
                raise InvalidInput(f"{key} is a {kind}, but must be a tensor or a plain value")
        self._examples = {k: torch.as_tensor(v) for k, v in self._arguments.items() if is_array(v)}
        for tensor in [*self._examples.values(), *module.parameters()]:
            if tensor.is_floating_point() and tensor.dtype != torch.float32:
                raise InvalidInput(
                    f"the module or an input holds {tensor.dtype}: call .float() on both, and ask "
                    "tenscope for the precision to run in"
                )

    @staticmethod
    def _named(values: Sequence[Any], keys: list[str], names: Sequence[str] | None) -> _Examples:
        count = sum(map(is_array, values))
        if len(keys) < len(values) or "args" in keys:
            keys = [f"input_{index}" for index in range(len(values))]
        if names is None and count == 1:
            names = ["input"]
        if names is not None and len(names) != count:
            raise InvalidInput(f"the model's inputs are {list(names)}, but {count} are given")
        renamed = iter(names or ())
        return {
            next(renamed, key) if is_array(value) else key: value
            for key, value in zip(keys, values, strict=False)
        }

    def _call_with(self, examples: _Examples) -> tuple[tuple[Any, ...], dict[str, Any]]:
        # Copies, since a module may write into its inputs.
        arguments = self._arguments | {key: value.clone() for key, value in examples.items()}
        return ((), arguments) if self._by_keyword else (tuple(arguments.values()), {})

    def _expected(self, examples: _Examples) -> dict[str, Any]:
        args, kwargs = self._call_with(examples)
        return _outputs_in(self._module(*args, **kwargs))

    def _doubled(self) -> _Examples | None:
        """With twice the batch, if the module treats the first axis as one of separate samples."""
        one = self._examples
        if len({value.shape[:1] for value in one.values()} - {()}) != 1:
            return None
        other = {k: v.roll(1, -1) if v.ndim > 1 else v for k, v in one.items()}
        both = {k: torch.cat([v, other[k]]) if v.ndim > 0 else v for k, v in one.items()}
        try:
            first, second, whole = (list(self._expected(it).values()) for it in (one, other, both))
        except Exception:  # a module may refuse a batch with any exception
            return None
        for a, b, together in zip(first, second, whole, strict=False):
            is_stacked = a.ndim > 0 and together.shape == (2 * len(a), *a.shape[1:])
            if is_stacked and a.shape == b.shape and _mismatch(together, np.concatenate([a, b])):
                return None
        return both

    def _export(self, path: Path, doubled: _Examples | None, dynamo: bool) -> None:
        examples = doubled or self._examples  # torch.export takes a size of 1 for a constant
        free = {key: {0: "batch"} for key, value in (doubled or {}).items() if value.ndim > 0}
        options: dict[str, Any] = {"dynamic_axes": free} if free else {}
        if dynamo and free:
            shapes = {key: free.get(key) for key in self._arguments}
            options = {"dynamic_shapes": shapes if self._by_keyword else tuple(shapes.values())}
        args, kwargs = self._call_with(examples)
        with warnings.catch_warnings():
            warnings.simplefilter("ignore")  # the check against PyTorch says more than they do
            torch.onnx.export(
                self._module,
                args,
                path,
                kwargs=kwargs,
                input_names=list(examples),
                output_names=list(self._expected(examples)),
                dynamo=dynamo,
                verbose=False,
                **options,
            )

    def _check(self, path: Path, all_examples: list[_Examples]) -> None:
        model = load_model(path)
        for examples in all_examples:
            result = model.run({name: as_numpy(examples[name]) for name in model.input_names})
            outputs = list(result.values()) if isinstance(result, dict) else [result]
            expected = self._expected(examples)
            if len(outputs) != len(expected):
                raise ExportError(f"it gives {len(outputs)} outputs, but PyTorch {len(expected)}")
            for got, (name, wanted) in zip(outputs, expected.items(), strict=True):
                if problem := _mismatch(got, wanted):
                    raise ExportError(f"{name} {problem}")

    def write(self, path: Path) -> None:
        """Tries torch.export and then tracing, each with a free batch before a fixed one."""
        self._expected(self._examples)  # so that the module's own error is seen as it is
        doubled = self._doubled()
        problems: dict[bool, Exception] = {}
        for larger in [doubled, None] if doubled else [None]:
            for dynamo in True, False:
                try:
                    self._export(path, larger, dynamo)
                    self._check(path, [self._examples, *([larger] if larger else [])])
                    return
                except Exception as error:  # the exporters raise every kind
                    problems[dynamo] = error
        first, second = map(_first_line, problems.values())
        message = f"{path.stem}: with torch.export: {first}; with tracing: {second}"
        raise ExportError(message.replace(f"{path}: ", "")) from problems[True]
