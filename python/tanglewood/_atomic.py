"""Files that are whole or absent, whatever interrupts their writing."""

import os
import secrets
import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import BinaryIO

FilePath = str | os.PathLike[str]


def beside(path: Path) -> Path:
    """A new hidden name, from which a rename to `path` stays within one file system."""
    return path.with_name(f".{path.name[:40]}.{secrets.token_hex(6)}.part")


@contextmanager
def replacing(path: FilePath) -> Iterator[BinaryIO]:
    """A file that takes the place of `path` if the block succeeds. Its folders are made."""
    target = Path(path).resolve()
    if target.exists() and not target.is_file():
        with target.open("wb") as file:  # a pipe or a device has no content to protect
            yield file
        return
    target.parent.mkdir(parents=True, exist_ok=True)
    draft = beside(target)
    try:
        with draft.open("xb") as file:
            if target.exists():
                shutil.copymode(target, draft)
            yield file
            file.flush()
            os.fsync(file.fileno())
        draft.replace(target)
    except OSError as error:
        if error.errno and not error.filename:  # a failed write names no file
            error.filename = os.fspath(path)
        raise
    finally:
        draft.unlink(missing_ok=True)
