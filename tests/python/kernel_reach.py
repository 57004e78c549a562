"""`pytest --reach=LIBRARY` fails unless the selected tests launch each of its kernels.

One variant of a kernel is enough here: it is the conformance table that launches them all.
"""

import re

import pytest

from tanglewood._core import runtime

# Only the conformance table can launch these on an emulator.
OUT_OF_REACH = {
    "boost::GatherCells",  # reads a table that is already on a GPU
    "boost::CopyMarkedRows",  # reads mapped host memory, which only CUDA gives
    *("graph::Upcast", "graph::Downcast"),  # for the C++ API; in Python torch casts
    # These plan for graphs of millions of edges.
    *("graph::GatherTasks", "graph::TaskSortKeys", "graph::PropagateLabels"),
    *("graph::CountPartials", "graph::CompactSplitRows"),
}


def template_of(variant):
    return re.search(r"typedef tanglewood::([\w:]+).* TwKernel;", variant.text)[1]


class KernelReach:
    def __init__(self, libraries):
        self.variants = [
            variant
            for variant in runtime.kernel_table()
            if variant.file.partition("/")[0] in libraries and variant.fits(runtime.Capabilities())
        ]
        self.missed = {template_of(variant) for variant in self.variants} - OUT_OF_REACH

    @pytest.hookimpl(optionalhook=True)
    def pytest_testnodedown(self, node):
        self.missed &= set(getattr(node, "workeroutput", {}).get("missed", self.missed))

    def pytest_sessionfinish(self, session):
        self.missed -= {
            template_of(variant) for variant in runtime.kernel_table() if variant.launches
        }
        if hasattr(session.config, "workeroutput"):
            session.config.workeroutput["missed"] = list(self.missed)
        elif self.missed and session.exitstatus == pytest.ExitCode.OK:
            session.exitstatus = pytest.ExitCode.TESTS_FAILED

    def pytest_terminal_summary(self, terminalreporter):
        if self.missed:
            terminalreporter.section("FAILED: no test launched these kernels", red=True)
            terminalreporter.line("\n".join(sorted(self.missed)))
