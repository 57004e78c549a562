"""The emulator's library, which only a test build on Linux has."""

import ctypes
import shutil
import sys

import pytest

from tanglewood._core import metal

needs_clang = pytest.mark.skipif(
    sys.platform != "linux" or not (shutil.which("clang-19") or shutil.which("clang")),
    reason="needs clang on Linux",
)
needs_emulator = pytest.mark.skipif(
    not hasattr(metal, "emulator_library") or needs_clang.args[0],
    reason="needs clang, and a test build on Linux",
)


def run_case(name):
    """Run a conformance case through the Metal host, and return the text of its error or None."""
    run = ctypes.CDLL(metal.emulator_library).emulator_run_case
    run.restype = ctypes.c_char_p
    error = run(name.encode())
    return error and error.decode()
