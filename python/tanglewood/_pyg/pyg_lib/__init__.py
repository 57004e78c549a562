"""Stands in for `pyg_lib`. PyG takes each attribute that it finds here for a feature."""

from tanglewood._pyg.pyg_lib import operators as _operators
from tanglewood._pyg.pyg_lib import ops, sampler

__all__ = ["cuda_version", "ops", "sampler"]
__version__ = "0.8.0"

_operators.define_all()


def cuda_version() -> int:
    """Return -1, since nothing here is built for one version of CUDA."""
    return -1
