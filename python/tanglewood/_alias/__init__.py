"""Answers `import dgl`, `import lightgbm` and the imports of PyG's extensions with our modules.

Each name has a folder under `shims`, with package metadata and a module that calls `answer`. That
folder is on the path only in a program that asked for the alias and in its children, so the real
packages are never shadowed. Within a process, a finder gives each of our modules its second name,
and then calls the module's `_when_aliased`, if it has one.

PyG itself is not replaced, so its folder does not exist: the entry on the path only tells children
that it was chosen. The folder `hooks` has what acts when torch or PyG is imported, and a
`sitecustomize` that installs that as a child process starts.
"""

import importlib
import importlib.util
import os
import sys
from collections.abc import Sequence
from importlib.machinery import ModuleSpec
from types import ModuleType
from typing import Any

from tanglewood._core import Error

PYG = "torch_geometric"
EXTENSIONS = "pyg_lib", "torch_cluster", "torch_scatter"
PACKAGES = {
    "dgl": "tanglewood.graph",
    "lightgbm": "tanglewood.boost",
    **{name: f"tanglewood._pyg.{name}" for name in EXTENSIONS},
}
NAMES = *PACKAGES, PYG
_HOOKS = "hooks"


def alias(*names: str) -> None:
    """Run DGL, LightGBM and PyTorch Geometric on tanglewood, here and in child processes.

    `import dgl` and `import lightgbm` give our packages, so call this before either. PyG stays, and
    gets fused message passing and stand-ins for the extensions that are not installed; it may be
    imported already. This lasts as long as the process, and imports neither torch nor PyG. With any
    name but "lightgbm" comes a stand-in for `torch.jit.script` if torch has none: it returns its
    argument uncompiled.

    Args:
        *names: Some of "dgl", "lightgbm" and "torch_geometric", which are all chosen by default.
            "pyg_lib", "torch_cluster" and "torch_scatter" each replace that extension, even if it
            is installed.

    Raises:
        Error: A real package that is to be replaced is already imported.
    """
    chosen = list(names or ("dgl", "lightgbm", PYG))
    for name in chosen:
        if name not in NAMES:
            raise ValueError(f"tanglewood can stand in for {', '.join(NAMES)}, not {name!r}")
        if name != PYG and sys.modules.get(name) not in (None, sys.modules.get(PACKAGES[name])):
            raise Error(f"the real {name} is already imported: call tanglewood.alias() before that")
    if PYG in chosen:
        chosen += [name for name in EXTENSIONS if not _is_present(name)]
    if set(chosen) != {"lightgbm"}:
        chosen.append(_HOOKS)
    for name in chosen:
        # multiprocessing hands its children sys.path, and subprocess the environment.
        shim = _shim_folder(name)
        sys.path[:] = _put_first(shim, sys.path)
        inherited = os.environ.get("PYTHONPATH")
        folders = inherited.split(os.pathsep) if inherited else []
        os.environ["PYTHONPATH"] = os.pathsep.join(_put_first(shim, folders))
    inherit()
    if sys.modules.get(PYG) is not None and {PYG, *EXTENSIONS} & set(chosen):
        importlib.import_module("tanglewood._pyg.startup").after_import(late=True)


def inherit() -> None:
    """Take up the aliases on the path, so that they also cover modules imported by our names."""
    for name in filter(is_aliased, PACKAGES):
        _install(name)
    if is_aliased(_HOOKS):
        importlib.import_module("_tanglewood_hooks").install()


def is_aliased(name: str) -> bool:
    return _shim_folder(name) in sys.path


def answer(name: str) -> None:
    """Replace the shim that is being imported as `name` with our package."""
    _install(name)
    sys.modules[name] = importlib.import_module(PACKAGES[name])


def _shim_folder(name: str) -> str:
    return os.path.join(os.path.dirname(__file__), "shims", name)


def _is_present(name: str) -> bool:
    """Whether `import name` is answered already. A bare folder of that name does not count."""
    if name in sys.modules:
        return True
    spec = importlib.util.find_spec(name)
    return spec is not None and spec.origin is not None


def _put_first(folder: str, folders: Sequence[str]) -> list[str]:
    return [folder, *(other for other in folders if other != folder)]


def _within(name: str, package: str) -> bool:
    return name == package or name.startswith(package + ".")


def _install(name: str) -> None:
    if not any(isinstance(finder, _Finder) and finder.theirs == name for finder in sys.meta_path):
        finder = _Finder(name)
        sys.meta_path.insert(0, finder)
        finder.mirror(finder.ours)


class _Finder:
    """Makes `theirs.x` and `ours.x` one module, whichever of the two is imported first."""

    def __init__(self, theirs: str) -> None:
        self.theirs = theirs
        self.ours = PACKAGES[theirs]

    def mirror(self, package: str) -> None:
        """Give their names to the loaded modules within one of our packages.

        SHAP looks for `lightgbm.basic` without importing it. And a later `import dgl.heterograph`
        must find the module loaded, or Python would put it in place of the function of that name.
        """
        for name, module in sys.modules.copy().items():
            theirs = self.theirs + name.removeprefix(self.ours)
            if _within(name, package) and sys.modules.get(theirs) is not module:
                sys.modules[theirs] = module
                if adapt := vars(module).get("_when_aliased"):
                    adapt()

    def find_spec(
        self, name: str, path: Sequence[str] | None, target: ModuleType | None = None
    ) -> ModuleSpec | None:
        if _within(name, self.theirs):
            return self._their_spec(name)
        if _within(name, self.ours):
            for finder in sys.meta_path[sys.meta_path.index(self) + 1 :]:
                if spec := finder.find_spec(name, path, target):
                    spec.loader = spec.loader and _MirroringLoader(spec.loader, self)  # type: ignore[assignment]
                    return spec
        return None

    def _their_spec(self, name: str) -> ModuleSpec | None:
        ours = importlib.util.find_spec(self.ours + name.removeprefix(self.theirs))
        if ours is None:
            return None
        spec = ModuleSpec(name, _ForwardingLoader(ours.name), origin=ours.origin)  # type: ignore[arg-type]
        spec.submodule_search_locations = ours.submodule_search_locations
        return spec


class _ForwardingLoader:
    """Loads one of their names by importing ours. Python returns what it finds in sys.modules."""

    def __init__(self, ours: str) -> None:
        self._ours = ours

    def create_module(self, spec: ModuleSpec) -> None:
        return None

    def exec_module(self, module: ModuleType) -> None:
        sys.modules[module.__name__] = importlib.import_module(self._ours)


class _MirroringLoader:
    """The usual loader of one of our modules, which then gives it their name too."""

    def __init__(self, loader: Any, finder: _Finder) -> None:
        self._loader = loader
        self._finder = finder

    def __getattr__(self, name: str) -> Any:
        return getattr(self._loader, name)

    def exec_module(self, module: ModuleType) -> None:
        self._loader.exec_module(module)
        self._finder.mirror(module.__name__)
