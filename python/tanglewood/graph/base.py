"""The error type and the reserved names."""

from tanglewood._sparse.relation import GraphError

__all__ = ["ALL", "EID", "ETYPE", "NID", "NTYPE", "DGLError", "is_all", "is_internal_column"]

DGLError = GraphError

ALL = "__ALL__"
NID = EID = "_ID"
NTYPE = ETYPE = "_TYPE"


def is_all(arg: object) -> bool:
    """Whether `arg` stands for every node or every edge."""
    return isinstance(arg, str) and arg == ALL


def is_internal_column(name: str) -> bool:
    """Whether a feature's name is one that the library writes itself."""
    return name in (NID, NTYPE)
