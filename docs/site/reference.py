"""Writes the API reference into docs/api, and checks that it has every public name.

autodoc would file each object under the module that defines it, which is often private. Here it
goes under its shortest public path, and `public_api` decides what is public, as it does for tests.
"""

import functools
import inspect
import re
import sys
import textwrap
from collections import defaultdict
from pathlib import Path

import docstrings
import public_api
from sphinx.util import logging

LOG = logging.getLogger(__name__)

# Each page's title and modules. An object goes to the first page whose modules offer it.
# A dot is the package itself.
PAGES = {
    "graph": {
        "DGLGraph": "heterograph",
        "Creating and converting graphs": "convert generators",
        "Message and reduce functions": "function udf fusion",
        "Sparse operators": "ops",
        "Sparse matrices": "sparse",
        "Graph convolutions": "nn.pytorch.conv"
        + "".join(f" nn.pytorch.conv.{name}conv" for name in ("atomic", "cf", "pna")),
        "Pooling and other layers": "nn nn.pytorch.utils",
        "Optimisers": "optim optim.pytorch.sparse_optim",
        "Batching and readout": "batch readout",
        "Subgraphs": "subgraph",
        "Transforms": "transforms merge partition",
        "Homophily": "homophily label_informativeness",
        "Traversal": "traversal propagate",
        "Sampling": "sampling geometry random",
        "Data loaders": "dataloading dataloading.negative_sampler multiprocessing",
        "Data sets and files": "data data.csv_dataset_base",
        "Feature storage": "view frame",
        "Constants and utilities": "base utils .",
        "Tensor backend": "backend",
    },
    "boost": {
        "Dataset and Booster": "basic distributed",
        "Training": "engine",
        "Callbacks": "callback",
        "scikit-learn estimators": "sklearn",
        "Dask estimators": "dask",
        "Plotting": "plotting",
        "Constants": "compat .",
    },
}
# These have no docstring of ours.
CONSTANTS = {
    "tanglewood.__version__": "The version of tanglewood.",
    "tanglewood.graph.__version__": "The version of DGL whose API this is.",
    "tanglewood.graph.ALL": "Stands for all nodes or all edges.",
    "tanglewood.graph.NID": "The name of the feature that holds the original node ids.",
    "tanglewood.graph.EID": "The name of the feature that holds the original edge ids.",
    "tanglewood.graph.NTYPE": "The name of the feature that holds the original node types.",
    "tanglewood.graph.ETYPE": "The name of the feature that holds the original edge types.",
    "tanglewood.graph.backend_name": 'The tensor library: always "pytorch".',
    "tanglewood.boost.__version__": "The version of LightGBM whose API this is.",
    "tanglewood.boost.compat.LGBMNotFittedError": "scikit-learn's `NotFittedError`.",
    "tanglewood.boost.compat.pd_DataFrame": "pandas' `DataFrame`.",
    "tanglewood.boost.compat.pd_Series": "pandas' `Series`.",
} | {
    f"tanglewood.boost.compat.{name.upper()}_INSTALLED": f"Whether `{name}` is installed."
    for name in ("dask", "graphviz", "matplotlib", "pandas", "pyarrow", "sklearn")
}
PRIVATE = re.compile(r"tanglewood[\w.]*\._[a-z]\w*|\w+Mixin\b")


def public_names():
    """Return each module's names, each with the path that it is documented under, and its value."""
    offered = {
        module: {name: getattr(module, name) for name in public_api.names_of(module)}
        for module in public_api.modules("tanglewood")
    }
    paths = defaultdict(list)
    for module, names in offered.items():
        for name, value in names.items():
            paths[id(value)].append(f"{module.__name__}.{name}")

    def shortest(module, name, value):
        own = getattr(value, "__name__", name)
        # Equal constants may be one object, so their names must match too.
        same = [path for path in paths[id(value)] if callable(value) or path.endswith(f".{name}")]
        if name == "__version__":
            return f"{module.__name__}.{name}"
        return min(same, key=lambda path: (not path.endswith(f".{own}"), path.count(".")))

    return {
        module: {
            name: (shortest(module, name, value), value)
            for name, value in names.items()
            if not inspect.ismodule(value)
        }
        for module, names in offered.items()
    }


NAMES = {module.__name__: names for module, names in public_names().items()}
OBJECTS = dict(entry for names in NAMES.values() for entry in names.values())
CLASSES = {v: path for path, v in OBJECTS.items() if inspect.isclass(v) and path not in CONSTANTS}


@functools.cache
def members(path):
    """Return a class's members, with those of its mixins, but not those of a documented base."""
    return public_api.members(OBJECTS[path], CLASSES) if path in CLASSES.values() else {}


@functools.cache
def link_targets(package):
    """Return the paths that a name in backticks can only mean: `sum` or `shape` could be any."""
    found = defaultdict(list)
    for path in OBJECTS:
        module, _, name = path.rpartition(".")
        if module.startswith(package) and not module.endswith(("backend", "function")):
            found[name].append(path)
            found |= {f"{name}.{member}": [f"{path}.{member}"] for member in members(path)}
    return {name: paths[0] for name, paths in found.items() if len(paths) == 1}


