"""Graph neural networks and boosted trees on any GPU.

`tanglewood.graph` has DGL's API and `tanglewood.boost` has LightGBM's.
"""

import os as _os

from tanglewood import _alias as _alias
from tanglewood import _core as _core
from tanglewood._alias import alias

__all__ = [
    "DeviceUnavailable",
    "Error",
    "OutOfMemory",
    "alias",
    "counters",
    "get_include",
    "load_backend",
]
__version__ = "0.1.0"

Error = _core.Error
DeviceUnavailable = _core.DeviceUnavailable
OutOfMemory = _core.OutOfMemory

_alias.inherit()
_core.runtime.load_listed_backends()


def counters() -> dict[str, dict[str, int]]:
    """Return each backend's `launches`, `waits` and `bytes_to_host` so far in this process."""
    counted: dict[str, dict[str, int]] = _core.runtime.counters()
    return counted


def get_include() -> str:
    """Return the folder that holds `tanglewood/plugin.h`, for building a backend."""
    return _os.path.join(_os.path.dirname(_core.__file__), "include")


def load_backend(path: str | _os.PathLike[str]) -> str:
    """Add the backend in the plug-in at an absolute path, and return the name of its devices."""
    return str(_core.runtime.load_backend(path).device_type)
