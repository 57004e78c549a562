"""Compile every row of the kernel table to SPIR-V, and fail on an unresolved import.

Modules are cached by a hash of their program, their options and the tools' versions.
"""

import argparse
import hashlib
import os
import sys
import tempfile
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from front_ends import BuildError, ClangAndTranslator, OpenclClang, run
from spirv_module import declared_as_cpp, imports, lowered_to_1_3, uses_doubles, uses_extensions


def write_whole(path: Path, content: bytes) -> None:
    """Write so that a reader, or another build, never sees a part."""
    with tempfile.NamedTemporaryFile(dir=path.parent, delete=False) as file:
        file.write(content)
    os.chmod(file.name, 0o644)
    os.replace(file.name, path)


class Compiler:
    def __init__(self, front_end: OpenclClang | ClangAndTranslator, cache: Path) -> None:
        self.front_end = front_end
        self.cache = cache
        cache.mkdir(parents=True, exist_ok=True)

    def module(self, program: bytes, has_f64: bool) -> bytes:
        source = b"#define TW_HAS_F64 %d\n%b" % (has_f64, program)
        cached = self.cache / hashlib.sha256(self.front_end.identity + source).hexdigest()
        if not cached.exists():
            write_whole(cached, self.front_end(source))
        module = declared_as_cpp(lowered_to_1_3(cached.read_bytes()))
        if uses_extensions(module):
            raise BuildError("it uses an extension of SPIR-V, which older drivers lack")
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
    tools = parser.add_mutually_exclusive_group(required=True)
    tools.add_argument("--library", type=Path, help="Intel's libcommon_clang")
    tools.add_argument("--programs", nargs=2, metavar=("CLANG", "LLVM_SPIRV"))
    parser.add_argument("--cache", required=True, type=Path)
    parser.add_argument("--output", required=True, type=Path)
    arguments = parser.parse_args()

    library = arguments.library
    front_end = OpenclClang(library) if library else ClangAndTranslator(*arguments.programs)
    compiler = Compiler(front_end, arguments.cache)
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