def described(item, path, config):
    """Return the docstring of the object at `path`, or of its member, as reStructuredText."""
    links = link_targets(".".join(path.split(".")[:2]))
    links = links | {name: f"{path}.{name}" for name in members(path)}
    for name in public_api.argument_names(item):
        links.pop(name, None)
    return docstrings.to_rst(item.__doc__, links, config)


def directive(kind, signature, body, options=""):
    return f".. py:{kind}:: {signature}\n" + textwrap.indent(f"{options}\n{body}\n", "   ")


def entry(path, config):
    """Return the description of a function, a constant, or a class with its members."""
    module, _, name = path.rpartition(".")
    value, where = OBJECTS[path], f":module: {module}\n"
    if path in CONSTANTS:
        return directive("data", name, CONSTANTS[path], where)

    def body(item):
        return described(item, path, config)

    if not inspect.isclass(value):
        return directive("function", name + public_api.signature(value), body(value), where)
    parts = [body(value)]
    if base := next((CLASSES[kind] for kind in value.__mro__[1:] if kind in CLASSES), None):
        parts.append(f"It is a subclass of :py:obj:`{base}`.\n")
    for member, item in members(path).items():
        if inspect.isroutine(item):
            parts.append(directive("method", member + public_api.signature(item), body(item)))
        elif isinstance(item, property):
            parts.append(directive("property", member, body(item)))
        else:
            parts.append(directive("attribute", member, ""))
    kind = "exception" if issubclass(value, BaseException) else "class"
    return directive(kind, name + public_api.signature(value), "\n".join(parts), where)


def heading(title, underline="="):
    return f"{title}\n{underline * len(title)}\n"


def page(title, paths, config, introduction=""):
    """Return a page that opens with a table of its objects, and then describes each."""
    rows = []
    for path in paths:
        text = CONSTANTS.get(path) or inspect.cleandoc(OBJECTS[path].__doc__)
        summary = re.split(r"(?<=\.)(?<! al\.)\s+(?=[A-Z`])|\n\n", text)[0]
        summary = re.sub(r":$", ".", summary.replace("\n", " "))
        rows.append(f"   * - :py:obj:`~{path}`\n     - {docstrings.to_rst(summary, {}, config)}")
    table = ".. list-table::\n\n" + "".join(rows)
    return "\n".join([heading(title), introduction, "", table, *(entry(p, config) for p in paths)])


def package_pages(package, config):
    """Yield the file names and the texts of a package's pages."""
    root, placed, files = f"tanglewood.{package}", {p for p, _ in NAMES["tanglewood"].values()}, []
    for title, listed in PAGES[package].items():
        modules = [f"{root}.{name}".rstrip(".") for name in listed.split()]
        offered = [path for module in modules for path, _ in NAMES[module].values()]
        paths = [path for path in dict.fromkeys(offered) if path not in placed]
        paths.sort(key=lambda path: path.count("."))  # the main names first
        placed.update(paths)
        first = sys.modules[modules[0]]
        introduction = described(first, root, config) if "\n" in first.__doc__ else ""
        files.append(f"{package}-{title.lower().replace(' ', '-')}")
        yield files[-1], page(title, paths, config, introduction)
    text = described(sys.modules[root], root, config)
    contents = ".. toctree::\n   :maxdepth: 1\n\n" + "".join(f"   {name}\n" for name in files)
    yield package, "\n".join([heading(root), text, "", contents])


def modules_page():
    parts = [heading("Names by module"), "Many names can be imported from several modules.\n"]
    for module, names in NAMES.items():
        links = ", ".join(f":py:obj:`{name} <{path}>`" for name, (path, _) in names.items())
        parts.append(f"`{module}`\n   {links}\n" if links else "")
    return "\n".join(parts)


def headers_page(root):
    parts = [heading("C++ headers"), "The public headers. :doc:`/cpp` shows how to use them.\n"]
    for header in sorted(root.glob("include/tanglewood/**/*.h")):
        name = header.relative_to(root / "include").as_posix()
        listing = f".. literalinclude:: /../include/{name}\n   :language: cpp\n"
        parts += [heading(name, "-"), listing]
    return "\n".join(parts)


def write_pages(app):
    own = [path for path, _ in NAMES["tanglewood"].values()]
    pages = {
        "tanglewood": page("tanglewood", own, app.config),
        "modules": modules_page(),
        "headers": headers_page(app.srcdir.parent),
    }
    for package in PAGES:
        pages.update(package_pages(package, app.config))
    folder = Path(app.srcdir, "api")
    folder.mkdir(exist_ok=True)
    for name, text in pages.items():
        (folder / f"{name}.rst").write_text(text, encoding="utf-8")
        for private in sorted(set(PRIVATE.findall(text))):
            LOG.warning("the page api/%s names %s, which is private", name, private)


def check_names(app, environment):
    documented = environment.domains["py"].objects
    for path in OBJECTS:
        for name in [path, *(f"{path}.{member}" for member in members(path))]:
            if name not in documented:
                LOG.warning("%s is not in the API reference: add its module to PAGES", name)


def setup(app):
    app.connect("builder-inited", write_pages)
    app.connect("env-check-consistency", check_names)
