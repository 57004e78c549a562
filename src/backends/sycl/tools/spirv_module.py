"""Reads and amends SPIR-V modules."""

import struct
from collections.abc import Iterable, Iterator

Instruction = tuple[int, tuple[int, ...]]

HEADER_WORDS = 5
VERSION_1_3 = 0x10300
OP_SOURCE, OP_EXTENSION, OP_ENTRY_POINT, OP_CAPABILITY = 3, 10, 15, 17
OP_VARIABLE, OP_COPY_MEMORY_SIZED, OP_DECORATE = 59, 64, 71
FLOAT64, LINKAGE_ATTRIBUTES, IMPORT, INPUT, ALIGNED = 10, 41, 1, 1, 2
NO_SIGNED_WRAP, NO_UNSIGNED_WRAP = 4469, 4470
OPENCL_CPP_1_0 = (4, 100_000)


def words_of(module: bytes) -> tuple[int, ...]:
    return struct.unpack(f"<{len(module) // 4}I", module)


def instructions(module: bytes) -> Iterator[Instruction]:
    """Yield the opcode and the operands of each instruction."""
    words = words_of(module)
    at = HEADER_WORDS
    while at < len(words):
        length, opcode = divmod(words[at], 1 << 16)
        yield opcode, words[at + 1 : at + length]
        at += length


def assemble(header: Iterable[int], body: Iterable[Instruction]) -> bytes:
    words = list(header)
    for opcode, operands in body:
        words += [(len(operands) + 1) << 16 | opcode, *operands]
    return struct.pack(f"<{len(words)}I", *words)


def uses_doubles(module: bytes) -> bool:
    return (OP_CAPABILITY, (FLOAT64,)) in instructions(module)


def uses_extensions(module: bytes) -> bool:
    return any(opcode == OP_EXTENSION for opcode, _ in instructions(module))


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
    barrier of a warp into that of its group.
    """
    body = (
        (opcode, OPENCL_CPP_1_0 if opcode == OP_SOURCE else operands)
        for opcode, operands in instructions(module)
    )
    return assemble(words_of(module)[:HEADER_WORDS], body)


def lowered_to_1_3(module: bytes) -> bytes:
    """Drop the hints of version 1.4, which opencl-clang has no option to leave out.

    1.3 is the first version with shuffles and votes, and the oldest drivers read no later one.
    """
    magic, version, *rest = words_of(module)[:HEADER_WORDS]
    inputs = {v[1] for opcode, v in instructions(module) if opcode == OP_VARIABLE and v[2] == INPUT}
    body = []
    for opcode, operands in instructions(module):
        if opcode == OP_DECORATE and operands[1] in (NO_SIGNED_WRAP, NO_UNSIGNED_WRAP):
            continue
        if opcode == OP_ENTRY_POINT:  # its variables follow the last word of its name
            start = next(i for i in range(2, len(operands)) if operands[i] >> 24 == 0) + 1
            operands = (*operands[:start], *(v for v in operands[start:] if v in inputs))
        if opcode == OP_COPY_MEMORY_SIZED and operands[3::2] == (ALIGNED, ALIGNED):
            operands = (*operands[:4], min(operands[4::2]))  # one alignment for both ends
        body.append((opcode, operands))
    return assemble((magic, min(version, VERSION_1_3), *rest), body)
