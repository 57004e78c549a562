"""Sphinx's settings for `make docs`. The navigation is in docs/index.myst."""

import re
import sys
from pathlib import Path

import tanglewood

ROOT = Path(__file__).parents[2]
sys.path += [str(ROOT / "docs/site"), str(ROOT / "tests/python/released")]

project = "tanglewood"
release = tanglewood.__version__
extensions = [
    "myst_parser",
    "sphinx.ext.napoleon",
    "sphinx_copybutton",
    "sphinx_gallery.gen_gallery",
    "docstrings",
    "reference",
]
source_suffix = {".md": "markdown", ".myst": "markdown", ".rst": "restructuredtext"}
exclude_patterns = ["tutorials/index.rst"]

myst_heading_anchors = 4
default_role = "literal"
smartquotes_action = "D"  # dashes alone: a quoted word in a docstring is a string that one types
napoleon_use_ivar = True
python_maximum_signature_line_length = 110
toc_object_entries_show_parents = "hide"

sphinx_gallery_conf = {
    "examples_dirs": str(ROOT / "examples/tutorials"),
    "gallery_dirs": "tutorials",
    "filename_pattern": "",
    "abort_on_example_error": True,
    "capture_repr": (),
    "download_all_examples": False,
    "image_srcset": ["2x"],
    "min_reported_time": float("inf"),
    "show_signature": False,
    "write_computation_times": False,
}

html_theme = "furo"
html_title = f"{project} {release}"
html_static_path = ["static"]
html_css_files = ["site.css"]
html_copy_source = False
html_domain_indices = False
html_show_copyright = False
copybutton_exclude = ".linenos, .gp, .go"


def add_readme(app, name, source):
    """Make README.md the front page. Its links start at the root, and the site's in docs/."""
    if name == "index":
        readme = (ROOT / "README.md").read_text(encoding="utf-8")
        moved = re.sub(r"\]\((?!https:|#)", "](../", readme).replace("](../docs/", "](")
        moved = re.sub(r"\.\./examples/(tutorials/\w+)\.py", r"\1.rst", moved)
        source[0] = f"{moved}\n{source[0]}"


def setup(app):
    app.connect("source-read", add_readme)
