"""Writes the type stubs of the compiled module into a folder: write_stubs.py FOLDER"""

import subprocess
import sys
from pathlib import Path

HEADER = "# Written by `make stubs` from the bindings in src/python. Do not edit.\n"

if __name__ == "__main__":
    folder = Path(sys.argv[1])
    stubgen = [sys.executable, "-m", "nanobind.stubgen", "--quiet", "--recursive"]
    options = ["--include-private", "--module", "tanglewood._core", "--output-dir", folder]
    subprocess.run([*stubgen, *options], check=True)
    for stub in (folder / "_core").glob("*.pyi"):
        stub.write_text(HEADER + stub.read_text())
