import multiprocessing
import os
import subprocess
import sys
import textwrap
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path

import pytest
from kernel_reach import KernelReach

from tanglewood import _core

BACKEND_SUITES = {"kernels", "metal", "sycl"}
SANITIZER_SYMBOLS = {"address": b"__asan_init", "thread": b"__tsan_init"}


def pytest_addoption(parser):
    parser.addoption(
        "--reach",
        action="append",
        choices=["graph", "boost"],
        help="fail unless the tests launch every kernel of this library",
    )
    parser.addoption(
        "--sanitizer",
        choices=SANITIZER_SYMBOLS,
        help="fail unless the package under test was built with this sanitizer",
    )


def pytest_configure(config):
    if libraries := config.getoption("reach"):
        config.pluginmanager.register(KernelReach(libraries))
    sanitizer = config.getoption("sanitizer")
    if sanitizer and SANITIZER_SYMBOLS[sanitizer] not in Path(_core.__file__).read_bytes():
        raise pytest.UsageError(f"{_core.__file__} was built without the {sanitizer} sanitizer")


def pytest_runtest_setup(item):
    if sys.platform == "win32" and any(map(item.get_closest_marker, ["posix", "forks"])):
        pytest.skip("Windows lacks what this test uses")


@pytest.fixture(scope="session")
def data():
    """The folder of real data sets."""
    folder = os.environ.get("TANGLEWOOD_DATA")
    if not folder:
        pytest.skip("TANGLEWOOD_DATA does not name the folder of real data sets")
    return Path(folder)


@pytest.fixture(scope="session")
def device():
    """The device under test. Apple's is "metal" for boosting and "mps" for graphs."""
    return os.environ.get("TANGLEWOOD_TEST_DEVICE", "cpu")


@pytest.fixture(scope="session")
def on_cpu():
    """Runs a function in a process whose CPU is not redirected to another backend."""
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as pool:
        with pytest.MonkeyPatch.context() as patch:
            patch.delenv("TANGLEWOOD_BACKEND", raising=False)
            pool.submit(int).result()
        yield lambda *call: pool.submit(*call).result()


@pytest.fixture
def python(tmp_path):
    """Runs Python in an empty folder, checks its exit status and returns its output."""

    def run(*arguments, status=0, **environment):
        result = subprocess.run(
            [sys.executable, *(textwrap.dedent(str(word)) for word in arguments)],
            cwd=tmp_path,
            env={**os.environ, **environment},
            capture_output=True,
            text=True,
            timeout=900,
        )
        assert result.returncode == status, result.stdout + result.stderr
        return result

    return run


@pytest.hookimpl(wrapper=True)
def pytest_runtest_makereport(item):
    report = yield
    return report if item.get_closest_marker("hardware") else refuse_needless_skip(report)


@pytest.hookimpl(wrapper=True)
def pytest_make_collect_report():
    return refuse_needless_skip((yield))


def refuse_needless_skip(report):
    """Under TANGLEWOOD_TEST_COMPLETE, fail what skipped for want of a backend's tool or a package.

    The libraries' tests may still skip what the device under test cannot do, such as float64.
    """
    if report.skipped and not hasattr(report, "wasxfail") and os.getenv("TANGLEWOOD_TEST_COMPLETE"):
        reason = report.longrepr[2]
        if sys.platform == "win32" and "pymetis" in reason:  # it has no wheel there
            return report
        if BACKEND_SUITES & set(Path(report.fspath).parts) or "could not import" in reason:
            report.outcome = "failed"
            report.longrepr = f"this run must be complete, and the test was skipped ({reason})"
    return report
