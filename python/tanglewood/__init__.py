"""Graph neural networks and boosted trees on any GPU.

`tanglewood.graph` has DGL's API and `tanglewood.boost` has LightGBM's.
"""

from tanglewood import _alias as _alias
from tanglewood import _core as _core
from tanglewood._alias import alias

__all__ = ["DeviceUnavailable", "Error", "OutOfMemory", "alias", "counters"]
__version__ = "0.1.0"

Error = _core.Error
DeviceUnavailable = _core.DeviceUnavailable
OutOfMemory = _core.OutOfMemory

_alias.inherit()


def counters() -> dict[str, dict[str, int]]:
    """Return each backend's `launches`, `waits` and `bytes_to_host` so far in this process."""
    counted: dict[str, dict[str, int]] = _core.runtime.counters()
    return counted
