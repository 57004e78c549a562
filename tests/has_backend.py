"""Exits with the reason if the backend that TANGLEWOOD_BACKEND names cannot run here."""

import os
import sys

from tanglewood import DeviceUnavailable, _core

try:
    _core.runtime.find_backend("cpu").devices()
except DeviceUnavailable as reason:
    sys.exit(f"Not tested through {os.environ['TANGLEWOOD_BACKEND']}: {reason}")
