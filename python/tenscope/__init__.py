"""A tensor runtime with a built-in profiler. docs/python.md is the manual."""

from tenscope import _core
from tenscope._errors import (
    Error,
    ExportError,
    Interrupted,
    InvalidInput,
    OutOfMemory,
    Unavailable,
)
from tenscope._model import Model, load_model
from tenscope._report import Comparison, Report, compare
from tenscope._session import Profiler, scope
from tenscope._sweep import profile
from tenscope._torch import from_torch

__version__ = _core.version()
__all__ = [
    "Comparison",
    "Error",
    "ExportError",
    "Interrupted",
    "InvalidInput",
    "Model",
    "OutOfMemory",
    "Profiler",
    "Report",
    "Unavailable",
    "compare",
    "from_torch",
    "load_model",
    "profile",
    "scope",
]
