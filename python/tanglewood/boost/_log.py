"""Messages and errors."""

import inspect
import sys
import warnings
from collections.abc import Callable
from typing import TYPE_CHECKING, Any

from tanglewood import _core

if TYPE_CHECKING:

    class LightGBMError(RuntimeError): ...

else:
    LightGBMError = _core.Error


class LGBMDeprecationWarning(FutureWarning):
    """A use that LightGBM has deprecated."""


def warn_caller(message: str, category: type[Warning] = UserWarning) -> None:
    """Issue a Python warning at the line that called into this package."""
    level, frame = 1, inspect.currentframe()
    while frame and str(frame.f_globals.get("__name__")).startswith(("tanglewood.", "contextlib")):
        level, frame = level + 1, frame.f_back
    warnings.warn(message, category, stacklevel=level)


def _print(message: str) -> None:
    bars = sys.modules.get("tqdm")
    (print if bars is None else bars.tqdm.write)(message)  # which keeps a progress bar whole


library_name = "tanglewood"  # which starts each line of the core
_methods: dict[str, Callable[[str], object]] = {"info": _print, "warning": warn_caller}


def register_logger(
    logger: Any, info_method_name: str = "info", warning_method_name: str = "warning"
) -> None:
    """Send all messages to a logger, in place of `print` and `warnings.warn`.

    Args:
        logger: Any object with the two methods, such as a `logging.Logger`. Each gets a string.
        info_method_name: The method that gets what would be printed.
        warning_method_name: The method that gets what would be a Python warning.
    """
    names = {"info": info_method_name, "warning": warning_method_name}
    if not all(callable(getattr(logger, name, None)) for name in names.values()):
        raise TypeError(
            f"Logger must provide '{info_method_name}' and '{warning_method_name}' method"
        )
    _methods.update({kind: getattr(logger, name) for kind, name in names.items()})


def info(message: str) -> None:
    _methods["info"](message)


def warning(message: str) -> None:
    _methods["warning"](message)


def native(level: Any, message: bytes) -> None:
    """Show a message of the core, which `verbosity` has let through."""
    text = message.decode(errors="replace")
    if level == _core.boost.LogLevel.alert:
        warning(text)
    elif level == _core.boost.LogLevel.report:
        info(text)
    else:
        info(f"[{library_name}] [{level.name.title()}] {text}")
