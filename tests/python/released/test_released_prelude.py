"""A plug-in whose prelude was written for a release still compiles every kernel."""

import os
import subprocess
import sys
from pathlib import Path

import pytest

from tanglewood import _core

PRELUDES = sorted(Path(__file__).parent.glob("*/prelude.txt"))


def program(kernels):
    """Return one text for the kernels of a file, which all start with the same source."""
    source = _core.runtime.embedded_text(kernels[0].file)
    entries = (kernel.text.removeprefix(source) for kernel in kernels)
    ending = "#undef TW_BUFFERS\n#undef TW_RUN\n}\n"
    return source + "".join(f"namespace entry{i} {{\n{e}{ending}" for i, e in enumerate(entries))


@pytest.mark.skipif(sys.platform == "win32", reason="Windows has no `c++`")
@pytest.mark.parametrize("has_f64", [0, 1])
@pytest.mark.parametrize("prelude", PRELUDES, ids=lambda path: path.parent.name)
def test_every_kernel_compiles(prelude, has_f64, tmp_path):
    by_file = {}
    for kernel in _core.runtime.kernel_table():
        if has_f64 or not kernel.needs_f64:
            by_file.setdefault(kernel.file, []).append(kernel)
    paths = [tmp_path / f"{i}.cpp" for i in range(len(by_file))]
    for path, kernels in zip(paths, by_file.values()):
        path.write_text(prelude.read_text() + program(kernels))
    options = [f"-DTW_HAS_F64={has_f64}", f"-DTW_HAS_WIDE_ATOMICS={has_f64}", "-fsyntax-only", "-w"]
    command = [os.environ.get("CXX", "c++"), "-std=c++17", *options, *paths]
    result = subprocess.run(command, capture_output=True, text=True)
    assert result.returncode == 0, result.stderr[:4000]
