"""Apple's own compiler accepts every variant that Metal can run."""

import subprocess
import sys

import pytest

from tanglewood._core import metal, runtime

pytestmark = [
    pytest.mark.hardware,
    pytest.mark.skipif(sys.platform != "darwin", reason="Apple's compiler needs a Mac"),
]


# Our host asks for the first. torch asks for the newest that it knows, and the prelude differs.
@pytest.mark.parametrize("language", ["metal3.0", "metal3.2"])
def test_every_variant_compiles(language, tmp_path):
    command = ["xcrun", "metal", f"-std={language}", "-fno-fast-math", "-Werror=unknown-pragmas"]
    source, failures = tmp_path / "kernel.metal", []
    for kernel in runtime.kernel_table():
        if kernel.fits(runtime.Capabilities()):
            source.write_text(metal.source(kernel))
            done = subprocess.run([*command, "-c", source], cwd=tmp_path, capture_output=True)
            if done.returncode != 0:
                failures.append(f"{kernel.name}:\n{done.stderr.decode()}")
    assert not failures, "\n".join(failures)
