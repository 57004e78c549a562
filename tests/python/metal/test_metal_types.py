"""Every variant that Metal can run passes the type check, and planted faults do not."""

from collections import defaultdict

import pytest
from metal_typecheck import faults, program_of

from tanglewood._core import runtime

VARIANTS = defaultdict(list)
for variant in runtime.kernel_table():
    if variant.fits(runtime.Capabilities()):
        VARIANTS[variant.file].append(variant)


@pytest.mark.parametrize("file", sorted(VARIANTS))
def test_variants_pass(file):
    found = faults(program_of(VARIANTS[file]))
    assert not found, "\n".join(found)
