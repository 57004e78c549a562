"""Backends that are built outside the source tree, against the package's header alone."""

import os
import shutil
import sys
from pathlib import Path

import pytest
from sycl_support import (
    CPU_DRIVER,
    REPOSITORY,
    call,
    in_child,
    launches,
    needs_sycl,
    run,
    run_conformance,
)

import tanglewood
from tanglewood._core import runtime

DRIVERLESS = b"""
#include <tanglewood/plugin.h>
static tw_error devices(const tw_device** list, uint32_t* count) { return "install a widget"; }
const tw_plugin* tanglewood_plugin(void) {
  static tw_plugin plugin = {TANGLEWOOD_PLUGIN_ABI, "widget", "wpu", false, devices};
  void* unused = (void*)devices;
  plugin.open = unused, plugin.allocate = unused, plugin.release = unused, plugin.write = unused;
  plugin.read = unused, plugin.compile = unused, plugin.launch = unused, plugin.wait = unused;
  CHANGE;
  return &plugin;
}
"""


def build_plugin(folder, change="", *options):
    path = folder / "widget.so"
    options = ("-shared", "-fPIC", f"-I{tanglewood.get_include()}", f"-DCHANGE={change}", *options)
    run("cc", *options, "-xc", "-", "-o", path, given=DRIVERLESS)
    return path


def backend_names():
    return [backend.name for backend in runtime.backends()]


def conform_on_opencl(plugin, cases):
    assert tanglewood.load_backend(plugin) == "opencl"
    run_conformance("opencl", cases)
    return launches(), tanglewood.counters()


@needs_sycl
@pytest.mark.parametrize("cases", ["dialect/", pytest.param("", marks=pytest.mark.slow, id="all")])
def test_an_opencl_backend_passes_the_conformance_table(tmp_path, cases):
    source = shutil.copytree(REPOSITORY / "examples/opencl_backend", tmp_path / "source")
    found_in = (f"-DCMAKE_PREFIX_PATH={sys.prefix}", f"-DPython_EXECUTABLE={sys.executable}")
    run("cmake", "-S", source, "-B", tmp_path, *found_in)
    run("cmake", "--build", tmp_path)
    launched, counters = call(
        conform_on_opencl,
        {"plugin": tmp_path / "libopencl_backend.so", "cases": cases},
        LD_LIBRARY_PATH=CPU_DRIVER.parent,
        OCL_ICD_FILENAMES=CPU_DRIVER,
    )
    assert counters["opencl"]["launches"] >= sum(launched.values()) > 0
    assert cases or [name for name, count in launched.items() if count == 0] == []
    assert counters["sycl"]["launches"] == 0


@in_child()
def test_a_plug_in_is_added_once_and_says_why_it_has_no_device(tmp_path):
    path = build_plugin(tmp_path)
    assert tanglewood.load_backend(path) == tanglewood.load_backend(str(path)) == "wpu"
    assert backend_names().count("widget") == 1
    with pytest.raises(tanglewood.DeviceUnavailable, match="install a widget"):
        runtime.find_backend("wpu").devices()


def test_the_environment_can_list_plug_ins(tmp_path):
    assert "widget" in call(backend_names, TANGLEWOOD_PLUGINS=f":{build_plugin(tmp_path)}:")


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ("plugin.abi = 7", "widget.so was built for ABI version 7, and this tanglewood has .* 1"),
        ("plugin.launch = NULL", "widget.so has no `launch`"),
        ("plugin.name = NULL", "widget.so has no `name`"),
        ("return NULL", "widget.so has no table"),
        ('plugin.device_type = "cpu"', "cannot be called 'cpu'"),
        ('plugin.name = "gpu"', "cannot be called 'gpu'"),
        ('plugin.device_type = "a:b"', "cannot be called 'a:b'"),
    ],
)
def test_a_faulty_plug_in_is_refused_by_name(tmp_path, change, message):
    before = backend_names()
    with pytest.raises(tanglewood.Error, match=message):
        tanglewood.load_backend(build_plugin(tmp_path, change))
    assert backend_names() == before


def test_a_file_that_is_no_plug_in_is_refused_by_name(tmp_path):
    other = build_plugin(tmp_path, "", "-Dtanglewood_plugin=other")
    with pytest.raises(tanglewood.Error, match="widget.so is not a plug-in"):
        tanglewood.load_backend(other)
    for path in (tmp_path / "absent.so", Path(__file__)):
        with pytest.raises(tanglewood.Error, match=f"cannot load the plug-in .*{path.name}"):
            tanglewood.load_backend(path)


@in_child()
def test_no_plug_in_is_sought_in_the_working_directory(tmp_path):
    build_plugin(tmp_path)
    os.chdir(tmp_path)
    for path in ("widget.so", "./widget.so", ""):
        with pytest.raises(tanglewood.Error, match="absolute path"):
            tanglewood.load_backend(path)
    with pytest.raises(AssertionError, match="absolute path"):
        call(backend_names, TANGLEWOOD_PLUGINS="widget.so")
    assert "widget" not in call(backend_names)
