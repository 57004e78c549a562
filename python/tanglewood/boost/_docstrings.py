"""Descriptions of arguments that several functions share, so that each is written once."""

import inspect
import re
import textwrap
from collections.abc import Callable, Mapping
from typing import Any, TypeVar

T = TypeVar("T", bound=Callable[..., Any])

_STARS = {"VAR_POSITIONAL": "*", "VAR_KEYWORD": "**"}


def with_arguments(shared: Mapping[str, str], **own: str) -> Callable[[T], T]:
    """Add an "Args" section to a docstring, with an entry for each argument in the signature."""
    descriptions = {**shared, **own}

    def add(definition: T) -> T:
        if definition.__doc__ is None:  # under `python -OO`
            return definition
        lines = ["Args:"]
        for name, parameter in inspect.signature(definition).parameters.items():
            if name != "self":
                entry = f"    {_STARS.get(parameter.kind.name, '')}{name}: {descriptions[name]}"
                lines += textwrap.wrap(entry, 96, subsequent_indent=" " * 8, break_on_hyphens=False)
        text = inspect.cleandoc(definition.__doc__)
        summary, *sections = re.split(r"\n\n(?=\w+:\n)", text)
        definition.__doc__ = "\n\n".join([summary, "\n".join(lines), *sections])
        return definition

    return add
