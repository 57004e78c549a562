import ctypes
import os
import shutil
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest
from sycl_support import (
    CPU_DRIVER,
    PACKAGE,
    call,
    in_child,
    launches,
    loaded_libraries,
    needs_sycl,
    on_sycl,
    run,
    run_conformance,
)

import tanglewood
from tanglewood._core import runtime

pytestmark = needs_sycl


def devices():
    return runtime.find_backend("xpu").devices()


@pytest.mark.slow
@on_sycl
def test_the_conformance_table_passes_with_hardware_and_software_doubles():
    assert devices()[0].capabilities.has_f64
    run_conformance("xpu")
    before = launches()
    os.environ["TANGLEWOOD_PORTABLE"] = "1"
    run_conformance("xpu")
    assert [name for name, count in launches().items() if count == before[name]] == []


@on_sycl
def test_work_asked_of_the_cpu_is_counted_under_sycl():
    run_conformance("cpu", "dialect/")
    assert tanglewood.counters()["sycl"]["launches"] > 0
    assert tanglewood.counters()["cpu"]["launches"] == 0


@on_sycl
def test_devices_are_listed_and_chosen_by_index():
    (device,) = devices()
    assert (device.backend, device.index) == ("sycl", 0)
    run_conformance("xpu:0", "runtime/")
    with pytest.raises(AssertionError, match="there is no device 'xpu:1': xpu has 1"):
        run_conformance("xpu:1", "runtime/")


@in_child(OCL_ICD_FILENAMES=CPU_DRIVER, ONEAPI_DEVICE_SELECTOR="opencl:cpu")
def test_the_cpu_device_never_stands_in_for_a_gpu():
    with pytest.raises(tanglewood.DeviceUnavailable, match="no Intel GPU.*Level Zero driver") as e:
        devices()
    assert "ONEAPI_DEVICE_SELECTOR is 'opencl:cpu'" in str(e.value)
    assert any("libintelocl" in path.name for path in loaded_libraries())


@in_child()
def test_importing_loads_no_driver():
    assert not any("sycl.so" in path.name for path in loaded_libraries())


@on_sycl
def test_threads_share_the_device():
    with ThreadPoolExecutor(4) as pool:
        list(pool.map(run_conformance, ["xpu"] * 12, ["runtime/", "dialect/", "kernel/scan"] * 4))


@on_sycl
def test_a_forked_child_is_refused():
    run_conformance("xpu", "runtime/")
    if (child := os.fork()) == 0:
        try:
            devices()
        except tanglewood.DeviceUnavailable as error:
            os._exit(0 if "forked" in str(error) else 1)
        os._exit(2)
    assert os.waitpid(child, 0)[1] == 0
    run_conformance("xpu", "runtime/")


@in_child(TANGLEWOOD_BACKEND="sycl", CL_CONFIG_CPU_FORCE_MAX_MEM_ALLOC_SIZE="64KB")
def test_a_buffer_above_the_device_s_limit_is_refused():
    scan = next(case for case in runtime.conformance_table() if case.name == "kernel/scan")
    with pytest.raises(tanglewood.OutOfMemory, match="holds 65536 bytes. UR_L0_ENABLE_RELAXED"):
        scan.run("xpu")


def run_beside(libsycl):
    """Load a libsycl first, as torch does, and return the plug-ins that are then used."""
    ctypes.CDLL(str(libsycl))
    run_conformance("xpu", "dialect/")
    run_conformance("xpu", "runtime/")
    return {path.name for path in loaded_libraries() if "tanglewood_sycl" in path.name}


def find_libsycl(major):
    prefixes = [*os.environ.get("TANGLEWOOD_SYCL_PREFIXES", "").split(":"), sys.prefix]
    paths = [Path(prefix, f"lib/libsycl.so.{major}") for prefix in prefixes if prefix]
    libsycl = next(filter(Path.exists, paths), None)
    if libsycl is None:
        pytest.skip(f"TANGLEWOOD_SYCL_PREFIXES has no libsycl.so.{major}")
    return libsycl


@pytest.mark.parametrize("major", [8, 9])
def test_the_plug_in_matches_the_libsycl_that_is_loaded(major):
    libsycl = find_libsycl(major)
    used = call(
        run_beside,
        {"libsycl": libsycl},
        TANGLEWOOD_BACKEND="sycl",
        OCL_ICD_FILENAMES=CPU_DRIVER,
        # An older runtime's folder has no OpenCL loader, and Debian's ignores that variable.
        LD_LIBRARY_PATH=f"{libsycl.parent}:{CPU_DRIVER.parent}",
    )
    assert used == {f"libtanglewood_sycl{major}.so"}


