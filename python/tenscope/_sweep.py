"""Measuring models over batch sizes, threads, precisions and rates."""

import collections
import itertools
import numbers
import os
from collections.abc import Iterable, Mapping
from concurrent.futures import ThreadPoolExecutor
from typing import Any, TypeVar

from tenscope import _core
from tenscope._errors import Interrupted, InvalidInput, Unavailable
from tenscope._model import Arrays, Model, by_name, load_model
from tenscope._report import Report
from tenscope._samples import Samples, as_numpy, samples_path
from tenscope._scratch import ScratchFolder
from tenscope._torch import from_torch, is_torch_module, named_examples

_T = TypeVar("_T")
Several = _T | Iterable[_T]


def _listed(values: Any) -> list[Any]:
    return [values] if isinstance(values, str | numbers.Number) else list(values)


def _renamed(model: Model, name: str) -> Model:
    return Model(model._native.with_name(name), model._files)


def _model_of(source: Any, inputs: Arrays | None) -> Model:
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
    return from_torch(source, inputs)


def _models_of(sources: Any, inputs: Arrays | None) -> list[Model]:
    if isinstance(sources, Mapping):
        return [_renamed(_model_of(source, inputs), name) for name, source in sources.items()]
    listed = sources if isinstance(sources, list | tuple) else [sources]
    models = [_model_of(source, inputs) for source in listed]
    # A report tells results apart by their models' names.
    uses = collections.Counter(model.name for model in models)
    return [
        _renamed(model, f"{model.name} ({number})") if uses[model.name] > 1 else model
        for number, model in enumerate(models, 1)
    ]


def _shape_sets(shapes: Mapping[str, Any]) -> list[dict[str, list[int]]]:
    """A tuple is one input's shape, and a list is a sweep."""
    choices = [
        [(name, _listed(shape)) for shape in (value if isinstance(value, list) else [value])]
        for name, value in shapes.items()
    ]
    return [dict(combination) for combination in itertools.product(*choices)]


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
    memory_budget_bytes: int | None = None,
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
    unless `batch_sizes` or `shapes` asks for other sizes, which get random values. `data` and
    `calibration` are paths or iterables of batches. Ctrl-C raises `Interrupted`.
    """
    sweep = _core.Sweep()
    sweep.batch_sizes = _listed(batch_sizes)
    sweep.devices = _listed(devices)
    sweep.threads = _listed(threads)
    sweep.concurrency = _listed(concurrency)
    sweep.precisions = _listed(precisions)
    sweep.kernels = _listed(kernels)
    sweep.rates = _listed(rates)
    sweep.measure_all = measure_all
    sweep.warmup = warmup
    sweep.iterations = iterations
    sweep.max_time_s = max_time_s
    sweep.label = label
    if (latency_budget_ms, memory_budget_bytes, max_accuracy_loss) != (None, None, None):
        sweep.budget = _core.Budget(
            latency_budget_ms, budget_percentile, memory_budget_bytes, max_accuracy_loss
        )

    loaded = _models_of(models, inputs)
    if not loaded:
        raise InvalidInput("there is no model to profile")
    names = loaded[0].input_names
    shapes = dict(shapes or {})
    if inputs is not None:
        given = (
            named_examples(models, inputs) if is_torch_module(models) else by_name(inputs, names)
        )
        arrays = {name: as_numpy(array) for name, array in given.items() if name in names}
        if missing := [name for name in names if name not in arrays]:
            raise InvalidInput(f"inputs has {list(given)}, but lacks {missing}")
        batches = {len(array) for array in arrays.values() if array.ndim > 0}
        if shapes or not batches >= set(sweep.batch_sizes):
            shapes = {name: tuple(array.shape) for name, array in arrays.items()} | shapes
        else:
            for name, array in arrays.items():
                sweep.set_input(name, array)
    sides = [(size, size) if isinstance(size, int) else size for size in _listed(input_sizes)]
    sweep.set_sizes(sides, _shape_sets(shapes))

    scratch = ScratchFolder()
    if data is not None:
        sweep.data = samples_path(data, names, scratch.path / "data")
    if calibration is not None:
        own = calibration is not data
        path = scratch.path / "calibration"
        sweep.calibration = samples_path(calibration, names, path) if own else sweep.data
    return _run(sweep, loaded, scratch)
