"""`help()` is enough to use a call: public names describe their arguments, and examples run."""

import doctest
import inspect
import re
import sys
from pathlib import Path

import pytest

sys.path.append(str(Path(__file__).parents[1] / "released"))
import public_api

# The package itself, and these with all their public modules.
PACKAGES = ["tanglewood.boost", "tanglewood.graph"]


def public_definitions():
    """Return each public function, class, method and property by its path."""
    found = public_api.definitions("tanglewood", recursive=False)
    for package in PACKAGES:
        found |= public_api.definitions(package)
    for path, kind in [item for item in found.items() if inspect.isclass(item[1])]:
        for name, member in public_api.members(kind, found.values()).items():
            if inspect.isroutine(member) or isinstance(member, property):
                found[f"{path}.{name}"] = member
    return found


DEFINITIONS = public_definitions()
EXAMPLES = [path for path, value in DEFINITIONS.items() if ">>>" in (value.__doc__ or "")]


def shortcomings(value):
    """Yield what a docstring lacks. One that is only inherited or generated does not count."""
    text = inspect.cleandoc(value.__doc__ or "")
    if not text or text.startswith(f"{getattr(value, '__name__', '')}("):
        yield "no docstring"
        return
    section = re.search(r"^Args:\n((?: .*\n?)+)", text, re.MULTILINE)
    described = re.findall(r"^    \**(\w+): +\S", section[1] if section else "", re.MULTILINE)
    arguments = public_api.argument_names(value)
    yield from (f"{name} is not described" for name in arguments if name not in described)
    yield from (f"{name} is no argument" for name in described if name not in arguments)
    returned = getattr(value, "__annotations__", {}).get("return") if callable(value) else None
    is_silent = not re.search(r"\AReturn |^(Returns|Yields):$", text, re.MULTILINE)
    if is_silent and not re.fullmatch(r"None|(typing\.)?NoReturn", str(returned)):
        yield "the result is not described"


def test_every_public_name_is_described():
    lacking = {path: list(shortcomings(value)) for path, value in DEFINITIONS.items()}
    assert {path: found for path, found in lacking.items() if found} == {}


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        (None, ["no docstring"]),
        ("Return a sum.\n\nArgs:\n    a: One.\n    **b: More.", []),
        ("Return a sum of a and b.\n\nArgs:\n    a: One.\n    b:", ["b is not described"]),
        ("Return it.\n\nArgs:\n    a: One.\n    b: More.\n    c: Gone.", ["c is no argument"]),
        ("Add.\n\nArgs:\n    a: One.\n    b: More.", ["the result is not described"]),
    ],
)
def test_what_counts_as_described(text, expected):
    def add(a, **b) -> int: ...

    add.__doc__ = text
    assert list(shortcomings(add)) == expected


@pytest.mark.parametrize("path", EXAMPLES)
def test_example(path, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("MPLBACKEND", "agg")
    example = doctest.DocTestParser().get_doctest(DEFINITIONS[path].__doc__, {}, path, None, 0)
    result = doctest.DocTestRunner(None, False, doctest.NORMALIZE_WHITESPACE).run(example)
    assert result.attempted > 0
    assert result.failed == 0
