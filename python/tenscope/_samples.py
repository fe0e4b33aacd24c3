"""Batches of samples, streamed into the safetensors file that a sweep reads."""

import json
import os
import shutil
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np

from tenscope._errors import InvalidInput

# A folder of photos, a safetensors file, or batches.
Samples = str | os.PathLike[str] | Iterable[Any]

_LABELS = "labels"
_STORED_TYPES = {
    "float32": "F32",
    "float16": "F16",
    "int64": "I64",
    "int32": "I32",
    "int8": "I8",
    "uint8": "U8",
    "bool": "BOOL",
}


def is_array(value: Any) -> bool:
    return hasattr(value, "__dlpack__")


def as_numpy(array: Any) -> Any:
    try:
        return array.numpy(force=True) if hasattr(array, "detach") else np.asarray(array)
    except (TypeError, ValueError) as error:
        raise InvalidInput(f"a value is no array that NumPy can hold: {error}") from error


def _batches_in(samples: Any) -> Iterable[Any]:
    parts = samples if isinstance(samples, tuple) else [samples]
    if isinstance(samples, Mapping) or all(map(is_array, parts)):
        return [samples]
    if not isinstance(samples, Iterable):
        raise InvalidInput(
            f"samples are a path or an iterable of batches, such as a DataLoader, "
            f"not {type(samples).__name__}"
        )
    return samples


def _arrays_in(batch: Any, names: Sequence[str]) -> dict[str, Any]:
    if isinstance(batch, Mapping):
        if missing := [name for name in names if name not in batch]:
            raise InvalidInput(f"a batch has {list(batch)}, but lacks the inputs {missing}")
        labels = [batch[key] for key in (_LABELS, "label") if key in batch]
        values = [*(batch[name] for name in names), *labels[:1]]
    else:
        values = list(batch) if isinstance(batch, tuple | list) else [batch]
    if len(values) not in (len(names), len(names) + 1):
        raise InvalidInput(f"a batch has {len(values)} parts, but is {names} and perhaps labels")
    return dict(zip([*names, _LABELS], map(as_numpy, values), strict=False))


def _form_of(arrays: Mapping[str, Any]) -> dict[str, tuple[str, list[int]]]:
    """The type of each array, and the shape of one of its samples."""
    for name, array in arrays.items():
        if array.dtype.name not in _STORED_TYPES or array.ndim == 0:
            raise InvalidInput(
                f"{name} is {array.dtype} {list(array.shape)}, but a batch has its samples along "
                f"the first axis, in one of {list(_STORED_TYPES)}"
            )
    if len({len(array) for array in arrays.values()}) > 1:
        shapes = {name: list(array.shape) for name, array in arrays.items()}
        raise InvalidInput(f"the parts of a batch have different numbers of samples: {shapes}")
    return {name: (array.dtype.name, list(array.shape[1:])) for name, array in arrays.items()}


def samples_path(samples: Samples, names: Sequence[str], folder: Path) -> Path:
    """The samples' own path, or else that of a file which this writes into the new `folder`."""
    if isinstance(samples, str | os.PathLike):
        return Path(samples)
    folder.mkdir()
    form: dict[str, tuple[str, list[int]]] = {}
    count = 0
    for batch in _batches_in(samples):
        arrays = _arrays_in(batch, names)
        form = form or _form_of(arrays)
        if _form_of(arrays) != form:
            raise InvalidInput(f"a batch is {_form_of(arrays)}, but the first was {form}")
        for index, array in enumerate(arrays.values()):
            with (folder / str(index)).open("ab") as part:
                part.write(array.astype(array.dtype.newbyteorder("<"), copy=False).tobytes())
        count += len(arrays[names[0]])
    if count == 0:
        raise InvalidInput("the data has no samples")

    parts = [folder / str(index) for index in range(len(form))]
    header: dict[str, Any] = {}
    end = 0
    for part_path, (name, (dtype, shape)) in zip(parts, form.items(), strict=True):
        offsets = [end, end := end + part_path.stat().st_size]
        header[name] = {"dtype": _STORED_TYPES[dtype], "shape": [count, *shape]}
        header[name]["data_offsets"] = offsets
    text = json.dumps(header).encode()
    path = folder / "batches.safetensors"
    with path.open("wb") as whole:
        whole.write(len(text).to_bytes(8, "little") + text)
        for part_path in parts:
            with part_path.open("rb") as written:
                shutil.copyfileobj(written, whole)
            part_path.unlink()
    return path
