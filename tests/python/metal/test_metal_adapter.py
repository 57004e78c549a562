"""Conformance cases pass on the route that graphs take on `mps`, over the stand-in for torch's."""

import json

from metal_emulation import needs_emulator

from tanglewood._core import runtime

pytestmark = needs_emulator

COMMITS = """
from tanglewood._core import metal, runtime
from tanglewood._sparse import mps
commit, commits = mps.Stream.commit, []
mps.Stream.commit = lambda stream: commits.append(commit(stream))
for case in runtime.conformance_table():
    if case.name in ("runtime/costly launch", "runtime/fill and copy"):
        metal.run_through_torch(case, "cpu")
        print(len(commits))
"""


def test_doctor_takes_every_case_of_graphs_through_torch(python, tmp_path):
    python(
        "-m",
        "tanglewood._cli.checks",
        "torch",
        "cpu",
        0,
        "log",
        TANGLEWOOD_BACKEND="metal-emulator",
    )
    lines = map(json.loads, (tmp_path / "log").read_text().splitlines())
    checks = [line for line in lines if "result" in line]
    cases = [
        case.name for case in runtime.conformance_table() if not case.name.startswith("boost/")
    ]
    assert [check["name"] for check in checks] == [*(f"torch: {case}" for case in cases), "graphs"]
    assert [check for check in checks if check["result"] != "passed"] == []
    compiled = {name for check in checks for name in check["compile_seconds"]}
    kernels = [kernel for kernel in runtime.kernel_table() if kernel.file.startswith("graph/")]
    assert compiled >= {kernel.name for kernel in kernels if not kernel.needs_f64}


def test_only_costly_work_ends_torchs_command_buffer(python):
    # 160 groups, each too long for one, go in slices that just fill 8 cores.
    assert python("-c", COMMITS, TANGLEWOOD_BACKEND="metal-emulator").stdout.split() == ["20", "20"]
