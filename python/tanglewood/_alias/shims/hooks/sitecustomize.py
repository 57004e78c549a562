"""Python runs this as an aliased program starts, which may use torch before it imports us."""

import os
import sys
from importlib import import_module
from importlib.machinery import PathFinder
from importlib.util import module_from_spec

import_module("_tanglewood_hooks").install()

# Then the module of this name that Python would have run.
_spec = PathFinder.find_spec(__name__, sys.path[sys.path.index(os.path.dirname(__file__)) + 1 :])
if _spec is not None and _spec.loader is not None:
    sys.modules[__name__] = module_from_spec(_spec)
    _spec.loader.exec_module(sys.modules[__name__])
