"""What Python's side must do differently on each operating system.

Every `import tanglewood` loads this, so what only Windows needs is imported where it is used.
"""

import os
import sys
from collections.abc import Callable
from pathlib import Path
from typing import NoReturn

WINDOWS = sys.platform == "win32"
LIBRARY_SUFFIX = {"darwin": ".dylib", "win32": ".dll"}.get(sys.platform, ".so")


def after_fork(act: Callable[[], object]) -> None:
    """Call this in each forked child, on a system that can fork."""
    if not WINDOWS:
        os.register_at_fork(after_in_child=act)


def become_python(arguments: list[str]) -> NoReturn:
    """Go on as a new interpreter with these arguments."""
    command = [sys.executable, *arguments]
    if not WINDOWS:
        os.execv(sys.executable, command)
    import ctypes
    import signal
    import subprocess

    # Windows' `exec` would return to the shell at once. Ctrl-C reaches the child by itself.
    signal.signal(signal.SIGINT, lambda *_: None)
    sys.exit(ctypes.c_int32(subprocess.call(command)).value)


def has_windows_drivers() -> bool:
    """Whether GPUs are reached through Windows, as they also are from its subsystem for Linux."""
    return WINDOWS or "microsoft" in os.uname().release.lower()


def may(path: str | os.PathLike[str], mode: int) -> bool:
    """`os.access`, for the user as whom this process acts."""
    return os.access(path, mode, effective_ids=not WINDOWS)


def plain_name(path: str, link: Path) -> Path:
    """A name for the file that is valid text and has no backslash but between folders."""
    if WINDOWS:  # where every name is so, and a link needs a privilege
        return Path(path).absolute()
    link.symlink_to(os.path.abspath(path))
    return link


def replace(draft: Path, target: Path) -> None:
    """Rename in one step. Windows cannot while the target is open, so that is overwritten."""
    try:
        draft.replace(target)
    except PermissionError:
        if not WINDOWS:
            raise
        _overwrite(draft, target)


def _overwrite(draft: Path, target: Path) -> None:
    import shutil

    with target.open("r+b") as file:
        # The old contents are about to go, so the new ones must outlast a caller's clearing up.
        kept = draft.rename(draft.with_suffix(".whole"))
        try:
            file.truncate()
            with kept.open("rb") as source:
                shutil.copyfileobj(source, file)
            file.flush()
            os.fsync(file.fileno())
        except OSError as error:
            cause = f"{error.strerror} while it is open. The new contents are in {kept}"
            raise OSError(error.errno, cause, os.fspath(target)) from None
    kept.unlink()
