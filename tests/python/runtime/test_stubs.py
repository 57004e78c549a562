from pathlib import Path

import pytest

from tanglewood import _core

ROOT = Path(__file__).parents[3]


def stubs_in(folder):
    return {path.name: path.read_text() for path in (folder / "_core").glob("*.pyi")}


@pytest.mark.skipif(
    not (hasattr(_core, "cuda") and hasattr(_core.metal, "emulator_library")),
    reason="the stubs are those of a test build on Linux, which has every binding",
)
def test_the_stubs_are_current(python, tmp_path):
    python(ROOT / "tests/write_stubs.py", tmp_path)
    written = stubs_in(tmp_path)
    assert "boost.pyi" in written
    assert written == stubs_in(ROOT / "python/tanglewood"), "run `make stubs`"
