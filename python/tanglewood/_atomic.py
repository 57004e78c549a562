"""Files that are whole or absent, whatever interrupts their writing."""

import errno
import os
import secrets
import stat
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import BinaryIO

from tanglewood import _system

FilePath = str | os.PathLike[str]


def beside(path: Path) -> Path:
    """A new hidden name, from which a rename to `path` stays within one file system."""
    return path.with_name(f".{path.name[:40]}.{secrets.token_hex(6)}.part")


def _mode(path: FilePath) -> int | None:
    try:
        return os.stat(path).st_mode
    except FileNotFoundError:
        return None


def check_writable(path: FilePath) -> int | None:
    """Raise the `OSError` that `replacing` would meet at the start, or return any file's mode."""

    def require(holds: bool, code: int) -> None:
        if not holds:
            raise OSError(code, os.strerror(code), os.fspath(path))

    mode = _mode(path)
    require(os.path.basename(path) != "" and not stat.S_ISDIR(mode or 0), errno.EISDIR)
    # A rename asks only the folder's leave, and so would replace a read-only file.
    require(mode is None or _system.may(path, os.W_OK), errno.EACCES)
    if mode is None or stat.S_ISREG(mode):
        folders = [parent for parent in Path(path).resolve().parents if parent.exists()]
        require(bool(folders), errno.ENOENT)  # such as a drive that is not there
        # Windows has said of these two only that there is no such file.
        require(folders[0].is_dir(), errno.ENOTDIR)
        require(len(os.path.basename(path)) < 256, errno.ENAMETOOLONG)
        require(_system.may(folders[0], os.W_OK | os.X_OK), errno.EACCES)
    return mode


@contextmanager
def replacing(path: FilePath) -> Iterator[BinaryIO]:
    """A file that takes the place of `path` if the block succeeds. Its folders are made."""
    mode = check_writable(path)
    if mode is not None and not stat.S_ISREG(mode):
        with open(path, "wb") as file:  # a pipe or a device has no content to protect
            yield file
        return
    target = Path(path).resolve()
    target.parent.mkdir(parents=True, exist_ok=True)
    draft = beside(target)
    try:
        with draft.open("xb") as file:
            if mode is not None:
                draft.chmod(stat.S_IMODE(mode))
            yield file
            file.flush()
            os.fsync(file.fileno())
        _system.replace(draft, target)
    except OSError as error:
        if error.errno and not error.filename:  # a failed write names no file
            error.filename = os.fspath(path)
        raise
    finally:
        draft.unlink(missing_ok=True)


@contextmanager
def creating(path: Path) -> Iterator[Path]:
    """A draft that becomes `path`, which another process may be making too, or already reading."""
    draft = beside(path)
    try:
        yield draft
        with suppress(FileExistsError):  # only Windows raises it
            draft.rename(path)
    finally:
        draft.unlink(missing_ok=True)
