"""Conformance cases pass on the route that graphs take on `mps`, over the stand-in for torch's."""

import os
import subprocess
import sys

from metal_emulation import needs_emulator

CODE = """
import tanglewood
from tanglewood._core import metal, runtime
for case in runtime.conformance_table():
    if case.name.startswith(("dialect/", "runtime/", "kernel/scan")):
        metal.run_through_torch(case, "cpu")
counted = tanglewood.counters()
assert counted["metal-emulator"]["launches"] > 0 == counted["cpu"]["launches"]
"""


@needs_emulator
def test_allocation_copies_and_launches():
    environment = {**os.environ, "TANGLEWOOD_BACKEND": "metal-emulator"}
    subprocess.run([sys.executable, "-c", CODE], env=environment, check=True)
