"""Errors of two types, for programs that catch either LightGBM's or the usual one."""

import functools
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from tanglewood.boost._log import LightGBMError


@functools.cache
def _joined(kind: Any, other: Any) -> type[Exception]:
    def reduce(error: Exception) -> tuple[Any, ...]:
        return both, (kind, other, *kind.__reduce__(error)[1])  # pickle cannot import the class

    members = {"__reduce__": reduce, "__module__": kind.__module__, "__str__": kind.__str__}
    return type(kind.__name__, (kind, other), members)


def both(kind: type, other: type, *arguments: Any) -> Exception:
    """Return `kind(*arguments)`, which is an `other` too."""
    return _joined(kind, other)(*arguments)


@contextmanager
def also_lightgbms(*kinds: type[Exception]) -> Iterator[None]:
    """Make errors of these kinds `LightGBMError`s too."""
    try:
        yield
    except kinds as error:
        if isinstance(error, LightGBMError):
            raise
        arguments = error.__reduce__()[1]  # unlike `args`, these include a file's name
        joined = both(type(error), LightGBMError, *arguments)
        raise joined.with_traceback(error.__traceback__) from None


@contextmanager
def on_file(failure: str) -> Iterator[None]:
    """The same for the system's errors, whose cause then follows the words `failure`."""
    with also_lightgbms(OSError):
        try:
            yield
        except OSError as error:
            if error.strerror and not isinstance(error, LightGBMError):
                error.args = error.errno, f"{failure}: {error.strerror}"
            raise
