import json
import locale
import os

import pytest

from tanglewood import _core

DOCTOR = ("-m", "tanglewood", "doctor")


def test_a_healthy_machine_passes_every_check(python, tmp_path):
    report = json.loads(python(*DOCTOR, "--json", "--output", "report.json").stdout)
    assert json.loads((tmp_path / "report.json").read_text()) == report
    backends = {backend["name"]: backend for backend in report["backends"]}
    # Other tests may have loaded more backends into this process.
    listing = "from tanglewood import _core; print(*(b.name for b in _core.runtime.backends()))"
    built = set(python("-c", listing).stdout.split())
    assert report["ok"]
    assert set(backends) == built | {"cuda", "hip", "metal", "sycl", "intel-opencl"}
    for name, backend in backends.items():
        assert bool(backend["devices"]) != bool(backend["unavailable"])
        assert name in built or "left out of this build" in backend["unavailable"]

    checks = backends["cpu"]["devices"][0]["checks"]
    cases = [case.name for case in _core.runtime.conformance_table()]
    through_torch = [f"torch: {case}" for case in cases if not case.startswith("boost/")]
    assert [check["name"] for check in checks] == [*cases, "boosting", *through_torch, "graphs"]
    assert {check["result"] for check in checks} == {"passed"}


@pytest.fixture
def planted(tmp_path):
    """The environment of a machine without torch, whose one conformance case does as it is told."""

    def plant(statement):
        (tmp_path / "sitecustomize.py").write_text(
            "import os, signal, sys, time, types\n"
            "from tanglewood import _core\n"
            "sys.modules['torch'] = None\n"
            f"def run(device): {statement}\n"
            "case = types.SimpleNamespace(name='planted', run=run)\n"
            "_core.runtime.conformance_table = lambda: [case]\n"
        )
        return {"PYTHONPATH": os.pathsep.join([str(tmp_path), os.getenv("PYTHONPATH", "")])}

    return plant


def test_a_mismatch_fails_and_the_other_checks_go_on(python, planted):
    text = python(*DOCTOR, status=1, **planted("raise _core.Error('value 3 is 1')")).stdout
    assert "FAILED planted: Error: value 3 is 1" in text
    assert "ms a tree" in text
    assert "skipped graphs: it needs torch" in text


@pytest.mark.posix
def test_a_crash_names_its_case(python, planted):
    text = python(*DOCTOR, status=1, **planted("os.kill(os.getpid(), signal.SIGKILL)")).stdout
    assert "FAILED planted: the process died" in text


def test_a_hang_is_cut_short(python, planted):
    text = python(*DOCTOR, "--timeout", "1", status=1, **planted("time.sleep(600)")).stdout
    assert "no answer within 1 seconds" in text


def test_what_a_driver_prints_reaches_the_file(python, planted, tmp_path):
    python(*DOCTOR, "--output", "report.json", **planted("os.write(2, b'driver: \\xff hot')"))
    cpu = json.loads((tmp_path / "report.json").read_text())["backends"][0]
    letter = b"\xff".decode(locale.getpreferredencoding(False), "replace")  # U+FFFD in UTF-8
    assert f"driver: {letter} hot" in cpu["devices"][0]["printed"]


def test_a_file_that_cannot_be_written_is_found_before_the_checks(python, planted):
    stopped = python(*DOCTOR, "--output", "absent/report.json", status=2, **planted("print('ran')"))
    assert repr(os.path.join("absent", "report.json")) in stopped.stderr
    assert "ran" not in stopped.stderr.split()


def test_an_unknown_backend_is_named(python):
    assert "'abacus'" in python(*DOCTOR, status=2, TANGLEWOOD_BACKEND="abacus").stderr
