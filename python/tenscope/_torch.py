"""A PyTorch module as a model, by way of ONNX. Only `from_torch` imports PyTorch."""

import contextlib
import importlib.util
import inspect
import sys
import warnings
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any

import numpy as np

from tenscope._errors import ExportError, InvalidInput, Unavailable
from tenscope._model import Arrays, Model, load_model
from tenscope._samples import as_numpy
from tenscope._scratch import ScratchFolder

# Of the largest output. Rounding stays a hundred times below it, and a wrong graph far above.
_TOLERANCE = 1e-3


def is_torch_module(value: object) -> bool:
    torch = sys.modules.get("torch")
    return torch is not None and isinstance(value, torch.nn.Module)


def named_examples(module: Any, inputs: Arrays) -> dict[str, Any]:
    """By the model's input names: the keywords, "input", or the parameters of `forward`."""
    import torch

    if not isinstance(inputs, Mapping):
        values = inputs if isinstance(inputs, tuple | list) else [inputs]
        names = list(inspect.signature(module.forward).parameters)
        if len(values) == 1:
            names = ["input"]
        elif len(names) < len(values) or "args" in names:
            names = [f"input_{index}" for index in range(len(values))]
        inputs = dict(zip(names, values, strict=False))
    for name, value in inputs.items():
        if not isinstance(value, torch.Tensor | np.ndarray):
            raise InvalidInput(f"the example for {name} is {type(value).__name__}, not a tensor")
    # The exporters put keywords in the order of the parameters.
    order = [*inspect.signature(module.forward).parameters, *inputs]
    return {name: torch.as_tensor(inputs[name]) for name in sorted(inputs, key=order.index)}


@contextlib.contextmanager
def _for_inference(module: Any) -> Iterator[None]:
    import torch

    modes = {part: part.training for part in module.modules()}
    had_fast_path = torch.backends.mha.get_fastpath_enabled()
    torch.backends.mha.set_fastpath_enabled(False)  # an op that no exporter knows
    module.eval()
    try:
        with torch.no_grad():
            yield
    finally:
        torch.backends.mha.set_fastpath_enabled(had_fast_path)
        for part, training in modes.items():
            part.training = training


def _tensors_in(value: Any) -> list[Any]:
    if isinstance(value, Mapping):
        value = list(value.values())
    if isinstance(value, tuple | list):
        return [tensor for item in value for tensor in _tensors_in(item)]
    return [value] if hasattr(value, "detach") else []


class _Export:
    def __init__(self, module: Any, inputs: Arrays) -> None:
        self.module = module
        self.by_keyword = isinstance(inputs, Mapping)
        self.examples = named_examples(module, inputs)

    def arguments(self, examples: dict[str, Any]) -> tuple[tuple[Any, ...], dict[str, Any]]:
        return ((), examples) if self.by_keyword else (tuple(examples.values()), {})

    def expected(self, examples: dict[str, Any]) -> list[Any]:
        args, kwargs = self.arguments({name: value.clone() for name, value in examples.items()})
        return [as_numpy(tensor) for tensor in _tensors_in(self.module(*args, **kwargs))]

    def doubled(self) -> dict[str, Any] | None:
        """With twice the batch, if the first axis looks like one and the module takes that."""
        import torch

        if len({value.shape[:1] for value in self.examples.values()} - {()}) != 1:
            return None
        twice = {k: torch.cat([v, v]) if v.ndim > 0 else v for k, v in self.examples.items()}
        try:
            self.expected(twice)
        except Exception:  # a module may refuse a batch with any exception
            return None
        return twice

    def write(self, path: Path, examples: dict[str, Any], free_batch: bool, dynamo: bool) -> None:
        import torch

        free = {k: {0: "batch"} if free_batch and v.ndim > 0 else {} for k, v in examples.items()}
        options: dict[str, Any] = {"dynamic_axes": free}
        if dynamo:
            options = {"dynamic_shapes": free if self.by_keyword else tuple(free.values())}
        if len(self.expected(examples)) == 1:
            options["output_names"] = ["output"]
        args, kwargs = self.arguments(examples)
        with warnings.catch_warnings():
            warnings.simplefilter("ignore")  # the check against PyTorch says more than they do
            torch.onnx.export(
                self.module,
                args,
                path,
                kwargs=kwargs,
                input_names=list(examples),
                dynamo=dynamo,
                verbose=False,
                **options,
            )

    def check(self, model: Model, examples: dict[str, Any]) -> None:
        result = model.run({name: as_numpy(examples[name]) for name in model.input_names})
        outputs = list(result.values()) if isinstance(result, dict) else [result]
        expected = self.expected(examples)
        shapes = [[list(array.shape) for array in side] for side in (outputs, expected)]
        if shapes[0] != shapes[1]:
            raise ExportError(f"the export gives {shapes[0]}, but PyTorch {shapes[1]}")
        for name, got, wanted in zip(model.output_names, outputs, expected, strict=True):
            exact = wanted.astype(np.float64)
            scale = np.abs(exact[np.isfinite(exact)]).max(initial=0)
            if not np.allclose(got, exact, rtol=0, atol=_TOLERANCE * scale, equal_nan=True):
                raise ExportError(
                    f"{name} differs from PyTorch's by {np.abs(got - exact).max():.3g}, where "
                    f"the largest value is {scale:.3g}"
                )

    def to(self, path: Path) -> None:
        """Tries torch.export and then the tracing exporter, which takes some that it refuses."""
        doubled = self.doubled()
        problems = []
        for dynamo in True, False:
            try:
                # torch.export takes a size of 1 for a constant.
                self.write(path, doubled or self.examples, doubled is not None, dynamo)
                model = load_model(path)
                for examples in filter(None, [self.examples, doubled]):
                    self.check(model, examples)
                return
            except Exception as error:  # the exporters raise every kind
                problems.append(error)
        first, second = (str(error.__cause__ or error).strip().split("\n")[0] for error in problems)
        message = f"{path.stem}: with torch.export: {first}; with tracing: {second}"
        raise ExportError(message.replace(f"{path}: ", "")) from problems[0]


def from_torch(module: Any, inputs: Arrays, *, name: str | None = None, **options: Any) -> Model:
    """Exports the module in eval mode, and checks the export against PyTorch on `inputs`.

    They are an example of the module's arguments: a tensor, a tuple, or a dict of keywords. The
    first axis becomes a free batch, if the module allows. `options` are those of `load_model`.
    """
    if not is_torch_module(module):
        raise InvalidInput(f"expected a torch.nn.Module, not {type(module).__name__}")
    if importlib.util.find_spec("onnxscript") is None:
        raise Unavailable("PyTorch's exporter needs another package: pip install onnxscript")
    files = ScratchFolder()
    path = files.path / f"{type(module).__name__}.onnx"
    with _for_inference(module):
        export = _Export(module, inputs)
        export.expected(export.examples)  # so that the module's own error is seen as it is
        export.to(path)
    native = load_model(path, **options)._native
    return Model(native.with_name(name) if name else native, files)
