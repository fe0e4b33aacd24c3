"""Measuring models over batch sizes, threads, precisions and rates."""

import collections
import itertools
import os
from collections.abc import Iterable, Mapping
from concurrent.futures import ThreadPoolExecutor
from typing import Any, TypeAlias, TypeVar

import numpy as np

from tenscope import _core
from tenscope._errors import Interrupted, InvalidInput, Unavailable
from tenscope._model import Arrays, Model, by_name, load_model
from tenscope._options import checking, listed, set_fields
from tenscope._report import Report
from tenscope._samples import Samples, as_numpy, is_array, samples_path
from tenscope._scratch import ScratchFolder
from tenscope._torch import from_torch, is_torch_module

_T = TypeVar("_T")
Several: TypeAlias = _T | Iterable[_T]


def _renamed(model: Model, name: str) -> Model:
    return Model(model._native.with_name(name), model._files)


def _model_of(source: Any, inputs: Arrays | None, names: list[str] | None) -> Model:
    if isinstance(source, Model):
        return source
    if isinstance(source, str | os.PathLike):
        return load_model(source)
    if not is_torch_module(source):
        raise InvalidInput(
            f"a model is a name, a path, a Model or a torch.nn.Module, not {type(source).__name__}"
        )
    if inputs is None:
        raise InvalidInput("a torch.nn.Module needs inputs=, an example of its arguments")
    return from_torch(source, inputs, input_names=names)


def _models_of(sources: Any, inputs: Arrays | None) -> list[Model]:
    given = sources if isinstance(sources, list | tuple) else [sources]
    models: list[Model] = []
    for source in sources.values() if isinstance(sources, Mapping) else given:
        # All get the same inputs, and so need the same names for them.
        models.append(_model_of(source, inputs, models[0].input_names if models else None))
    if isinstance(sources, Mapping):
        return list(map(_renamed, models, sources))
    # A report tells results apart by their models' names.
    uses = collections.Counter(model.name for model in models)
    return [
        _renamed(model, f"{model.name} ({number})") if uses[model.name] > 1 else model
        for number, model in enumerate(models, 1)
    ]


def _shape_sets(shapes: Mapping[str, Any]) -> list[dict[str, list[int]]]:
    """A tuple is one input's shape, and a list is a sweep."""
    choices = [
        [(name, listed(shape)) for shape in (value if isinstance(value, list) else [value])]
        for name, value in shapes.items()
    ]
    return [dict(combination) for combination in itertools.product(*choices)]


def _use_inputs(sweep: _core.Sweep, inputs: Arrays, names: list[str]) -> dict[str, Any]:
    """Times these values if their batch is the one asked for. If not, gives their shapes."""
    if isinstance(inputs, tuple | list):
        inputs = list(filter(is_array, inputs))  # the others are constants of an export
    given = by_name(inputs, names)
    if missing := [name for name in names if name not in given]:
        raise InvalidInput(f"inputs has {list(given)}, but lacks {missing}")
    arrays = {name: as_numpy(given[name]) for name in names}
    if any((size,) != arrays[names[0]].shape[:1] for size in sweep.batch_sizes):
        return {name: array.shape for name, array in arrays.items()}
    for name, array in arrays.items():
        sweep.set_input(name, array)
    return {}


def _run(sweep: _core.Sweep, models: list[Model], scratch: ScratchFolder) -> Report:
    """On another thread, since Python handles signals only between the main thread's own steps."""
    with ThreadPoolExecutor(1) as worker:
        future = worker.submit(sweep.run, [model._native for model in models])
        interrupted = False
        try:
            future.exception()
        except KeyboardInterrupt:
            interrupted = True
        finally:
            sweep.stop()
        native = future.result()
    for files in filter(None, [scratch, *(model._files for model in models)]):
        native.forget_files_in(str(files.path))
    report = Report(native)
    if interrupted:
        raise Interrupted(report)
    if (fields := report.to_dict())["failures"] and not fields["results"]:
        raise Unavailable("nothing was measured: {model}: {error}".format(**fields["failures"][0]))
    return report


def profile(
    models: Any,
    *,
    inputs: Arrays | None = None,
    batch_sizes: Several[int] = (),
    devices: Several[str] = (),
    threads: Several[int] = (),
    concurrency: Several[int] = (),
    precisions: Several[str] = (),
    kernels: Several[str] = (),
    rates: Several[float] = (),
    input_sizes: Several[int | tuple[int, int]] = (),
    shapes: Mapping[str, Any] | None = None,
    data: Samples | None = None,
    calibration: Samples | None = None,
    latency_budget_ms: float | None = None,
    budget_percentile: float = 99,
    memory_budget_bytes: float | None = None,
    max_accuracy_loss: float | None = None,
    measure_all: bool = False,
    warmup: int | None = None,
    iterations: int | None = None,
    max_time_s: float | None = None,
    label: str = "",
) -> Report:
    """Measures each combination of the lists, as the flags of profile_models do.

    `models` is a name, a file, a folder, a `Model` or a `torch.nn.Module`; or a list of those, or a
    dict of them by the names to report. A module needs `inputs`. They are also what is timed,
    unless other sizes are asked for, which get random values. `data` and `calibration` are paths
    or iterables of batches. Ctrl-C raises `Interrupted`.
    """
    sweep = _core.Sweep()
    set_fields(sweep, batch_sizes=listed(batch_sizes), devices=listed(devices), rates=listed(rates))
    set_fields(sweep, threads=listed(threads), concurrency=listed(concurrency))
    set_fields(sweep, precisions=listed(precisions), kernels=listed(kernels), label=label)
    set_fields(sweep, warmup=warmup, iterations=iterations, max_time_s=max_time_s)
    set_fields(sweep, measure_all=measure_all)
    limits = latency_budget_ms, budget_percentile, memory_budget_bytes, max_accuracy_loss
    with checking(budget=limits):
        if limits != (None, 99, None, None):
            memory = None if memory_budget_bytes is None else int(memory_budget_bytes)
            sweep.budget = _core.Budget(limits[0], limits[1], memory, limits[3])

    loaded = _models_of(models, inputs)
    if not loaded:
        raise InvalidInput("there is no model to profile")
    names = loaded[0].input_names
    sides = [(size, size) if np.isscalar(size) else size for size in listed(input_sizes)]
    if inputs is not None and not shapes and not sides:
        shapes = _use_inputs(sweep, inputs, names)
    with checking(input_sizes=input_sizes, shapes=shapes):
        sweep.set_sizes(sides, _shape_sets(shapes or {}))

    scratch = ScratchFolder()
    if data is not None:
        sweep.data = samples_path(data, names, scratch.path / "data")
    if calibration is not None:
        own = calibration is not data
        path = scratch.path / "calibration"
        sweep.calibration = samples_path(calibration, names, path) if own else sweep.data
    return _run(sweep, loaded, scratch)
