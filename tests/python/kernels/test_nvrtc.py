"""Every variant compiles for CUDA. This needs NVRTC, but no GPU."""

import pytest

from tanglewood import _core

pytestmark = pytest.mark.skipif(not hasattr(_core, "cuda"), reason="built without CUDA")

KERNELS = _core.runtime.kernel_table()
WITH_SOFTWARE_DOUBLES = [
    kernel for kernel in KERNELS if "struct Real" in kernel.text and not kernel.needs_f64
]
ELF = b"\x7fELF"


@pytest.mark.parametrize("kernel", KERNELS, ids=lambda kernel: kernel.name)
@pytest.mark.parametrize(
    "architecture", [90, *(pytest.param(sm, marks=pytest.mark.slow) for sm in (60, 75, 89, 120))]
)
def test_variant_compiles(kernel, architecture):
    program = _core.cuda.compile(kernel, architecture=architecture, has_f64=True)
    assert program.startswith(ELF)
    assert kernel.name.encode() in program


@pytest.mark.slow
@pytest.mark.parametrize("kernel", WITH_SOFTWARE_DOUBLES, ids=lambda kernel: kernel.name)
def test_variant_compiles_without_hardware_doubles(kernel):
    # No card has this number, so the result is PTX, in which a double would show.
    program = _core.cuda.compile(kernel, architecture=91, has_f64=False)
    assert b".entry " + kernel.name.encode() in program
    assert b".f64" not in program


def test_a_card_newer_than_the_compiler_gets_ptx():
    assert b".entry " in _core.cuda.compile(KERNELS[0], architecture=990, has_f64=True)


def test_a_card_older_than_the_compiler_is_refused():
    with pytest.raises(_core.DeviceUnavailable, match=r"compute capability 3\.0"):
        _core.cuda.compile(KERNELS[0], architecture=30, has_f64=True)


def test_names_are_unique():
    assert len({kernel.name for kernel in KERNELS}) == len(KERNELS)
