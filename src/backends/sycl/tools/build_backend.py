"""The package's build backend: scikit-build-core, plus Intel's wheels where SYCL is wanted.

They are a download of 430 MB, and pip does not tell a build which extras were asked for.
"""

import os
import platform
import sys
import tomllib
from pathlib import Path

from scikit_build_core import build
from scikit_build_core.build import *  # noqa: F403

Settings = dict[str, str | list[str]] | None

PCI_DEVICES = Path("/sys/bus/pci/devices")
INTEL, DISPLAY_CLASS = "0x8086", "0x03"


def has_intel_gpu() -> bool:
    return any(
        (device / "vendor").read_text().startswith(INTEL)
        and (device / "class").read_text().startswith(DISPLAY_CLASS)
        for device in PCI_DEVICES.glob("*")
    )


def wants_sycl() -> bool:
    if choice := os.environ.get("TANGLEWOOD_SYCL"):
        if choice not in ("0", "1"):
            raise ValueError(f"TANGLEWOOD_SYCL must be 0 or 1, not '{choice}'")
        return choice == "1"
    has_runtime = os.environ.get("TANGLEWOOD_SYCL_PREFIXES") or any(
        Path(sys.prefix).glob("lib/libsycl.so.*")
    )
    # Intel has no wheels for musl, and no marker can say so.
    return platform.libc_ver()[0] == "glibc" and bool(has_runtime or has_intel_gpu())


def sycl_tools(settings: Settings) -> list[str]:
    if (settings or {}).get("wheel.cmake") == "false" or not wants_sycl():
        return []
    groups = tomllib.loads(Path("pyproject.toml").read_text())["dependency-groups"]
    return [*groups["spirv"], *groups["sycl9"]]


def get_requires_for_build_wheel(config_settings: Settings = None) -> list[str]:
    return build.get_requires_for_build_wheel(config_settings) + sycl_tools(config_settings)


def get_requires_for_build_editable(config_settings: Settings = None) -> list[str]:
    return build.get_requires_for_build_editable(config_settings) + sycl_tools(config_settings)
