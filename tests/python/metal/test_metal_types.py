"""Every variant that Metal can run passes the type check, and planted faults do not."""

import re
import subprocess
from collections import defaultdict
from pathlib import Path

import pytest
from metal_emulation import needs_clang
from metal_typecheck import CLANG, faults, prelude, program_of

from tanglewood._core import metal, runtime

pytestmark = needs_clang
VARIANTS = defaultdict(list)
for variant in runtime.kernel_table():
    if variant.fits(metal.capabilities()):
        VARIANTS[variant.file].append(variant)


@pytest.mark.parametrize("file", sorted(VARIANTS))
def test_variants_pass(file):
    found = faults(program_of(VARIANTS[file]))
    assert not found, "\n".join(found)


def test_software_doubles_stay_out_of_line():
    """At -O2, each of the long operations is still one function, however often a kernel uses it."""
    kernel = next(k for k in runtime.kernel_table() if k.name == "tw_boost_RowDerivatives")
    headers = Path(__file__).parents[2] / "metal/emulator/include"
    keywords = ["-Ddevice=", "-Dthreadgroup=", "-Dthread=", "-Dkernel=", "-Dconstant=const"]
    assembly = subprocess.run(
        [
            CLANG,
            "-x",
            "c++",
            "-std=c++14",
            "-w",
            "-O2",
            "-S",
            "-o-",
            f"-I{headers}",
            *keywords,
            "-",
        ],
        input=metal.source(kernel),
        capture_output=True,
        text=True,
        check=True,
    ).stdout
    assert assembly.count("\n") < 10_000
    for operation in "add", "multiply", "divide":
        assert re.search(rf"^_ZN\w+\d{operation}Emm:", assembly, re.MULTILINE)


def in_dialect(text):
    dialect = runtime.embedded_text("kernel/dialect.kernel.h")
    return f"{prelude()}{dialect}namespace tanglewood {{\n{text}\n}}\n"


# Each fault is in a line that passes once its first part is replaced by its second.
PLANTED = {
    "pointer": ("f32*", "Out<f32>", "TW_FN void f({} x) {{ *x = 1; }}", "address space"),
    "reference": ("", "TW_THREAD", "TW_FN void f({} u32& x) {{ x = 1; }}", "address space"),
    "variable": ("u32*", "Out<u32>", "void f(Out<u32> x) {{ {} y = x; }}", "address space"),
    "field": ("u32*", "Out<u32>", "struct S {{ {} at; }};", "address space"),
    "result": ("u32*", "Out<u32>", "{} f(Out<u32> x) {{ return x; }}", "address space"),
    "local for device": (
        "TW_LOCAL",
        "TW_GLOBAL",
        "void f(Out<u32> x) {{ {} u32* y = x; }}",
        "cannot initialize",
    ),
    "thread for local": (
        "TW_THREAD",
        "TW_LOCAL",
        "void f(TW_LOCAL NoShared& s) {{ {} u32& y = s.unused; }}",
        "address space",
    ),
    "write to input": ("In", "Out", "void f({}<u32> x) {{ *x = 1; }}", "read-only"),
    "double": ("double", "f32", "void f({} x) {{}}", "double"),
    "double literal": ("0.5", "0.5F", "f32 f(f32 x) {{ return x * {}; }}", "double"),
    "long long": ("1ULL", "1UL", "u64 f() {{ return {} << 40; }}", "integer type"),
    "lambda": ("[] { return 1; }()", "1", "u32 f() {{ return {}; }}", "lambda"),
    "base": (": NoShared", "", "struct S {} {{}};", "base class"),
    "method": ("", "static", "struct S {{ {} u32 f() {{ return 1; }} }};", "not static"),
    "constructor": ("S() {}", "", "struct S {{ {} }};", "constructor"),
    "constant": ("constexpr u32 n = 1", "enum { n = 1 }", "{};", "outlives"),
    "static": ("static", "", "u32 f() {{ {} const u32 n = 1; return n; }}", "outlives"),
    "goto": ("goto end; end:", "", "void f() {{ {} return; }}", "goto"),
    "c++17": ("constexpr", "", "void f() {{ if {} (true) return; }}", "C++17"),
    "keyword": ("vertex", "node", "void f(u32 {}) {{}}", "poisoned"),
    "library": ("std::min", "min_of", "u32 f(u32 x) {{ return {}(x, x); }}", "std"),
    "plain atomic": ("u32", "Atomic", "void f(Out<{}> x) {{ atomic_add(x, 1); }}", "structure"),
    "copied atomic": ("Atomic", "u32", "void f(Out<{}> x) {{ x[0] = x[1]; }}", "error"),
}


@pytest.mark.parametrize("fault", PLANTED)
def test_planted_fault_is_refused(fault):
    wrong, _, line, message = PLANTED[fault]
    assert message in "".join(faults(in_dialect(line.format(wrong))))


def test_planted_lines_pass_once_mended():
    lines = (
        f"namespace line{i} {{ {line.format(right)} }}"
        for i, (_, right, line, _) in enumerate(PLANTED.values())
    )
    assert faults(in_dialect("\n".join(lines))) == []
