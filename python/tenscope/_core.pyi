"""The extension module, which python/src defines."""

import os
from collections.abc import Mapping, Sequence
from typing import Any, TypeAlias

_Path: TypeAlias = str | os.PathLike[str]

def version() -> str: ...

class Tensor:
    def __init__(self, array: Any, /) -> None: ...
    @property
    def shape(self) -> list[int]: ...
    def __dlpack__(self, **options: Any) -> Any: ...
    def __dlpack_device__(self) -> tuple[int, int]: ...

class ModelOptions:
    weights: _Path
    seed: int
    device: str
    kernels: str
    precision: str
    threads: int
    eager: bool
    tune: bool
    def load_scales(self, file: _Path, /) -> None: ...

class Model:
    name: str
    input_names: list[str]
    output_names: list[str]
    labels: list[str]
    warnings: list[str]
    image_size: tuple[int, int]
    def with_name(self, name: str, /) -> Model: ...
    def run(self, array: Any, out: Any, /) -> Any: ...
    def run_named(
        self, arrays: Mapping[str, Any], out: Mapping[str, Any] | None, /
    ) -> dict[str, Any]: ...
    def save_scales(self, samples: _Path, file: _Path, /) -> None: ...

def load_model(name: _Path, options: ModelOptions, /) -> Model: ...

class Preprocessor:
    def __init__(self, model: Model, /) -> None: ...
    def from_pixels(self, picture: Any, bgr: bool, out: Any, /) -> None: ...
    def from_encoded(self, file: bytes, out: Any, /) -> None: ...

class Report:
    @staticmethod
    def load(path: _Path, /) -> Report: ...
    @staticmethod
    def from_json(text: str, /) -> Report: ...
    def save(self, path: _Path, /) -> None: ...
    def forget_files_in(self, folder: str, /) -> None: ...
    def to_json(self, full: bool, /) -> str: ...
    def to_html(self) -> str: ...
    def to_markdown(self) -> str: ...
    def to_text(self, by: str | None, rows: int | None, /) -> str: ...

def load_reports(path: _Path, /) -> list[Report]: ...

class Budget:
    def __init__(
        self,
        latency_ms: float | None,
        percentile: float,
        memory_bytes: int | None,
        max_accuracy_loss: float | None,
        /,
    ) -> None: ...

class Sweep:
    batch_sizes: list[int]
    devices: list[str]
    threads: list[int]
    concurrency: list[int]
    precisions: list[str]
    kernels: list[str]
    rates: list[float]
    warmup: int | None
    iterations: int | None
    max_time_s: float | None
    budget: Budget | None
    label: str
    data: _Path
    calibration: _Path
    measure_all: bool
    def set_sizes(
        self, images: Sequence[tuple[int, int]], shape_sets: Sequence[dict[str, list[int]]], /
    ) -> None: ...
    def set_input(self, name: str, array: Any, /) -> None: ...
    def stop(self) -> None: ...
    def run(self, models: Sequence[Model], /) -> Report: ...

class CompareOptions:
    def __init__(
        self,
        time: float | None,
        memory: float | None,
        flops: float | None,
        p99: float | None,
        accuracy: float | None,
        /,
    ) -> None: ...

class Change:
    name: str
    verdict: str
    old_ms: float | None
    new_ms: float | None
    percent: float | None
    low_percent: float | None
    high_percent: float | None

class Comparison:
    gate: str
    reasons: list[str]
    changes: list[Change]
    def to_text(self) -> str: ...
    def to_markdown(self) -> str: ...
    def to_html(self) -> str: ...

def compare(
    old: Sequence[Report], new: Sequence[Report], options: CompareOptions, as_model: str, /
) -> Comparison: ...

class Profiler:
    def __init__(self, name: str, /) -> None: ...
    def enter(self) -> None: ...
    def leave(self) -> None: ...
    def enable(self) -> None: ...
    def disable(self) -> None: ...
    def report(self) -> Report: ...

def start_scope(name: str, tag: str | None, /) -> None: ...
def stop_scope(name: str, /) -> None: ...