def failure_beside(libsycl):
    ctypes.CDLL(str(libsycl))
    with pytest.raises(tanglewood.DeviceUnavailable) as failure:
        devices()
    return str(failure.value)


@pytest.mark.parametrize("major", [8, 9])
def test_a_runtime_that_finds_no_driver_names_it(major, tmp_path):
    libsycl = find_libsycl(major)
    failure = call(
        failure_beside,
        {"libsycl": libsycl},
        # As when the Level Zero adapter cannot load, and there is no OpenCL driver either.
        UR_ADAPTERS_FORCE_LOAD=libsycl.with_name("libur_adapter_opencl.so.0"),
        OCL_ICD_VENDORS=tmp_path,
    )
    assert major != 8 or "UR_RESULT_ERROR_INVALID_VALUE" in failure
    assert "libze-intel-gpu1" in failure
    assert "UR_LOG_LOADER=level:info" in failure


@in_child()
def test_a_libsycl_without_a_plug_in_is_named(tmp_path):
    run("cc", "-shared", "-xc", "-", "-o", tmp_path / "libsycl.so.99", given=b"int unused;")
    ctypes.CDLL(str(tmp_path / "libsycl.so.99"))
    with pytest.raises(tanglewood.DeviceUnavailable, match="libsycl.so.99.*intel-sycl-rt 2025"):
        devices()


@pytest.fixture
def failure_of_a_copy(tmp_path):
    """Copy the package, and give a function that says why the copy cannot run a kernel."""
    shutil.copytree(Path(tanglewood.__file__).parent, tmp_path / "tanglewood")
    shutil.copytree(PACKAGE, tmp_path / "tanglewood", dirs_exist_ok=True)

    def failure(prefix=sys.prefix, cwd=None):
        code = f"""if True:
            import sys
            sys.path.insert(0, {str(tmp_path)!r})
            sys.prefix = {prefix!r}
            import tanglewood
            try:
                cases = tanglewood._core.runtime.conformance_table()
                next(c for c in cases if c.name == "runtime/fill and copy").run("xpu")
            except tanglewood.DeviceUnavailable as error:
                print(error)
        """
        return run(sys.executable, "-S", "-c", code, cwd=cwd, TANGLEWOOD_BACKEND="sycl").decode()

    return failure


def test_spirv_made_from_other_text_is_never_run(failure_of_a_copy, tmp_path):
    assert failure_of_a_copy() == ""
    for module in (tmp_path / "tanglewood/spirv").iterdir():
        module.rename(module.with_name(module.name.replace("-", "-0")))
    assert "has no SPIR-V for tw_" in failure_of_a_copy()


def test_a_build_without_the_tools_says_what_to_install(failure_of_a_copy, tmp_path):
    for plugin in (tmp_path / "tanglewood").glob("libtanglewood_sycl*"):
        plugin.unlink()
    assert "TANGLEWOOD_SYCL=1 pip install '.[xpu]'" in failure_of_a_copy()


@pytest.mark.parametrize("fault", [Path.unlink, lambda plugin: plugin.write_text("damaged")])
def test_a_plug_in_that_cannot_serve_says_how_to_build_one(failure_of_a_copy, tmp_path, fault):
    fault(tmp_path / "tanglewood/libtanglewood_sycl9.so")
    assert f"TANGLEWOOD_SYCL_PREFIXES={sys.prefix} pip install" in failure_of_a_copy()


def test_a_damaged_runtime_says_how_to_mend_it(failure_of_a_copy, tmp_path):
    (tmp_path / "lib").mkdir()
    (tmp_path / "lib/libsycl.so.9").write_text("damaged")
    assert "--force-reinstall intel-sycl-rt" in failure_of_a_copy(prefix=str(tmp_path))


def test_a_missing_runtime_is_not_sought_in_the_working_directory(failure_of_a_copy):
    failure = failure_of_a_copy(prefix="/nowhere", cwd=CPU_DRIVER.parent)
    assert "no SYCL runtime was found: run `pip install 'tanglewood[xpu]'`" in failure
