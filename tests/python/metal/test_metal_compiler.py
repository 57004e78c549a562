"""Apple's own compiler accepts every variant that Metal can run."""

import subprocess
import sys

import pytest

from tanglewood._core import metal, runtime

pytestmark = [
    pytest.mark.hardware,
    pytest.mark.skipif(sys.platform != "darwin", reason="Apple's compiler needs a Mac"),
]


# Our host asks for 3.0. torch asks for the newest that macOS has, and the prelude differs.
@pytest.mark.parametrize(
    ("language", "macos"), [("metal3.0", 13), ("metal3.1", 14), ("metal3.2", 15), ("metal4.0", 26)]
)
def test_every_variant_compiles(language, macos, tmp_path):
    sdk = subprocess.check_output(["xcrun", "--show-sdk-version"], text=True)
    if int(sdk.partition(".")[0]) < macos:
        pytest.skip(f"{language} needs the tools for macOS {macos}")
    command = ["xcrun", "metal", f"-std={language}", "-fno-fast-math", "-Werror=unknown-pragmas"]
    source, failures = tmp_path / "kernel.metal", []
    for kernel in runtime.kernel_table():
        if kernel.fits(metal.capabilities()):
            source.write_text(metal.source(kernel))
            done = subprocess.run([*command, "-c", source], cwd=tmp_path, capture_output=True)
            if done.returncode != 0:
                failures.append(f"{kernel.name}:\n{done.stderr.decode()}")
    assert not failures, "\n".join(failures)
