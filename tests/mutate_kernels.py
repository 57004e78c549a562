"""Breaks GPU kernels on purpose, one operator at a time, and lists the changes that no check sees.

A mutant is a copy of the compiled module with a few bytes of its kernel text replaced, so nothing
is rebuilt. The device must compile that text as it runs: CUDA, Metal or the Metal emulator.
Some survivors change no result, as with a choice between equal values, so read each one.
"""

import argparse
import importlib.util
import json
import os
import random
import re
import subprocess
import sys
import tempfile
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import NamedTuple

ROOT = Path(__file__).parents[1]
# Each replacement is as long as what it replaces.
SWAPS = {
    " + ": " - ", " - ": " + ", " * ": " + ", " += ": " -= ", " -= ": " += ", " == ": " != ",
    " != ": " == ", " <= ": " >  ", " >= ": " <  ", " < ": " > ", " > ": " < ", " && ": " || ",
    " || ": " && ", "min_of(": "max_of(", "max_of(": "min_of(",
}  # fmt: skip
# A changed loop may never end, and a changed constant no longer matches the host's.
LEFT_ALONE = re.compile(r"\b(for|while|enum|static_assert|template|typedef)\b|^\s*#")
SEEN, UNSEEN, INVALID = "seen", "unseen", "did not compile"


class Mutant(NamedTuple):
    file: str
    offset: int
    new: str

    def __str__(self):
        text = (ROOT / "src" / self.file).read_bytes()
        start, end = text.rfind(b"\n", 0, self.offset) + 1, text.find(b"\n", self.offset)
        line = text[start : self.offset] + f"«{self.new}»".encode()
        line += text[self.offset + len(self.new) : end]
        number = text.count(b"\n", 0, start) + 1
        return f"src/{self.file}:{number}: {line.decode().strip()}"


def mutants_of(file):
    offset = 0
    for line in (ROOT / "src" / file).read_bytes().splitlines(keepends=True):
        code = line.decode("latin-1").partition("//")[0]
        if not LEFT_ALONE.search(code):
            for match in re.finditer("|".join(map(re.escape, SWAPS)), code):
                yield Mutant(file, offset + match.start(), SWAPS[match[0]])
        offset += len(line)


def load(module):
    spec = importlib.util.spec_from_file_location("tanglewood._core", module)
    core = sys.modules[spec.name] = importlib.util.module_from_spec(spec)
    spec.loader.exec_module(core)
    importlib.import_module("tanglewood")._core = core
    return core.runtime


def print_cases_by_file(module, device):
    """Run every case, and print those that launch code of each kernel file."""
    runtime = load(module)
    files = {
        str(path.relative_to(ROOT / "src")): path.read_text().rpartition('#include "')[2][-400:]
        for path in ROOT.glob("src/**/*.kernel.h")
    }
    cases = {}
    for case in runtime.conformance_table():
        before = [kernel.launches for kernel in runtime.kernel_table()]
        case.run(device)
        texts = [k.text for k, count in zip(runtime.kernel_table(), before) if k.launches > count]
        for file, ending in files.items():
            if any(ending in text for text in texts):
                cases.setdefault(file, []).append(case.name)
    print(json.dumps(cases))


def run_cases(module, device, *names):
    for case in load(module).conformance_table():
        if case.name in names:
            case.run(device)


def run_tests(module, *arguments):
    load(module)
    sys.exit(importlib.import_module("pytest").main(["-x", "-q", *arguments]))


def child(step, *arguments, timeout=None, **environment):
    code = f"import sys, {Path(__file__).stem} as m; m.{step.__name__}(*sys.argv[1:])"
    path = os.pathsep.join([str(ROOT / "tests"), os.getenv("PYTHONPATH", "")])
    return subprocess.run(
        [sys.executable, "-c", code, *arguments],
        env={**os.environ, "PYTHONPATH": path, **environment},
        capture_output=True,
        text=True,
        timeout=timeout,
    )


def verdict(mutant, module, cases, options):
    text, binary = (ROOT / "src" / mutant.file).read_bytes(), bytearray(module.read_bytes())
    at = binary.index(text) + mutant.offset
    binary[at : at + len(mutant.new)] = mutant.new.encode()
    with tempfile.TemporaryDirectory() as folder:
        copy = Path(folder, module.name)
        copy.write_bytes(binary)
        steps = [((run_cases, copy, options.device, *cases), portable) for portable in ("", "1")]
        if tests := getattr(options, mutant.file.partition("/")[0], None):
            steps.append(((run_tests, copy, *tests), ""))
        for step, portable in steps:
            try:
                result = child(*step, timeout=options.timeout, TANGLEWOOD_PORTABLE=portable)
            except subprocess.TimeoutExpired:
                return "timed out"
            if result.returncode != 0:
                return INVALID if "cannot compile" in result.stderr else SEEN
    return UNSEEN


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--device", default="gpu")
    parser.add_argument("--files", default="^(boost|graph|kernel)/", help="a regular expression")
    parser.add_argument("--each", type=int, default=5, help="mutants of each file")
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--timeout", type=float, default=120, help="seconds for one step")
    for library in ("boost", "graph"):
        parser.add_argument(f"--{library}", nargs="+", help="tests for what the table misses")
    options = parser.parse_args()

    module = Path(importlib.import_module("tanglewood._core").__file__)
    baseline = child(print_cases_by_file, module, options.device)
    if baseline.returncode != 0:
        sys.exit(baseline.stderr)
    cases = json.loads(baseline.stdout)
    generator = random.Random(options.seed)
    mutants = []
    for file in sorted(filter(re.compile(options.files).search, cases)):
        possible = list(mutants_of(file))
        mutants += generator.sample(possible, min(options.each, len(possible)))

    def judge(mutant):
        outcome = verdict(mutant, module, cases[mutant.file], options)
        if outcome not in (SEEN, INVALID):
            print(f"{outcome}: {mutant}", flush=True)
        return outcome

    with ThreadPoolExecutor(os.cpu_count()) as pool:
        print(dict(Counter(pool.map(judge, mutants))))


if __name__ == "__main__":
    main()
