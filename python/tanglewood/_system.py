"""What Python's side must do differently on each operating system.

Every `import tanglewood` loads this, so what only Windows needs is imported where it is used.
"""

import os
import sys
from collections.abc import Callable
from contextlib import ExitStack, suppress
from pathlib import Path
from typing import TYPE_CHECKING, Any, NoReturn

if TYPE_CHECKING:
    from torch import Tensor, UntypedStorage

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


def publish(draft: Path, target: Path) -> None:
    """Rename in one step, where another process may have made the same file and be reading it."""
    with suppress(FileExistsError):  # only Windows raises it
        draft.rename(target)


def share(content: "Tensor", held: ExitStack) -> Any:
    """Copy a vector of bytes for `open_shared`, which any process may call while `held` lasts."""
    if WINDOWS:
        storage = content.clone().untyped_storage()
        held.callback(storage.nbytes)  # the memory lasts as long as one process refers to it
        return storage._share_filename_cpu_()
    import tempfile

    folder = "/dev/shm" if os.path.isdir("/dev/shm") else None
    file = held.enter_context(tempfile.NamedTemporaryFile(prefix="tanglewood-", dir=folder))  # noqa: SIM115
    file.write(content.numpy().data)
    file.flush()
    return file.name


def open_shared(name: Any) -> "UntypedStorage":
    """Unlike that of `torch.from_file`, it can be sent on to a loader's workers without a copy."""
    from torch import UntypedStorage

    if WINDOWS:
        return UntypedStorage._new_shared_filename_cpu(*name)
    with open(name, "r+b") as file:
        over_file = UntypedStorage._new_shared_fd_cpu  # type: ignore[attr-defined]
        storage: UntypedStorage = over_file(file.fileno(), os.path.getsize(name))
    return storage
