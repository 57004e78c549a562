"""Every conformance case passes on the emulator, through the real Metal host."""

import pytest
from metal_emulation import needs_emulator

from tanglewood._core import metal, runtime

pytestmark = needs_emulator
CASES = [case.name for case in runtime.conformance_table()]


@pytest.fixture(scope="module")
def launched():
    """For each case that has run here, the variants that it launched."""
    return {}


@pytest.mark.parametrize("case", CASES)
def test_case_passes(case, launched):
    kernels = runtime.kernel_table()
    before = [kernel.launches for kernel in kernels]
    metal.run_emulated(case)
    launched[case] = {k.name for k, count in zip(kernels, before) if k.launches > count}


def test_cases_reach_every_variant(launched):
    for case in CASES:
        if case not in launched:
            test_case_passes(case, launched)
    portable = {k.name for k in runtime.kernel_table() if k.fits(metal.capabilities())}
    assert portable - set().union(*launched.values()) == set()
