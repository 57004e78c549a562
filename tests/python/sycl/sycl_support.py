"""SYCL chooses its devices once in a process, so these tests run in processes of their own."""

import functools
import importlib
import os
import pickle
import subprocess
import sys
from pathlib import Path
from unittest import mock

import pytest

from tanglewood import _core

HERE = Path(__file__).parent
REPOSITORY = HERE.parents[2]
PACKAGE = Path(_core.__file__).parent
CPU_DRIVER = Path(sys.prefix, "lib/libintelocl.so")

needs_spirv = pytest.mark.skipif(
    not (PACKAGE / "spirv").is_dir(),
    reason="this build has no SPIR-V: it needs x86 Linux and the intel-opencl-rt wheel",
)
needs_sycl = pytest.mark.skipif(
    not (any(PACKAGE.glob("libtanglewood_sycl*")) and CPU_DRIVER.exists()),
    reason="SYCL's CPU device needs x86 Linux, the `sycl` target and the intel-opencl-rt wheel",
)
both_doubles = pytest.mark.parametrize("portable", ["0", "1"], ids=["hardware", "software"])


def tool(name):
    """Import one of the scripts that build the backend."""
    with mock.patch.object(sys, "path", [str(REPOSITORY / "src/backends/sycl/tools"), *sys.path]):
        return importlib.import_module(name)


def run(*command, given=None, cwd=None, **variables):
    """Run a command that must succeed, free of the settings that these tests are about."""
    ours = ("TANGLEWOOD_BACKEND", "TANGLEWOOD_PORTABLE", "TANGLEWOOD_TEST_DEVICE")
    unset = (*ours, "LD_LIBRARY_PATH", "OCL_ICD_FILENAMES")
    environment = {name: value for name, value in os.environ.items() if name not in unset}
    environment["PYTHONPATH"] = os.pathsep.join([str(HERE), *filter(None, sys.path)])
    environment |= {name: str(value) for name, value in variables.items()}
    done = subprocess.run(command, input=given, cwd=cwd, env=environment, capture_output=True)
    output = (done.stdout + done.stderr).decode(errors="replace")
    assert done.returncode == 0, output[-8000:]
    return done.stdout


def call(function, /, arguments=None, **variables):
    """Return what a module's function gives in a new process, with these environment variables."""
    code = f"""if True:
        import inspect, os, pickle, sys, {function.__module__} as module
        answer = os.fdopen(os.dup(1), "wb")
        os.dup2(2, 1)
        function = inspect.unwrap(module.{function.__name__})
        pickle.dump(function(**pickle.load(sys.stdin.buffer)), answer)
        answer.close()
    """
    given = pickle.dumps(arguments or {})
    return pickle.loads(run(sys.executable, "-c", code, given=given, **variables))


def in_child(**variables):
    """Run the test in a new process, with these environment variables."""

    def decorate(test):
        @functools.wraps(test)
        def parent(**fixtures):
            call(test, fixtures, **variables)

        return parent

    return decorate


def on_sycl(test):
    """Run the test in a new process, where "cpu" and "xpu" are SYCL's CPU device."""
    return needs_sycl(in_child(TANGLEWOOD_BACKEND="sycl")(test))


def run_conformance(device, prefix=""):
    """Run the cases of the table, and name all that fail."""
    failures = []
    cases = [case for case in _core.runtime.conformance_table() if case.name.startswith(prefix)]
    for case in cases:
        try:
            case.run(device)
        except _core.Error as error:
            failures.append(f"{case.name}: {error}")
    assert cases
    assert not failures, "\n".join(failures)


def launches():
    """Return how often each variant within the portable limits has run in this process."""
    limits = _core.runtime.Capabilities()
    return {row.name: row.launches for row in _core.runtime.kernel_table() if row.fits(limits)}


def loaded_libraries():
    return {Path(line.split()[-1]) for line in Path("/proc/self/maps").read_text().splitlines()}
