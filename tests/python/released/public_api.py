"""The package's public names and signatures, as lines of text.

Run with a release's sources on the path, this prints that release's `api.txt`.
"""

import ast
import functools
import importlib
import inspect
import pkgutil

import tanglewood

# Programs written for DGL and LightGBM use these, though no `__all__` lists them.
UNLISTED = {
    "tanglewood": ["__version__"],
    "tanglewood.boost": [
        "__version__",
        "basic",
        "callback",
        "compat",
        "dask",
        "distributed",
        "engine",
        "plotting",
        "sklearn",
    ],
    "tanglewood.boost.compat": ["LGBMNotFittedError", "pd_DataFrame", "pd_Series"],
    "tanglewood.graph": ["__version__"],
    "tanglewood.graph._ffi.base": ["DGLError"],
}
PROTOCOLS = [f"__{name}__" for name in ("call", "contains", "iter", "len")]
PROTOCOLS += [f"__{verb}item__" for verb in ("get", "set", "del")]


def is_ours(value):
    return str(getattr(value, "__module__", "")).startswith("tanglewood")


def is_private(path):
    return any(part.startswith("_") for part in path.split("."))


def modules(package):
    """Yield a package and the public modules within it."""
    yield (module := importlib.import_module(package))
    for found in pkgutil.iter_modules(getattr(module, "__path__", []), f"{package}."):
        if not is_private(found.name) and not found.name.startswith("tanglewood.lib"):
            yield from modules(found.name)


def names_of(module):
    """Return `__all__`, or else what a module defines and what a package gathers."""

    def is_offered(value):
        is_package = hasattr(module, "__path__")
        if inspect.ismodule(value):
            return is_package and value.__name__.startswith("tanglewood.")
        if isinstance(value, str | int):
            return is_package or module.__name__.endswith("compat")
        gathered = is_package and is_ours(value) and not value.__module__.endswith("_missing")
        return gathered or getattr(value, "__module__", None) == module.__name__

    found = [k for k, v in vars(module).items() if k != "TYPE_CHECKING" and is_offered(v)]
    names = [name for name in vars(module).get("__all__", found) if not is_private(name)]
    return sorted({*names, *UNLISTED.get(module.__name__, [])})


def definitions(package, recursive=True):
    """Return each public function and class, under the first of its paths."""
    found = {}
    for module in modules(package) if recursive else [importlib.import_module(package)]:
        for name in names_of(module):
            value = getattr(module, name)
            if (inspect.isfunction(value) or inspect.isclass(value)) and is_ours(value):
                found.setdefault(value, f"{module.__name__}.{name}")
    return {path: value for value, path in found.items()}


def members(kind, recorded=()):
    """Return the public members that our classes give `kind`, unless a `recorded` base has them."""
    inherited = {owner for base in kind.__mro__[1:] if base in recorded for owner in base.__mro__}
    found = {}
    for owner in filter(is_ours, reversed(kind.__mro__)):
        for name in vars(owner) if owner not in inherited else ():
            is_sklearns = name.startswith("set_") and name.endswith("_request")
            if not (is_private(name) or is_sklearns) or name in PROTOCOLS:
                found[name] = getattr(kind, name)
    return dict(sorted(found.items()))


class _Named(str):
    __repr__ = str.__str__


def signature(value):
    """Return a signature without annotations, or "" if there is none."""
    if inspect.isclass(value):
        value = value.__new__ if issubclass(value, tuple) else value.__init__
    if not (inspect.isfunction(value) or inspect.ismethod(value)):
        return ""
    parameters = []
    for p in inspect.signature(value).parameters.values():
        is_function = inspect.isroutine(p.default)
        default = _Named(p.default.__name__) if is_function else p.default
        if p.name not in ("self", "_cls"):
            parameters.append(p.replace(annotation=p.empty, default=default))
    return str(inspect.Signature(parameters))


def find(module, path):
    return functools.reduce(getattr, path.split("."), importlib.import_module(module))


def _parameters(text):
    """Return the positional and the keyword-only parameters, each by name with its default."""
    found = ast.parse(f"def f{text}: ...").body[0].args
    positional = [*found.posonlyargs, *found.args]
    defaults = [None] * (len(positional) - len(found.defaults)) + found.defaults
    pairs = zip(positional, defaults), zip(found.kwonlyargs, found.kw_defaults)
    return found, *({p.arg: d and ast.unparse(d) for p, d in own} for own in pairs)


def argument_names(value):
    found, positional, named = _parameters(signature(value) or "()")
    return [*positional, *named, *(rest.arg for rest in (found.vararg, found.kwarg) if rest)]


def accepts_calls_of(new, old):
    """Tell whether each call that suits the signature `old` means the same under `new`."""
    if not old or not new:
        return not old
    (was, positional, named), (now, new_positional, new_named) = map(_parameters, (old, new))
    before, after = positional | named, new_positional | new_named
    added = after.keys() - before.keys()
    # A signature that only passed its arguments on may come to spell them out.
    spelled_out = was.vararg and was.kwarg and added
    return bool(
        list(new_positional)[: len(positional)] == list(positional)
        and len(now.posonlyargs) <= len(was.posonlyargs)
        and all(k in after and v in (None, after[k]) for k, v in before.items())
        and all(after[name] is not None for name in added)
        and (spelled_out or ((now.vararg or not was.vararg) and (now.kwarg or not was.kwarg)))
    )


def listing():
    """Yield each module, and under it `name(arguments)`, `name < base` and `name = other path`."""
    paths = {value: path for path, value in definitions(tanglewood.__name__).items()}
    for module in [*modules("tanglewood"), importlib.import_module("tanglewood.graph._ffi.base")]:
        yield module.__name__
        for name in names_of(module):
            value = getattr(module, name)
            path = paths.get(value) if callable(value) else None
            if path not in (None, f"{module.__name__}.{name}"):
                yield f"  {name} = {path}"
                continue
            yield f"  {name}{signature(value) if path else ''}"
            if path and inspect.isclass(value):
                if base := next((paths[b] for b in value.__mro__[1:] if b in paths), None):
                    yield f"  {name} < {base}"
                for member, own in members(value, paths).items():
                    yield f"  {name}.{member}{signature(own)}"


if __name__ == "__main__":
    print(*listing(), sep="\n")
