"""Each name and call of a release still works. Names and optional arguments may be added."""

import pkgutil
import re
from pathlib import Path

import pytest
from public_api import accepts_calls_of, find, signature

RECORDS = sorted(Path(__file__).parent.glob("*/api.txt"))


def at(path):
    module, _, name = path.rpartition(".")
    return find(module, name)


def loss(module, line):
    """Return what has become of a recorded line, or None if it still holds."""
    name, called, relation, other = re.fullmatch(
        r"([\w.]+)(\(.*\))?(?: ([<=]) (.*))?", line
    ).groups()
    try:
        value = find(module, name)
    except (AttributeError, ImportError) as error:
        return repr(error)
    if relation:
        holds = issubclass(value, at(other)) if relation == "<" else value is at(other)
        return None if holds else repr(value)
    return None if not called or accepts_calls_of(signature(value), called) else signature(value)


@pytest.mark.parametrize("record", RECORDS, ids=lambda path: path.parent.name)
def test_no_name_or_argument_is_lost(record):
    lost = []
    for line in record.read_text().splitlines():
        if not line.startswith(" "):
            pkgutil.resolve_name(f"{(module := line)}:")
        elif now := loss(module, line.strip()):
            lost.append(f"{module}: {line.strip()} is now {now}")
    assert lost == []


@pytest.mark.parametrize(
    ("new", "accepted"),
    [
        ("(a, b=1, *, c=2, **rest)", True),
        ("(a=0, b=1, d=3, *, e=4, c=2, **rest)", True),
        ("(a, b=1, c=2, **rest)", True),
        ("(a, *, c=2, **rest)", False),
        ("(a, b=1, **rest)", False),
        ("(x, b=1, *, c=2, **rest)", False),
        ("(a, d=3, b=1, *, c=2, **rest)", False),
        ("(a, b=True, *, c=2, **rest)", False),
        ("(a, b, *, c=2, **rest)", False),
        ("(a, *, b=1, c=2, **rest)", False),
        ("(a, /, b=1, *, c=2, **rest)", False),
        ("(a, b=1, *, c=2, d, **rest)", False),
        ("(a, b=1, *, c=2, d=3)", False),
        ("", False),
    ],
)
def test_which_changes_of_a_signature_pass(new, accepted):
    assert accepts_calls_of(new, "(a, b=1, *, c=2, **rest)") is accepted
