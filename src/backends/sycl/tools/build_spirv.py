"""Compile every row of the kernel table to SPIR-V, and fail on an unresolved import.

Modules are cached by a hash of their program, their options and the tools' versions.
"""

import argparse
import hashlib
import os
import struct
import subprocess
import sys
import tempfile
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

# Optimising is left to the driver: LLVM's passes make integers of widths that SPIR-V lacks.
CLANG_OPTIONS = (
    *("-x", "clcpp", "-cl-std=clc++2021", "--target=spir64", "-cl-no-stdinc", "-c", "-emit-llvm"),
    *("-O2", "-Xclang", "-disable-llvm-passes", "-fno-strict-aliasing", "-ffp-contract=off"),
)
# 1.3 is the first version with shuffles and votes, and the oldest drivers read no later one.
TRANSLATOR_OPTIONS = ("--spirv-max-version=1.3",)

OP_SOURCE, OP_CAPABILITY, OP_DECORATE = 3, 17, 71
FLOAT64, LINKAGE_ATTRIBUTES, IMPORT = 10, 41, 1
OPENCL_CPP_1_0 = (4, 100_000)


class BuildError(Exception):
    pass


def instructions(module: bytes) -> Iterator[tuple[int, tuple[int, ...]]]:
    """Yield the opcode and the operands of each instruction."""
    words = struct.unpack(f"<{len(module) // 4}I", module)
    at = 5  # after the header
    while at < len(words):
        length, opcode = divmod(words[at], 1 << 16)
        yield opcode, words[at + 1 : at + length]
        at += length


def uses_doubles(module: bytes) -> bool:
    return (OP_CAPABILITY, (FLOAT64,)) in instructions(module)


def imports(module: bytes) -> list[str]:
    """Name what the module expects others to define, apart from the built-in variables."""
    names = [
        struct.pack(f"<{len(operands) - 3}I", *operands[2:-1]).rstrip(b"\0").decode()
        for opcode, operands in instructions(module)
        if opcode == OP_DECORATE and operands[1] == LINKAGE_ATTRIBUTES and operands[-1] == IMPORT
    ]
    return [name for name in names if not name.startswith("__spirv_BuiltIn")]


def declared_as_cpp(module: bytes) -> bytes:
    """Name the source language as SYCL's own compiler does.

    Intel's CPU device reads a module in OpenCL C by the rules of version 1.2, and so turns the
    barrier of a wave into that of its group.
    """
    header = struct.pack("<I", 3 << 16 | OP_SOURCE)
    language = next(operands for opcode, operands in instructions(module) if opcode == OP_SOURCE)
    given, wanted = struct.pack("<2I", *language), struct.pack("<2I", *OPENCL_CPP_1_0)
    return module.replace(header + given, header + wanted, 1)


def run(*command: str, given: bytes = b"") -> bytes:
    done = subprocess.run(command, input=given, capture_output=True)
    if done.returncode != 0:
        raise BuildError(f"{Path(command[0]).name} failed:\n{done.stderr.decode()}")
    return done.stdout


def write_whole(path: Path, content: bytes) -> None:
    """Write so that a reader, or another build, never sees a part."""
    with tempfile.NamedTemporaryFile(dir=path.parent, delete=False) as file:
        file.write(content)
    os.chmod(file.name, 0o644)
    os.replace(file.name, path)


class Compiler:
    def __init__(self, clang: str, translator: str, cache: Path) -> None:
        self.clang = (clang, *CLANG_OPTIONS)
        self.translator = (translator, *TRANSLATOR_OPTIONS)
        self.identity = run(clang, "--version") + run(translator, "--version")
        self.identity += repr((CLANG_OPTIONS, TRANSLATOR_OPTIONS)).encode()
        self.cache = cache
        cache.mkdir(parents=True, exist_ok=True)

    def module(self, program: bytes, has_f64: bool) -> bytes:
        source = b"#define TW_HAS_F64 %d\n%b" % (has_f64, program)
        cached = self.cache / hashlib.sha256(self.identity + source).hexdigest()
        if not cached.exists():
            bitcode = run(*self.clang, "-", "-o", "-", given=source)
            write_whole(cached, run(*self.translator, "-", "-o", "-", given=bitcode))
        module = declared_as_cpp(cached.read_bytes())
        if unresolved := imports(module):
            raise BuildError(f"unresolved imports: {', '.join(unresolved)}")
        if not has_f64 and uses_doubles(module):
            raise BuildError("it uses doubles outside `#if TW_HAS_F64`")
        return module

    def forms(self, program: bytes, needs_f64: bool) -> dict[str, bytes]:
        """Return a kernel's modules, by the ending of their file names."""
        module = self.module(program, has_f64=True)
        if not uses_doubles(module):
            return {".spv": module}
        if needs_f64:
            return {".f64.spv": module}
        return {".f64.spv": module, ".soft.spv": self.module(program, has_f64=False)}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--lister", required=True, help="the program that prints the table")
    parser.add_argument("--clang", required=True)
    parser.add_argument("--translator", required=True)
    parser.add_argument("--cache", required=True, type=Path)
    parser.add_argument("--output", required=True, type=Path)
    arguments = parser.parse_args()

    compiler = Compiler(arguments.clang, arguments.translator, arguments.cache)
    fields = run(arguments.lister).split(b"\0")
    with ThreadPoolExecutor(os.cpu_count()) as pool:
        jobs = {
            stem.decode(): pool.submit(compiler.forms, program, needs_f64 == b"1")
            for stem, needs_f64, program in zip(fields[::3], fields[1::3], fields[2::3])
        }
    modules, faults = {}, []
    for stem, job in jobs.items():
        try:
            modules |= {stem + ending: module for ending, module in job.result().items()}
        except BuildError as error:
            faults.append(f"{stem}: {error}")

    arguments.output.mkdir(parents=True, exist_ok=True)
    for name, module in modules.items():
        write_whole(arguments.output / name, module)
    for path in arguments.output.glob("*.spv"):
        if path.name not in modules:
            path.unlink()
    if faults:
        sys.exit("\n".join(faults))


if __name__ == "__main__":
    main()
