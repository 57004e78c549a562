"""Memory that other processes open by name."""

import os
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import torch
from torch import Tensor, UntypedStorage

from tanglewood._system import WINDOWS


@contextmanager
def share(content: Tensor) -> Iterator[Any]:
    """The name of a copy of a vector of bytes, which `open_shared` takes while the block lasts."""
    if WINDOWS:  # where the memory lasts as long as some process refers to it
        storage = UntypedStorage._new_shared(len(content))
        torch.empty(0, dtype=torch.uint8).set_(storage).copy_(content)
        del content
        yield storage._share_filename_cpu_()
        return
    folder = "/dev/shm" if os.path.isdir("/dev/shm") else None
    with tempfile.NamedTemporaryFile(prefix="tanglewood-", dir=folder) as file:
        file.write(content.numpy().data)
        file.flush()
        del content
        yield file.name


def open_shared(name: Any) -> UntypedStorage:
    """Unlike that of `torch.from_file`, it can be sent on to a loader's workers without a copy."""
    if WINDOWS:
        return UntypedStorage._new_shared_filename_cpu(*name)
    with open(name, "r+b") as file:
        over_file = UntypedStorage._new_shared_fd_cpu  # type: ignore[attr-defined]
        storage: UntypedStorage = over_file(file.fileno(), os.path.getsize(name))
    return storage
