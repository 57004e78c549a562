"""The emulator's library, which only a test build on Linux has."""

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
