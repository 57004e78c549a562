# Written by `make stubs` from the bindings in src/python. Do not edit.
from collections.abc import Sequence

import tanglewood._core.runtime


def set_package_folders(arg: Sequence[str], /) -> None: ...

def compile(kernel: tanglewood._core.runtime.Kernel, architecture: int, has_f64: bool, driver_major: int = 13) -> bytes: ...
