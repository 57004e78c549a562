"""The text files of models, and the JSON that goes into them."""

import json
from pathlib import Path
from typing import Any

import numpy as np

from tanglewood._atomic import FilePath, replacing
from tanglewood.boost._log import LightGBMError


def _plain(value: Any) -> Any:
    if isinstance(value, np.generic | np.ndarray):
        return value.tolist()
    if isinstance(value, set | range):
        return list(value)
    raise TypeError(f"{value!r} cannot be saved: categories must be numbers or text")


def to_json(value: Any) -> str:
    return json.dumps(value, default=_plain)


def write_text(path: FilePath, text: str) -> None:
    with replacing(path) as file:
        file.write(text.encode())


def read_text(path: FilePath) -> str:
    try:
        return Path(path).read_bytes().decode()
    except OSError as error:
        raise LightGBMError(f"Could not open {path}: {error.strerror}") from None
    except UnicodeDecodeError as error:
        raise LightGBMError(f"{path} is not the text of a model in UTF-8: {error}") from None
