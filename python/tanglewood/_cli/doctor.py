"""List each device or why it is unavailable, check every kernel on it, and time it."""

import argparse
import contextlib
import importlib.metadata
import json
import os
import platform
import signal
import subprocess
import sys
import tempfile
import textwrap
import time
from collections import Counter
from pathlib import Path
from typing import Any

from tanglewood import DeviceUnavailable, __version__, _core

_Record = dict[str, Any]

_LEFT_OUT = {
    "cuda": "it is built on Linux and Windows, unless USE_CUDA is off",
    "hip": "it is built on Linux, unless USE_HIP is off",
    "metal": "it is built on macOS, unless USE_METAL is off",
    "sycl": "it is built on x86-64 Linux, unless USE_SYCL is off",
    "intel-opencl": "it is built on Linux and Windows, unless USE_OPENCL is off",
}
_VENDOR_PACKAGES = ("nvidia-cuda-nvrtc", "nvidia-cuda-nvrtc-cu12", "intel-sycl-rt")


def main(arguments: list[str]) -> int:
    parser = argparse.ArgumentParser(
        prog="tanglewood doctor",
        description=__doc__,
        epilog="The exit status is 1 if a check fails. An absent device is no failure.",
    )
    parser.add_argument("--json", action="store_true", help="print the report as JSON")
    parser.add_argument(
        "--output",
        type=Path,
        metavar="FILE",
        help="also write the whole report to this file, as JSON, to attach to a bug report",
    )
    parser.add_argument(
        "--timeout",
        type=float,
        default=900,
        metavar="SECONDS",
        help="how long one check may take (default: %(default)s)",
    )
    options = parser.parse_args(arguments)
    try:
        host = _core.runtime.find_backend("cpu").name
    except DeviceUnavailable as reason:
        parser.error(f"TANGLEWOOD_BACKEND: {reason}")
    if options.output:
        try:
            options.output.open("a").close()
        except OSError as reason:
            parser.error(f"--output: {reason}")

    backends = _examine_backends(host, options.timeout)
    checks = [check for each in backends for d in each["devices"] for check in d["checks"]]
    ok = all(check["result"] != "failed" for check in checks)
    report = {"ok": ok, **_surroundings(), "backends": backends}
    if options.output:
        options.output.write_text(json.dumps(report, indent=2))
    print(json.dumps(report, indent=2) if options.json else _format(report))
    return 0 if ok else 1


def _surroundings() -> _Record:
    versions = {"tanglewood": __version__, "python": platform.python_version()}
    for package in ("numpy", "torch", *_VENDOR_PACKAGES):
        found = next(iter(importlib.metadata.distributions(name=package)), None)
        if found or package not in _VENDOR_PACKAGES:
            versions[package] = found.version if found else "not installed"
    settings = {name: value for name, value in os.environ.items() if name.startswith("TANGLEWOOD_")}
    return {"versions": versions, "platform": platform.platform(), "environment": settings}


def _examine_backends(host: str, timeout: float) -> list[_Record]:
    built = {backend.name: backend for backend in _core.runtime.backends()}
    records = []
    for name in dict.fromkeys(["cpu", *_LEFT_OUT, *built]):
        record: _Record = {"name": name, "built": name in built, "unavailable": None, "devices": []}
        record["has_hardware"] = False
        records.append(record)
        if name not in built:
            record["unavailable"] = f"left out of this build: {_LEFT_OUT[name]}"
            continue
        try:
            devices = built[name].devices()
        except _core.Error as reason:
            record.update(unavailable=str(reason), has_hardware=built[name].has_hardware)
            continue
        record["has_hardware"] = True
        # The backend that TANGLEWOOD_BACKEND names is reached as "cpu", and only it sees that.
        kind = "cpu" if name == host else name if name in _LEFT_OUT else built[name].device_type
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
    """Run the checks in children, so that a driver's crash or hang is reported like any failure."""
    checks, printed = [], ""
    for route in ("native", "torch"):
        # On Windows, a killed process may hold its files a little longer.
        with tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as folder:
            log, output = Path(folder, "checks.jsonl"), Path(folder, "output")
            log.touch()
            command = [
                sys.executable,
                "-P",
                "-m",
                f"{__package__}.checks",
                route,
                kind,
                str(index),
                str(log),
            ]
            with (
                output.open("wb") as file,
                subprocess.Popen(command, env=environment, stdout=file, stderr=file) as child,
            ):
                ending = _await(child, log, timeout)
            printed += output.read_text(errors="replace")
            # A check writes one line as it starts, and a second, which replaces it, as it ends.
            latest = {line["name"]: line for line in map(json.loads, log.read_text().splitlines())}
        ended = [check for check in latest.values() if "result" in check]
        if ending:
            running = next(
                (name for name, check in latest.items() if "result" not in check), "process"
            )
            ended.append(
                {"name": running, "result": "failed", "detail": ending, "compile_seconds": {}}
            )
        checks += [{**check, "route": route} for check in ended]
    print(printed, end="", file=sys.stderr)
    return {"checks": checks, "printed": printed}


def _await(child: subprocess.Popen[bytes], log: Path, timeout: float) -> str | None:
    """Wait for as long as the log grows, and return what went wrong."""
    size, grown = 0, time.monotonic()
    while time.monotonic() - grown < timeout:
        with contextlib.suppress(subprocess.TimeoutExpired):
            return _ending(child.wait(0.2))
        if size != (size := log.stat().st_size):
            grown = time.monotonic()
    child.kill()
    return f"no answer within {timeout:g} seconds"


def _ending(status: int) -> str | None:
    if status < 0:
        return f"the process died: {signal.strsignal(-status)}"
    if status >= 2**31:  # Windows' code for a crash
        return f"the process died: {status:#x}"
    return f"the process exited with status {status}" if status else None


def _format(report: _Record) -> str:
    lines = [", ".join(f"{name} {version}" for name, version in report["versions"].items())]
    lines += [report["platform"], *(f"{k}={v}" for k, v in report["environment"].items()), ""]
    for backend in report["backends"]:
        if backend["unavailable"]:
            state = (
                "unavailable, though this machine has such a GPU"
                if backend["has_hardware"]
                else "unavailable"
            )
            lines += [f"{backend['name']}: {state}", _indent(backend["unavailable"])]
        for device in backend["devices"]:
            lines += _format_device(backend["name"], device)
    failure = (
        "CHECKS FAILED: please report it, with the file from `tanglewood doctor --output FILE`."
    )
    verdict = "No check failed." if report["ok"] else failure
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
    for route, label in ("native", "compiling"), ("torch", "compiling for torch"):
        times: Counter[str] = Counter()
        for check in checks:
            times.update(check["compile_seconds"] if check["route"] == route else {})
        for slowest, seconds in times.most_common(1):
            total = f"{len(times)} kernels in {times.total():.3g} s, with any cache"
            lines.append(_indent(f"{label}: {total}; at most {seconds:.2g} s, for {slowest}"))
    return lines


def _indent(text: str) -> str:
    return textwrap.indent(text, "  ")
