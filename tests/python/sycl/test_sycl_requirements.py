"""When a build from source brings Intel's wheels, and what it does without them."""

import os
import subprocess
import sys

import pytest
from sycl_support import REPOSITORY, tool

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="SYCL is built on Linux")

INTEL_GPU = ("0x8086", "0x030000")
INTEL_NETWORK_CARD = ("0x8086", "0x020000")
NVIDIA_GPU = ("0x10de", "0x030000")


@pytest.fixture
def brought(tmp_path, monkeypatch):
    """Give a function that names Intel's wheels among the requirements, for some PCI devices."""
    backend = tool("build_backend")
    monkeypatch.chdir(REPOSITORY)
    monkeypatch.setattr(backend, "PCI_DEVICES", tmp_path / "pci")
    monkeypatch.setattr(sys, "prefix", str(tmp_path))
    monkeypatch.delenv("TANGLEWOOD_SYCL", raising=False)
    monkeypatch.delenv("TANGLEWOOD_SYCL_PREFIXES", raising=False)

    def names(*devices, settings=None):
        for slot, (vendor, kind) in enumerate(devices):
            folder = tmp_path / f"pci/{slot}"
            folder.mkdir(parents=True, exist_ok=True)
            (folder / "vendor").write_text(vendor + "\n")
            (folder / "class").write_text(kind + "\n")
        wanted = backend.get_requires_for_build_wheel(settings)
        return [name.partition("==")[0] for name in wanted if name.startswith("intel")]

    return names


def test_only_an_intel_gpu_brings_them(brought):
    assert brought() == []
    assert brought(INTEL_NETWORK_CARD, NVIDIA_GPU) == []
    assert brought(NVIDIA_GPU, INTEL_GPU) == ["intel-opencl-rt", "intel-sycl-rt"]


def test_a_sycl_runtime_brings_them(brought, tmp_path, monkeypatch):
    with monkeypatch.context() as patch:
        patch.setenv("TANGLEWOOD_SYCL_PREFIXES", "/opt/sycl")
        assert brought()
    (tmp_path / "lib").mkdir()
    (tmp_path / "lib/libsycl.so.8").touch()
    assert brought()


def test_the_variable_overrules_the_machine(brought, monkeypatch):
    monkeypatch.setenv("TANGLEWOOD_SYCL", "1")
    assert brought()
    monkeypatch.setenv("TANGLEWOOD_SYCL", "0")
    assert not brought(INTEL_GPU)
    monkeypatch.setenv("TANGLEWOOD_SYCL", "yes")
    with pytest.raises(ValueError, match="must be 0 or 1, not 'yes'"):
        brought()


def test_installing_the_python_sources_alone_brings_nothing(brought):
    assert not brought(INTEL_GPU, settings={"wheel.cmake": "false"})


def test_a_build_that_was_asked_for_sycl_fails_without_its_tools(tmp_path):
    subprocess.run([sys.executable, "-m", "venv", "--without-pip", tmp_path / "env"], check=True)
    options = ["-DTANGLEWOOD_PYTHON=OFF", f"-DPython_EXECUTABLE={tmp_path}/env/bin/python"]
    done = subprocess.run(
        ["cmake", "-S", REPOSITORY, "-B", tmp_path, *options],
        env={
            **os.environ,
            "TANGLEWOOD_SYCL": "1",
            "TANGLEWOOD_SYCL_PREFIXES": "",
            "PYTHONPATH": "",
        },
        capture_output=True,
        text=True,
    )
    assert done.returncode != 0
    assert "intel-opencl-rt" in done.stderr
