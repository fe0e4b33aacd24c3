"""A PyTorch module as a model. PyTorch is imported only once there is one."""

import contextlib
import importlib.util
import json
import sys
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any

from tenscope._errors import InvalidInput, Unavailable
from tenscope._model import Arrays, Model, load_model
from tenscope._scratch import ScratchFolder

_PREPROCESSING_KEYS = "input_size", "mean", "std", "crop_pct", "crop_mode", "interpolation"


def is_torch_module(value: object) -> bool:
    torch = sys.modules.get("torch")
    return torch is not None and isinstance(value, torch.nn.Module)


def _unwrapped(module: Any) -> Any:
    import torch

    if isinstance(module, torch.nn.DataParallel | torch.nn.parallel.DistributedDataParallel):
        return _unwrapped(module.module)
    return _unwrapped(module._orig_mod) if hasattr(module, "_orig_mod") else module


@contextlib.contextmanager
def _for_inference(module: Any) -> Iterator[None]:
    import torch

    modes = {part: part.training for part in module.modules()}
    had_fast_path = torch.backends.mha.get_fastpath_enabled()
    torch.backends.mha.set_fastpath_enabled(False)  # an op that no exporter knows
    try:
        with contextlib.suppress(NotImplementedError):  # one from torch.export has no modes
            module.eval()
        with torch.no_grad():
            yield
    finally:
        torch.backends.mha.set_fastpath_enabled(had_fast_path)
        for part, training in modes.items():
            part.training = training


def _write_preprocessing(folder: Path, settings: Mapping[str, Any]) -> None:
    """As a timm config, which the importer reads beside an ONNX file."""
    if known := {key: settings[key] for key in _PREPROCESSING_KEYS if key in settings}:
        (folder / "config.json").write_text(json.dumps({"pretrained_cfg": known}))


def from_torch(
    module: Any,
    inputs: Arrays,
    *,
    name: str | None = None,
    input_names: Sequence[str] | None = None,
    preprocessing: Mapping[str, Any] | None = None,
    **options: Any,
) -> Model:
    """Exports the module in eval mode, and checks the export against PyTorch on `inputs`.

    They are an example of the module's arguments: a tensor, a tuple, or a dict of keywords. The
    first axis becomes a free batch, if the module allows. `input_names` are for positional tensors.
    `preprocessing` is in timm's terms, and replaces those of a timm module's own settings.
    `options` are those of `load_model`.
    """
    if not is_torch_module(module):
        raise InvalidInput(f"expected a torch.nn.Module, not {type(module).__name__}")
    if importlib.util.find_spec("onnxscript") is None:
        raise Unavailable("PyTorch's exporter needs another package: pip install onnxscript")
    if unknown := sorted(set(preprocessing or ()) - set(_PREPROCESSING_KEYS)):
        raise InvalidInput(f"preprocessing takes {list(_PREPROCESSING_KEYS)}, not {unknown}")
    from tenscope._export import Export

    module = _unwrapped(module)
    files = ScratchFolder()
    path = files.path / f"{type(module).__name__}.onnx"
    with _for_inference(module):
        Export(module, inputs, input_names).write(path)
    own_settings = getattr(module, "pretrained_cfg", None) or {}
    _write_preprocessing(files.path, {**own_settings, **(preprocessing or {})})
    native = load_model(path, **options)._native
    return Model(native.with_name(name) if name else native, files)
