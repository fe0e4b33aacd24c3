"""From keyword arguments to the library's options."""

import contextlib
from collections.abc import Iterable, Iterator
from typing import Any

from tenscope._errors import InvalidInput


@contextlib.contextmanager
def checking(**arguments: Any) -> Iterator[None]:
    """Names the arguments in the error for a value of the wrong type."""
    try:
        yield
    except TypeError as error:
        given = ", ".join(f"{name}={value!r:.60}" for name, value in arguments.items())
        raise InvalidInput(f"a value has the wrong type or range: {given}") from error


def listed(values: Any) -> list[Any]:
    if values is None:
        return []
    is_list = isinstance(values, Iterable) and not isinstance(values, str)
    return list(values) if is_list else [values]


def set_fields(options: Any, **fields: Any) -> None:
    """None leaves a field at its default."""
    for name, value in fields.items():
        with checking(**{name: value}):
            if value is not None:
                setattr(options, name, value)
