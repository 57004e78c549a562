"""Turns docstrings into reStructuredText, with their formulas typeset.

They are plain text, for `help()`: Google's sections, code in backticks, and formulas in indented
paragraphs such as `h_v = Σ_{u→v} W h_u`. No other character is markup.
"""

import inspect
import re

from docutils import nodes
from docutils.parsers.rst import Directive
from sphinx.ext.napoleon import GoogleDocstring

# In `project_out` and `n_steps` the underscore is part of a name. A subscript is a group in braces,
# a type such as `type(uv)`, one or two letters, or whatever follows a capital that stands alone.
SCRIPT = re.compile(
    r"_\{(?P<group>[^}]*)\}"
    r"|_(?P<index>type\(\w+\)|(?!op\b)\w\w?\b)"
    r"|(?:(?<=\b[A-Z])|(?<=\bh))_(?P<label>[a-z]+)"
    r"|\^(?P<power>-?\w+(?:/\d)?)"
)
# An indented paragraph that follows a blank line. A section's entries follow their title at once.
FORMULA = re.compile(r"(?<=\n\n)((?: {4}.+\n?)+)")
EXAMPLE = re.compile(r"(?=^Example:$|^>>> )", re.MULTILINE)
INLINE = re.compile(
    r"`(?P<code>[^`]+)`"
    r"|(?P<symbol>(?<![\"*])\b[A-Za-z]_(?:[a-z0-9]{1,2}|out)\b(?!:))"
    r"|(?P<argument>^ +\*+\w+:)"
    r"|(?P<special>[*|\\]|_\b)",
    re.MULTILINE,
)


def to_rst(docstring, links, config):
    """Return a docstring as reStructuredText. `links` has the targets of names in backticks."""

    def inline(match):
        kind, text = match.lastgroup, match[match.lastgroup]
        if kind == "argument":
            return text
        if kind == "special":
            return f"\\{text}"
        if kind == "symbol":
            markup = f":symbol:`{text}`"
        else:
            markup = f":py:obj:`{text} <{links[text]}>`" if text in links else f"``{text}``"
        return markup + ("\\ " if re.match(r"[\w(]", match.string[match.end() :]) else "")

    text, *example = EXAMPLE.split(inspect.cleandoc(docstring), maxsplit=1)
    parts = FORMULA.split(text)
    parts[0::2] = [INLINE.sub(inline, prose) for prose in parts[0::2]]
    parts[1::2] = [f".. formula::\n\n{formula}" for formula in parts[1::2]]
    # Napoleon takes all before a result's first colon for its type, so it is given an empty one.
    text = re.sub(r"^((?:Returns|Yields):\n +)", r"\1: ", "".join(parts), flags=re.MULTILINE)
    return f"{GoogleDocstring(''.join([text, *example]), config)}\n"


def typeset(text):
    """Yield the nodes of a formula."""
    end = 0
    for match in SCRIPT.finditer(text):
        script = nodes.superscript if match.lastgroup == "power" else nodes.subscript
        yield nodes.Text(text[end : match.start()])
        yield script(text=match[match.lastgroup])
        end = match.end()
    yield nodes.Text(text[end:])


class Formula(Directive):
    has_content = True

    def run(self):
        lines = self.content
        return [nodes.paragraph("", "", *typeset(line), classes=["formula"]) for line in lines]


def setup(app):
    app.add_directive("formula", Formula)
    app.add_role("symbol", lambda name, source, text, *rest: (list(typeset(text)), []))
