"""List each device or why it is unavailable, check every kernel on it, and time it."""

import argparse
import importlib.metadata
import json
import os
import platform
import signal
import subprocess
import sys
import tempfile
import textwrap
from pathlib import Path
from typing import Any

from tanglewood import DeviceUnavailable, __version__, _core

_Record = dict[str, Any]

_LEFT_OUT = {
    "cuda": "it is built on Linux, unless USE_CUDA is off",
    "metal": "it is built on macOS, unless USE_METAL is off",
    "sycl": "it is built on x86-64 Linux, unless USE_SYCL is off",
}


def main(arguments: list[str]) -> int:
    parser = argparse.ArgumentParser(
        prog="tanglewood doctor",
        description=__doc__,
        epilog="The exit status is 1 if a check fails. An absent device is no failure.",
    )
    parser.add_argument("--json", action="store_true", help="print the report as JSON")
    parser.add_argument(
        "--timeout",
        type=float,
        default=900,
        metavar="SECONDS",
        help="how long one device may take (default: %(default)s)",
    )
    options = parser.parse_args(arguments)
    try:
        host = _core.runtime.find_backend("cpu").name
    except DeviceUnavailable as reason:
        parser.error(f"TANGLEWOOD_BACKEND: {reason}")

    backends = _examine_backends(host, options.timeout)
    checks = [check for each in backends for d in each["devices"] for check in d["checks"]]
    ok = all(check["result"] != "failed" for check in checks)
    report = {"ok": ok, **_surroundings(), "backends": backends}
    print(json.dumps(report, indent=2) if options.json else _format(report))
    return 0 if ok else 1


def _surroundings() -> _Record:
    versions = {"tanglewood": __version__, "python": platform.python_version()}
    for package in ("numpy", "torch"):
        found = next(iter(importlib.metadata.distributions(name=package)), None)
        versions[package] = found.version if found else "not installed"
    settings = {name: value for name, value in os.environ.items() if name.startswith("TANGLEWOOD_")}
    return {"versions": versions, "platform": platform.platform(), "environment": settings}


def _examine_backends(host: str, timeout: float) -> list[_Record]:
    built = {backend.name: backend for backend in _core.runtime.backends()}
    records = []
    for name in dict.fromkeys(["cpu", *_LEFT_OUT, *built]):
        record: _Record = {"name": name, "built": name in built, "unavailable": None, "devices": []}
        records.append(record)
        if name not in built:
            record["unavailable"] = f"left out of this build: {_LEFT_OUT[name]}"
            continue
        try:
            devices = built[name].devices()
        except _core.Error as reason:
            record["unavailable"] = str(reason)
            continue
        # The backend that TANGLEWOOD_BACKEND names is reached as "cpu", and only it sees that.
        kind = "cpu" if name == host else built[name].device_type
        hidden = {} if name == host else {"TANGLEWOOD_BACKEND": ""}
        for device in devices:
            if sys.stderr.isatty():
                print(f"Checking {name}:{device.index} ...", file=sys.stderr)
            results = _examine_device(kind, device.index, {**os.environ, **hidden}, timeout)
            record["devices"].append({**_describe(device), **results})
    return records


def _describe(device: Any) -> _Record:
    limits = ("has_f64", "max_group_size", "local_bytes", "compute_units", "max_buffer_bytes")
    return {
        "index": device.index,
        "model": device.model,
        "memory_bytes": device.memory_bytes,
        **{name: getattr(device.capabilities, name) for name in limits},
    }


def _examine_device(kind: str, index: int, environment: dict[str, str], timeout: float) -> _Record:
    """Run the checks in a child, so that a driver's crash or hang is reported like any failure."""
    with tempfile.TemporaryDirectory() as folder:
        log = Path(folder, "checks.jsonl")
        log.touch()
        command = [sys.executable, "-P", "-m", f"{__package__}.checks", kind, str(index), str(log)]
        try:
            child = subprocess.run(command, env=environment, stdout=sys.stderr, timeout=timeout)
            ending = _ending(child.returncode)
        except subprocess.TimeoutExpired:
            ending = f"no answer within {timeout:g} seconds"
        # A check writes one line as it starts, and a second, which replaces it, as it ends.
        latest = {line["name"]: line for line in map(json.loads, log.read_text().splitlines())}
    checks = [check for check in latest.values() if "result" in check]
    if ending:
        running = next((name for name, check in latest.items() if "result" not in check), "process")
        checks.append({"name": running, "result": "failed", "detail": ending})
    return {"checks": checks}


def _ending(status: int) -> str | None:
    if status < 0:
        return f"the process died: {signal.strsignal(-status)}"
    return f"the process exited with status {status}" if status else None


def _format(report: _Record) -> str:
    lines = [", ".join(f"{name} {version}" for name, version in report["versions"].items())]
    lines += [report["platform"], *(f"{k}={v}" for k, v in report["environment"].items()), ""]
    for backend in report["backends"]:
        if backend["unavailable"]:
            lines += [f"{backend['name']}: unavailable", _indent(backend["unavailable"])]
        for device in backend["devices"]:
            lines += _format_device(backend["name"], device)
    verdict = "No check failed." if report["ok"] else "CHECKS FAILED: please report the text above."
    return "\n".join([*lines, "", verdict])


def _format_device(backend: str, device: _Record) -> list[str]:
    checks = device["checks"]
    passed = sum(check["result"] == "passed" for check in checks)
    doubles = "hardware" if device["has_f64"] else "software"
    lines = [
        f"{backend}:{device['index']}: {device['model']}, "
        f"{device['memory_bytes'] / 2**30:.1f} GiB, {doubles} doubles",
        _indent(f"{passed} of {len(checks)} checks passed"),
    ]
    for check in checks:
        if check["detail"]:
            label = {"passed": "", "skipped": "skipped ", "failed": "FAILED "}[check["result"]]
            lines.append(_indent(f"{label}{check['name']}: {check['detail']}"))
    return lines


def _indent(text: str) -> str:
    return textwrap.indent(text, "  ")
