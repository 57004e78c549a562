"""The text files of models."""

from tanglewood._atomic import FilePath, check_writable, replacing
from tanglewood.boost import _errors
from tanglewood.boost._log import LightGBMError


def check_output(path: FilePath) -> None:
    """Find out before the work that its result could not be written."""
    with _errors.on_file("Cannot write"):
        check_writable(path)


def write_text(path: FilePath, text: str) -> None:
    with _errors.on_file("Cannot write"), replacing(path) as file:
        file.write(text.encode())


def read_utf8(path: FilePath) -> bytes:
    with _errors.on_file(f"Could not open {path}"), open(path, "rb", buffering=0) as file:
        data = file.read()
    if not data.isascii():
        try:
            data.decode()
        except UnicodeDecodeError as error:
            raise LightGBMError(f"{path} is not the text of a model in UTF-8: {error}") from None
    return data
