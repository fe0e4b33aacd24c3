"""Loading a model and running it."""

import functools
import os
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from tenscope import _core
from tenscope._errors import InvalidInput
from tenscope._options import checking, set_fields
from tenscope._samples import Samples, samples_path
from tenscope._scratch import ScratchFolder

PathLike = str | os.PathLike[str]
# A NumPy array, or any other with __dlpack__.
Array = Any
Arrays = Array | Sequence[Array] | Mapping[str, Array]


def by_name(arrays: Arrays, names: Sequence[str]) -> dict[str, Array]:
    if isinstance(arrays, Mapping):
        return dict(arrays)
    values = arrays if isinstance(arrays, tuple | list) else [arrays]
    if len(values) != len(names):
        raise InvalidInput(f"expected an array for each of {list(names)}, but got {len(values)}")
    return dict(zip(names, values, strict=True))


class Model:
    """From `load_model` or `from_torch`. Any number of threads may run it at once."""

    def __init__(self, native: _core.Model, files: ScratchFolder | None = None) -> None:
        self._native = native
        self._files = files  # weights are read when they are first needed
        self.name: str = native.name
        self.input_names: list[str] = native.input_names
        self.output_names: list[str] = native.output_names
        self._is_simple = len(self.input_names) == len(self.output_names) == 1

    def __repr__(self) -> str:
        return f"<tenscope.Model {self.name}: {self.input_names} to {self.output_names}>"

    @property
    def labels(self) -> list[str]:
        """One for each class, or none if the model's config names none."""
        return self._native.labels

    @property
    def warnings(self) -> list[str]:
        return self._native.warnings

    def run(self, /, *inputs: Array, out: Arrays | None = None, **named: Array) -> Any:
        """Runs on the arrays, given in order, by keyword or as one mapping, without the GIL.

        Gives the one output, or a dict of them all. `out` is written in place of new arrays.
        """
        is_plain = len(inputs) == 1 and not named and hasattr(inputs[0], "__dlpack__")
        if self._is_simple and is_plain and (out is None or hasattr(out, "__dlpack__")):
            return self._native.run(inputs[0], out)
        if len(inputs) == 1 and isinstance(inputs[0], Mapping):
            given = dict(inputs[0])
        else:
            given = by_name(inputs, self.input_names[: len(inputs)])
        if twice := given.keys() & named.keys():
            raise InvalidInput(f"the inputs {sorted(twice)} are given twice")
        outputs = self._native.run_named(
            given | named, None if out is None else by_name(out, self.output_names)
        )
        return outputs if len(outputs) > 1 else outputs[self.output_names[0]]

    @functools.cached_property
    def _preprocessor(self) -> _core.Preprocessor:
        return _core.Preprocessor(self._native)

    def preprocess(self, picture: Array | bytes, *, bgr: bool = False, out: Array = None) -> Any:
        """One picture as this model's input, [1, 3, height, width], as `data` is prepared.

        It is the bytes of a JPEG or PNG file, or uint8 pixels: [height, width] for grey, or
        [height, width, channels] with or without alpha. `bgr` is for OpenCV's order.
        """
        if out is None:
            out = np.empty((1, 3, *self._native.image_size), np.float32)
        if isinstance(picture, bytes | bytearray | memoryview):
            self._preprocessor.from_encoded(bytes(picture), out)
            return out
        if isinstance(picture, str | os.PathLike):
            raise InvalidInput("give the file's bytes, not its path: Path(file).read_bytes()")
        if getattr(picture, "mode", "RGB") not in ("RGB", "RGBA", "RGBX", "L", "LA"):
            raise InvalidInput(f"the picture's mode is {picture.mode}; convert it to RGB")
        pixels = np.asarray(picture)
        if pixels.dtype != np.uint8 or pixels.ndim not in (2, 3):
            raise InvalidInput(
                f"a picture is uint8 [height, width, channels], not {pixels.dtype} {pixels.shape}"
            )
        pixels = pixels[..., None] if pixels.ndim == 2 else pixels
        if not pixels[:1].flags.c_contiguous or pixels.strides[0] < pixels[:1].nbytes:
            pixels = np.ascontiguousarray(pixels)
        self._preprocessor.from_pixels(pixels, bool(bgr), out)
        return out

    def save_scales(self, samples: Samples, file: PathLike) -> None:
        """Calibrates for int8 on the samples, and writes what `load_model` takes as `scales`."""
        scratch = ScratchFolder()
        path = samples_path(samples, self.input_names, scratch.path / "samples")
        self._native.save_scales(path, file)


def load_model(
    model: PathLike,
    *,
    weights: PathLike | None = None,
    device: str = "cpu",
    precision: str = "fp32",
    threads: int = 0,
    kernels: str = "tuned",
    scales: PathLike | None = None,
    eager: bool = False,
    tune: bool = False,
    seed: int = 0,
) -> Model:
    """A built-in model's name, an .onnx file or a model folder. 0 `threads` are all the cores."""
    options = _core.ModelOptions()
    set_fields(options, weights=weights, device=device, precision=precision, threads=threads)
    set_fields(options, kernels=kernels, eager=eager, tune=tune, seed=seed)
    with checking(model=model, scales=scales):
        if scales is not None:
            options.load_scales(scales)
        return Model(_core.load_model(model, options))
