"""Holds Metal text to the rules of Apple's compiler, without Apple's compiler.

Clang reads the text as C++ for OpenCL, which has the same address spaces. What OpenCL allows and
Metal does not is then looked for in the syntax tree.
"""

import hashlib
import json
import os
import re
import shutil
import subprocess
from pathlib import Path

from tanglewood._core import runtime

CLANG = shutil.which("clang-19") or "clang"
HEADERS = Path(__file__).parent / "opencl"
FLAGS = [
    *("-x", "clcpp", "-cl-std=clc++1.0", "--target=spir64", "-cl-no-stdinc", "-fsyntax-only"),
    *("-Xclang", "-cl-ext=-cl_khr_fp64,-__opencl_c_fp64", "-Xclang", "-ast-dump=json"),
    *("-Werror", "-Wno-unknown-attributes", "-Wno-unknown-pragmas", "-Wpre-c++17-compat"),
]
FORBIDDEN = {
    "LambdaExpr": "a lambda",
    "GotoStmt": "goto",
    "CXXNewExpr": "new",
    "CXXForRangeStmt": "a range-based for, whose references have no address space",
    "CXXConstructorDecl": "a constructor",
    "CXXDestructorDecl": "a destructor",
    "CXXConversionDecl": "a member function that is not static",
}
DECLARATIONS = {"VarDecl", "ParmVarDecl", "FieldDecl", "TypedefDecl", "TypeAliasDecl"}
FUNCTIONS = {"FunctionDecl", "CXXMethodDecl"}
CASTS = {"CStyleCastExpr", "CXXStaticCastExpr", "CXXReinterpretCastExpr", "CXXConstCastExpr"}
ADDRESS_SPACE = re.compile(r"__(global|local|private)\b")


def prelude():
    return runtime.embedded_text("backends/metal/prelude.kernel.h")


def program_of(kernels):
    """One text with the entry points of several variants from the same file."""
    shared = runtime.embedded_text(kernels[0].file)
    entries = (
        f"namespace variant{i} {{\n{kernel.text.removeprefix(shared)}}}\n"
        "#undef TW_BUFFERS\n#undef TW_RUN\n"
        for i, kernel in enumerate(kernels)
    )
    return prelude() + shared + "".join(entries)


def type_faults(spelling):
    if "long long" in spelling or "__int128" in spelling:
        yield "an integer type that Metal lacks"
    outermost = spelling
    while (shorter := re.sub(r"<[^<>]*>|\[[^\[\]]*\]", "", outermost)) != outermost:
        outermost = shorter
    pointees = re.split(r"\*|&+", outermost)[:-1]
    if "__generic" in spelling or not all(map(ADDRESS_SPACE.search, pointees)):
        yield f"a pointer or reference without an address space, '{spelling}'"


def node_faults(node, in_function):
    kind = node.get("kind")
    spelling = node.get("type", {}).get("qualType", "")
    static = node.get("storageClass") == "static"
    if kind in FORBIDDEN:
        yield FORBIDDEN[kind]
    if node.get("bases"):
        yield "a base class"
    if kind == "CXXMethodDecl" and not static:
        yield "a member function that is not static"
    if kind == "VarDecl" and (static or not in_function):
        yield "a variable that outlives its thread"
    if kind in FUNCTIONS:
        yield from type_faults(spelling.partition("(")[0])
    if kind in DECLARATIONS or kind in CASTS or kind == "IntegerLiteral":
        yield from type_faults(spelling)


def tree_faults(node, scope=(), in_function=False):
    if node.get("isImplicit") or (not scope and node.get("name") == "metal"):
        return
    if "name" in node and node["kind"].endswith("Decl") and scope[-1:] != (node["name"],):
        scope = (*scope, node["name"])
    for fault in node_faults(node, in_function):
        yield f"{'::'.join(scope)}: {fault}"
    for child in node.get("inner", ()):
        yield from tree_faults(child, scope, in_function or node.get("kind") in FUNCTIONS)


def faults(source):
    """What Apple's compiler would refuse in the text, as a list of messages."""
    recipe = Path(__file__).read_text() + (HEADERS / "metal_stdlib").read_text()
    cache = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache")
    passed = (
        cache / "tanglewood/metal-typecheck" / hashlib.sha1((recipe + source).encode()).hexdigest()
    )
    if passed.exists():
        return []
    result = subprocess.run(
        [CLANG, *FLAGS, f"-I{HEADERS}", "-"],
        input=source.encode(),
        capture_output=True,
        check=False,
    )
    if result.returncode != 0:
        return [result.stderr.decode()]
    found = sorted(set(tree_faults(json.loads(result.stdout))))
    if not found:
        passed.parent.mkdir(parents=True, exist_ok=True)
        passed.touch()
    return found
