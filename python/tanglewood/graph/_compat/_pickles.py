"""The private modules that pickles of release 0.1.0 name, and where their contents are now."""

import sys
from types import ModuleType

from tanglewood.graph import convert
from tanglewood.graph._compat import _missing
from tanglewood.graph._graph import batch_sizes, foreign, matrix, retype, schema, structure

_structure = ModuleType("tanglewood.graph._structure")
vars(_structure).update(Split=batch_sizes.BatchSizes, _unpickle=structure._unpickle)

_MOVED = {
    "_build": convert,
    "_foreign": foreign,
    "_matrix": matrix,
    "_missing": _missing,
    "_retype": retype,
    "_schema": schema,
    "_structure": _structure,
}
sys.modules.update({f"tanglewood.graph.{name}": module for name, module in _MOVED.items()})
