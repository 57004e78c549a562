"""What only Windows has."""

import shutil
import sys
import sysconfig
from pathlib import Path

import pytest

pytestmark = pytest.mark.skipif(sys.platform != "win32", reason="needs Windows")


def test_the_nvrtc_in_torch_s_wheel_is_found_without_importing_torch(python, tmp_path):
    libraries = Path(sysconfig.get_path("platlib"), "nvidia/cuda_nvrtc/bin")
    shutil.copytree(libraries, tmp_path / "torch/lib", copy_function=shutil.copyfile)
    program = """
        import sys
        from tanglewood import _core
        _core.runtime.set_package_folders(sys.argv[1:])
        _core.cuda.compile(_core.runtime.kernel_table()[0], architecture=75, has_f64=True)
    """
    python("-c", program, tmp_path, TANGLEWOOD_CACHE=str(tmp_path / "cache"))
