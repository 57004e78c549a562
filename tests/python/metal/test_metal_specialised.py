"""Kernels that are specialised to an expression are valid Metal, and compile well for CUDA."""

import pytest
from metal_emulation import needs_emulator
from metal_typecheck import faults

from tanglewood import _core
from tanglewood._core import metal, runtime

pytestmark = needs_emulator


@pytest.fixture(scope="module")
def kernels():
    metal.run_emulated("graph/fused")
    made = runtime.specialised_kernels()
    assert {kernel.name for kernel in made} == {
        "tw_graph_FusedSddmm_float",
        "tw_graph_FusedSpmm_float",
    }
    return made[:6]


def test_they_pass_the_type_check(kernels):
    for kernel in kernels:
        assert not faults(metal.source(kernel))


@pytest.mark.skipif(not hasattr(_core, "cuda"), reason="built without CUDA")
def test_cuda_keeps_their_values_in_registers(kernels):
    for kernel in kernels:
        # No card has this number, so the result is PTX.
        program = _core.cuda.compile(kernel, architecture=91, has_f64=True)
        assert b".entry " + kernel.name.encode() in program
        assert b".local" not in program
