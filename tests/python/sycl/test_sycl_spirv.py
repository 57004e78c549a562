"""The SPIR-V that ships: its build, and Intel's GPU compiler on all of it."""

import functools
import os
import shlex
import shutil
import subprocess
import sys
from pathlib import Path

import pytest
from sycl_support import PACKAGE, needs_spirv, run, tool

from tanglewood._core import runtime

pytestmark = needs_spirv

build, spirv = tool("build_spirv"), tool("spirv_module")

LARGE_BUFFERS = "-ze-opt-greater-than-4GB-buffer-required"
EXACT_DIVISION = "-cl-fp32-correctly-rounded-divide-sqrt"
# ocloc's name for each, whether it has doubles, its local memory, and the plug-in's options for it.
GPUS = {
    "Iris Xe": ("tgllp", False, 64 << 10, LARGE_BUFFERS),
    "Arc": ("acm-g10", False, 64 << 10, f"{LARGE_BUFFERS} {EXACT_DIVISION}"),
    "Max": ("pvc", True, 128 << 10, f"{LARGE_BUFFERS} {EXACT_DIVISION}"),
}
# Debian 12's ocloc knows none of these. `make test-new-intel-gpus` names one that does.
OCLOC = shlex.split(os.environ.get("TANGLEWOOD_OCLOC", "ocloc"))
if OCLOC != ["ocloc"]:
    GPUS |= {
        "Meteor Lake": ("mtl-h", True, 64 << 10, f"{LARGE_BUFFERS} {EXACT_DIVISION}"),
        "Xe2 Arc B": ("bmg-g21", True, 128 << 10, f"{LARGE_BUFFERS} {EXACT_DIVISION}"),
        "Xe2 Lunar Lake": ("lnl-m", True, 128 << 10, f"{LARGE_BUFFERS} {EXACT_DIVISION}"),
    }


@functools.cache
def modules():
    """Return each variant's modules, by the ending of their names."""
    found = {}
    for path in (PACKAGE / "spirv").iterdir():
        found.setdefault(path.name.split("-")[0], {})["".join(path.suffixes)] = path
    return found


def module_of(kernel, has_f64):
    forms = modules()[kernel.name]
    return forms.get(".spv") or forms[".f64.spv" if has_f64 else ".soft.spv"]


def test_every_variant_has_its_modules_and_none_imports_anything():
    for kernel in runtime.kernel_table():
        for has_f64 in {True, kernel.needs_f64}:
            module = module_of(kernel, has_f64).read_bytes()
            assert spirv.imports(module) == [], kernel.name
            assert has_f64 or not spirv.uses_doubles(module), kernel.name


@pytest.mark.skipif(not shutil.which("spirv-val"), reason="spirv-val is not installed")
def test_every_module_is_valid_spirv_1_3():
    assert modules()
    for module in (PACKAGE / "spirv").iterdir():
        run("spirv-val", "--target-env", "spv1.3", module)


@pytest.fixture
def compiler(tmp_path):
    (library,) = Path(sys.prefix).glob("lib/libcommon_clang.so.*")
    return build.Compiler(build.OpenclClang(library), tmp_path)


def test_the_build_gives_the_compiler_s_errors(compiler):
    with pytest.raises(build.BuildError, match="undeclared identifier 'y'"):
        compiler.forms(b"__kernel void k(__global int* x) { *x = y; }", needs_f64=False)


def test_the_build_fails_on_an_extension_of_spirv(compiler):
    front_end = compiler.front_end
    front_end.OPTIONS = front_end.OPTIONS.replace(b"--spirv-ext=-all", b"")
    with pytest.raises(build.BuildError, match="uses an extension"):
        compiler.forms(b"__kernel void k(__global int* x) { x[1] = *x; }", needs_f64=False)


def test_the_build_fails_on_an_unresolved_import(compiler):
    program = b"int missing(int); __kernel void k(__global int* x) { *x = missing(*x); }"
    with pytest.raises(build.BuildError, match="unresolved imports: _Z7missingi"):
        compiler.forms(program, needs_f64=False)


def test_the_build_fails_on_a_double_that_not_every_device_has(compiler):
    program = b"__kernel void k(__global float* x) { *x = *x * 0.1; }"
    assert list(compiler.forms(program, needs_f64=True)) == [".f64.spv"]
    with pytest.raises(build.BuildError, match="uses doubles"):
        compiler.forms(program, needs_f64=False)


def ocloc_failure(module, gpu, folder):
    device, _, _, options = GPUS[gpu]
    command = [*OCLOC, "compile", "-spirv_input", "-file", module, "-device", device]
    command += ["-options", options, "-output", "kernel"]
    done = subprocess.run(command, cwd=folder, capture_output=True, text=True)
    built = done.returncode == 0 and "Build succeeded" in done.stdout
    return None if built else f"{module.name}: {done.stdout}{done.stderr}"


needs_ocloc = pytest.mark.skipif(not shutil.which(OCLOC[0]), reason="ocloc is not installed")


@needs_ocloc
@pytest.mark.parametrize(
    "gpu",
    [
        pytest.param(gpu, marks=pytest.mark.intel if gpu == "Iris Xe" else pytest.mark.slow)
        for gpu in GPUS
    ],
)
@pytest.mark.parametrize("share", range(8))  # for several processes
def test_every_variant_compiles_for_intel_gpus(gpu, share, tmp_path):
    _, has_f64, local_bytes, _ = GPUS[gpu]
    failures = [
        ocloc_failure(module_of(kernel, has_f64), gpu, tmp_path)
        for kernel in runtime.kernel_table()[share::8]
        if (has_f64 or not kernel.needs_f64) and kernel.local_bytes <= local_bytes
    ]
    assert failures
    assert not any(failures), "\n".join(filter(None, failures))


@needs_ocloc
def test_ocloc_refuses_what_a_gpu_cannot_run(compiler, tmp_path):
    module = tmp_path / "doubles.spv"
    module.write_bytes(compiler.module(b"__kernel void k(__global double* x) { *x *= *x; }", True))
    assert ocloc_failure(module, "Iris Xe", tmp_path)
    assert not ocloc_failure(module, "Max", tmp_path)
