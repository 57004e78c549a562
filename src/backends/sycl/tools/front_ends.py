"""The compilers that turn C++ for OpenCL into SPIR-V.

Both leave optimising to the driver: LLVM's passes make integers of widths that SPIR-V lacks.
"""

import ctypes
import subprocess
from ctypes import c_char_p, c_size_t, c_void_p
from pathlib import Path
from typing import Any


class BuildError(Exception):
    pass


def run(*command: str, given: bytes = b"") -> bytes:
    done = subprocess.run(command, input=given, capture_output=True)
    if done.returncode != 0:
        raise BuildError(f"{Path(command[0]).name} failed:\n{done.stderr.decode()}")
    return done.stdout


class OpenclClang:
    """Intel's opencl-clang, a library in the intel-opencl-rt wheel."""

    # The library has already asked for bitcode. Clang takes a second action only after a file name.
    OPTIONS = (
        b"-main-file-name kernel -emit-spirv --spirv-ext=-all -cl-ext=+all "
        b"-O2 -relaxed-aliasing -ffp-contract=off"
    )

    def __init__(self, library: Path) -> None:
        self.identity = library.name.encode() + self.OPTIONS
        self.library = ctypes.CDLL(str(library))

    def __call__(self, source: bytes) -> bytes:
        result = c_void_p()
        no_headers = (None, 0, None, None, c_size_t(0))
        status = self.library.Compile(
            source, *no_headers, b"-cl-std=CLC++2021", self.OPTIONS, b"300", ctypes.byref(result)
        )
        if not result:
            raise BuildError(f"opencl-clang failed with status {status}")

        def method(slot: int, returns: Any) -> Any:
            """Call a virtual method of IOCLFEBinaryResult, in the order of opencl_clang.h."""
            table = ctypes.cast(result, ctypes.POINTER(ctypes.POINTER(c_void_p)))[0]
            return ctypes.CFUNCTYPE(returns, c_void_p)(table[slot])(result)

        module = ctypes.string_at(method(1, c_void_p), method(0, c_size_t))
        log = method(4, c_char_p)
        method(5, None)  # Release
        if status != 0:
            raise BuildError(f"opencl-clang failed:\n{log.decode()}")
        return module


class ClangAndTranslator:
    """A clang and an llvm-spirv of one version, for systems that Intel has no wheel for."""

    CLANG_OPTIONS = (
        *("-x", "clcpp", "-cl-std=clc++2021", "--target=spir64", "-cl-no-stdinc", "-emit-llvm"),
        *("-O2", "-Xclang", "-disable-llvm-passes", "-fno-strict-aliasing", "-ffp-contract=off"),
    )

    def __init__(self, clang: str, translator: str) -> None:
        self.clang = (clang, *self.CLANG_OPTIONS, "-c", "-", "-o", "-")
        self.translator = (translator, "--spirv-max-version=1.3", "-", "-o", "-")
        self.identity = run(clang, "--version") + run(translator, "--version")
        self.identity += repr((self.clang, self.translator)).encode()

    def __call__(self, source: bytes) -> bytes:
        return run(*self.translator, given=run(*self.clang, given=source))
