"""Gathers what Linux needs to build a macOS wheel: make_macos_sdk.py FOLDER

FOLDER/sdk/usr is laid out as in Apple's SDK. It gets Apple's C headers, the list of libSystem's
symbols and libc++'s headers from Zig's wheel, and from conda-forge a Mac's Python and the libc++
that macOS 14 has. FOLDER/python gets the same Python for this machine, to run the build.
"""

import asyncio
import shutil
import subprocess
import sys
from importlib.resources import files
from pathlib import Path

import rattler
from rattler.package_streaming import download_and_extract

CHANNELS = ["conda-forge"]
PYTHON = "python ==3.12.2"  # the module's stable ABI begins with 3.12
LIBCXX = "libcxx ==16.0.6"


async def install_python(prefix):
    this_machine = rattler.VirtualPackage.detect()
    packages = await rattler.solve(CHANNELS, [PYTHON], virtual_packages=this_machine)
    await rattler.install(packages, prefix, show_progress=False)


async def unpack_for_mac(package, prefix):
    """To install it would take Apple's codesign."""
    [builds] = await rattler.Gateway().query(CHANNELS, ["osx-arm64"], [package], recursive=False)
    newest = max(builds, key=lambda build: build.build_number)
    await download_and_extract(rattler.Client(), newest.url, prefix)


async def make_sdk(usr):
    await unpack_for_mac(PYTHON, usr)
    await unpack_for_mac(LIBCXX, usr)
    rename = ["llvm-install-name-tool-19", "-id", "/usr/lib/libc++.1.dylib"]
    subprocess.run([*rename, usr / "lib/libc++.1.0.dylib"], check=True)

    # Newer headers include less by accident. `make test-libcxx` compiles with the old ones.
    shutil.rmtree(usr / "include/c++")
    zig = files("ziglang") / "lib"
    shutil.copy(zig / "libc/darwin/libSystem.tbd", usr / "lib")
    for source, folder in [
        ("libc/include/any-macos-any", "include"),
        ("libcxx/include", "include/c++/v1"),
        ("libcxxabi/include", "include/c++/v1"),
    ]:
        shutil.copytree(zig / source, usr / folder, dirs_exist_ok=True)


if __name__ == "__main__":
    folder = Path(sys.argv[1]).resolve()
    asyncio.run(install_python(folder / "python"))
    asyncio.run(make_sdk(folder / "sdk/usr"))
