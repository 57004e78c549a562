"""Checks, without a Mac, that a Mac could load a wheel: check_macos_wheel.py WHEEL LIBRARY SDK

LIBRARY is the C++ library, which is built beside the wheel.
"""

import functools
import re
import subprocess
import sys
import tempfile
import zipfile
from pathlib import Path

import check_archives

TAG = "cp312-abi3-macosx_14_0_arm64"
MODULE, C_ABI = "_core.abi3.so", "lib_lightgbm.dylib"
# What every Mac has, and the file of the SDK that stands for it.
SYSTEM = {
    "/usr/lib/libSystem.B.dylib": "usr/lib/libSystem.tbd",
    "/usr/lib/libc++.1.dylib": "usr/lib/libc++.1.dylib",
}
PYTHON = "usr/bin/python3.12"


def llvm(tool, *arguments):
    return subprocess.check_output([f"llvm-{tool}-19", *arguments], text=True)


@functools.cache
def exports(path):
    if path.suffix == ".tbd":  # llvm-nm misses the libraries of which libSystem is made
        lists = re.findall(r"targets: +\[([^]]*)\]\s+symbols: +\[([^]]*)\]", path.read_text())
        ours = " ".join(symbols for targets, symbols in lists if "arm64-macos" in targets)
        return set(re.findall(r"[^\s,']+", ours))
    return set(llvm("nm", "--extern-only", "--defined-only", "-j", path).split())


def loading_faults(binary, libraries):
    headers = llvm("objdump", "--macho", "--private-headers", binary)

    def values(command, field):
        return re.findall(rf"cmd LC_{command}\n(?: .*\n)*? +{field} (\S+)", headers)

    is_module = binary.name == MODULE
    for what, found, wanted in [
        ("kind", re.findall(r"MH_MAGIC_64 +(\w+) +\S+ +\S+ +(\w+)", headers),
         [("ARM64", "BUNDLE" if is_module else "DYLIB")]),
        ("platform", values("BUILD_VERSION", "platform"), ["macos"]),
        ("oldest macOS", values("BUILD_VERSION", "minos"), ["14.0"]),
        ("install name", values("ID_DYLIB", "name"),
         [] if is_module else [f"@rpath/{binary.name}"]),
        ("search path", values("RPATH", "path"), ["@loader_path"]),
        ("libraries", sorted(values(r"\w*LOAD\w*_DYLIB", "name")), sorted(libraries)),
        ("number of signatures", len(values("CODE_SIGNATURE", "dataoff")), 1),
    ]:  # fmt: skip
        if found != wanted:
            yield f"has the {what} {found}, not {wanted}"


def symbol_faults(binary, libraries, python):
    """A symbol is bound to one library by name, or else is sought in the running program."""
    by_name = {Path(name).name.partition(".")[0]: path for name, path in libraries.items()}
    lines = llvm("nm", "--undefined-only", "-m", binary).splitlines()
    for line in lines:
        symbol, library = re.search(r"external (\S+)(?: \(from (\S+)\))?", line).groups()
        source = by_name.get(library) if library else python
        if not source or symbol not in exports(source):
            yield f"needs {symbol}, which {library or 'Python'} lacks"
    print(f"{binary.name} leaves {len(lines)} symbols undefined")


def faults(wheel, library, sdk, folder):
    yield from check_archives.faults(wheel)
    with zipfile.ZipFile(wheel) as archive:
        archive.extractall(folder)
    [description] = folder.glob("*.dist-info/WHEEL")
    tags = re.findall(r"^Tag: (.*)", description.read_text(), re.MULTILINE)
    if tags != [TAG] or not wheel.stem.endswith(TAG):
        yield f"is tagged {tags}, not {TAG}"

    module, c_abi = folder / "tanglewood" / MODULE, folder / "tanglewood" / C_ABI
    binaries = {path for path in folder.rglob("*") if path.suffix in (".so", ".dylib", ".a")}
    if binaries != {module, c_abi}:
        yield f"has the binaries {sorted(str(path.relative_to(folder)) for path in binaries)}"
        return
    if exports(module) != {"_PyInit__core"}:
        yield f"{MODULE} exports {sorted(exports(module))}, and not its entry point alone"
    if {name.startswith("_LGBM_") for name in exports(c_abi)} != {True}:
        yield f"{C_ABI} exports {sorted(exports(c_abi))}, and not LightGBM's functions alone"

    system = {name: sdk / path for name, path in SYSTEM.items()}
    for binary, python in (library, None), (c_abi, None), (module, sdk / PYTHON):
        for fault in *loading_faults(binary, system), *symbol_faults(binary, system, python):
            yield f"{binary.name} {fault}"


if __name__ == "__main__":
    wheel, library, sdk = map(Path, sys.argv[1:])
    with tempfile.TemporaryDirectory() as scratch:
        if found := list(faults(wheel, library, sdk, Path(scratch))):
            sys.exit("\n".join([f"{wheel.name}:", *found]))
    print(f"{wheel.name} has all that it needs to load")
