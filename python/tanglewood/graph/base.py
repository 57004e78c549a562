"""The error type and the reserved names."""

from tanglewood._sparse.relation import GraphError

__all__ = [
    "ALL",
    "EID",
    "ETYPE",
    "NID",
    "NTYPE",
    "DGLError",
    "DGLWarning",
    "is_all",
    "is_internal_column",
]

DGLError = GraphError
DGLError.__doc__ = "An error of the graph library, whose message names the cause."

ALL = "__ALL__"
NID = EID = "_ID"
NTYPE = ETYPE = "_TYPE"


class DGLWarning(UserWarning):
    """A warning of the graph library."""


def is_all(arg: object) -> bool:
    """Return whether an argument is `ALL`, which stands for every node or every edge.

    Args:
        arg: Any value.
    """
    return isinstance(arg, str) and arg == ALL


def is_internal_column(name: str) -> bool:
    """Return whether the library writes a feature itself: `NID`, `EID`, `NTYPE` or `ETYPE`.

    Args:
        name: The name of the feature.
    """
    return name in (NID, NTYPE)
