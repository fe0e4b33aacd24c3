"""Profiling a program's own code, with the models that it runs."""

import functools
import inspect
import threading
from collections.abc import Callable
from typing import Any, TypeVar, cast, overload

from tenscope import _core
from tenscope._errors import InvalidInput
from tenscope._report import Report

_F = TypeVar("_F", bound=Callable[..., Any])


class Profiler:
    """A session. Inside `with`, the thread's scopes, ops and memory report to it.

    Several threads may each enter the same one.
    """

    def __init__(self, name: str = "session") -> None:
        self._native = _core.Profiler(name)
        self._native.disable()
        self._lock = threading.Lock()
        self._entered = 0

    def __enter__(self) -> "Profiler":
        self._native.enter()
        with self._lock:
            self._entered += 1
            self._native.enable()
        return self

    def __exit__(self, *exception: object) -> None:
        self._native.leave()
        with self._lock:
            self._entered -= 1
            if self._entered == 0:
                self._native.disable()

    def report(self) -> Report:
        return Report(self._native.report())


class _Scope:
    def __init__(self, name: str, tag: str | None) -> None:
        self._name = name
        self._tag = tag

    def __enter__(self) -> None:
        _core.start_scope(self._name, self._tag)

    def __exit__(self, *exception: object) -> None:
        _core.stop_scope(self._name)

    def __call__(self, function: _F) -> _F:
        def timed(*args: Any, **kwargs: Any) -> Any:
            with self:
                return function(*args, **kwargs)

        async def awaited(*args: Any, **kwargs: Any) -> Any:
            with self:
                return await function(*args, **kwargs)

        def generated(*args: Any, **kwargs: Any) -> Any:
            with self:
                return (yield from function(*args, **kwargs))

        if inspect.isasyncgenfunction(function):
            raise InvalidInput("an async generator cannot be decorated; put a scope inside it")
        wrapper = generated if inspect.isgeneratorfunction(function) else timed
        if inspect.iscoroutinefunction(function):
            wrapper = awaited
        return cast(_F, functools.wraps(function)(wrapper))


@overload
def scope(name: str, /, *, tag: str | None = None) -> _Scope: ...
@overload
def scope(function: _F, /) -> _F: ...
def scope(target: str | _F, /, *, tag: str | None = None) -> _Scope | _F:
    """Times a `with` block, or each call of a function that it decorates.

    `tag` says what it waits for: "io", "network", "transfer" or "synchronization".
    """
    if isinstance(target, str):
        return _Scope(target, tag)
    return _Scope(getattr(target, "__qualname__", type(target).__name__), tag)(target)
