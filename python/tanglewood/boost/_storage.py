"""Our own stored forms: data set files and checkpoints. docs/formats.md describes them."""

import base64
import json
import struct
import zlib
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from tanglewood._atomic import FilePath, replacing
from tanglewood.boost._log import LightGBMError

_DATASET = b"tanglewood data\n"
_LIGHTGBM_DATASET = b"______LightGBM_Binary_File_Token"
_CHECKPOINT = "\ncheckpoint:"
_VERSION = 1
_HEADER = struct.Struct("<IIQ")  # version, CRC-32 of the rest, length of the metadata


class Envelope(NamedTuple):
    """What a stored record holds: JSON from Python, and bytes from the core."""

    metadata: dict[str, Any]
    payload: NDArray[np.uint8]


def _plain(value: Any) -> Any:
    if isinstance(value, np.generic | np.ndarray):
        return value.tolist()
    if isinstance(value, set | range):
        return list(value)
    raise TypeError(f"{value!r} cannot be saved: categories must be numbers or text")


def to_json(value: Any) -> str:
    return json.dumps(value, default=_plain)


def _pack(metadata: dict[str, Any], payload: bytes) -> list[bytes]:
    text = to_json(metadata).encode()
    return [_HEADER.pack(_VERSION, zlib.crc32(payload, zlib.crc32(text)), len(text)), text, payload]


def _unpack(data: memoryview, what: str) -> Envelope:
    if len(data) < _HEADER.size:
        raise LightGBMError(f"{what} is cut short")
    version, checksum, length = _HEADER.unpack_from(data)
    if version != _VERSION:
        raise LightGBMError(f"{what} has version {version}, and this release reads {_VERSION}")
    rest = data[_HEADER.size :]
    try:
        if zlib.crc32(rest) == checksum and length <= len(rest):
            return Envelope(
                json.loads(bytes(rest[:length])), np.frombuffer(rest[length:], np.uint8)
            )
    except ValueError:
        pass
    raise LightGBMError(f"{what} is damaged or cut short")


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


def write_dataset(path: FilePath, metadata: dict[str, Any], payload: bytes) -> None:
    try:
        with replacing(path) as file:
            file.writelines([_DATASET, *_pack(metadata, payload)])
    except OSError as error:
        raise LightGBMError(f"Cannot write binary data to {path}: {error.strerror}") from error


def read_dataset(path: FilePath) -> Envelope | None:
    """Return what `write_dataset` wrote, or None for another kind of file."""
    if Path(path).is_fifo():  # what is read here would be lost to the table's reader
        return None
    try:
        with open(path, "rb") as file:
            start = file.read(len(_LIGHTGBM_DATASET))
    except OSError as error:
        raise LightGBMError(f"Cannot open data file {path}: {error.strerror}") from None
    if start == _LIGHTGBM_DATASET:
        raise LightGBMError(
            f"{path} is LightGBM's own binary data set: give the table it came from"
        )
    if not start.startswith(_DATASET):
        return None
    return _unpack(memoryview(Path(path).read_bytes())[len(_DATASET) :], f"The data set {path}")


def _checksum(model: str) -> int:
    return zlib.crc32(model.replace("\r", "").strip().encode())


def write_checkpoint(path: FilePath, model: str, metadata: dict[str, Any], state: bytes) -> None:
    """Write a model file with one more line. LightGBM wants its own last line to stay last."""
    line = base64.b64encode(
        b"".join(_pack({**metadata, "model": _checksum(model)}, state))
    ).decode()
    head, mark, tail = model.rpartition("\npandas_categorical:")
    write_text(path, head + _CHECKPOINT + line + mark + tail)


def checkpoint_in(text: str, path: FilePath) -> Envelope | None:
    head, mark, rest = text.partition("end of parameters")[2].partition(_CHECKPOINT)
    if not mark:
        return None
    line, _, tail = rest.partition("\n")
    what = f"The checkpoint {path}"
    try:
        envelope = _unpack(memoryview(base64.b64decode(line.strip(), validate=True)), what)
    except ValueError:
        raise LightGBMError(f"{what} is damaged or cut short") from None
    model = "".join([*text.partition("end of parameters")[:2], head, "\n", tail])
    if envelope.metadata["model"] != _checksum(model):
        raise LightGBMError(f"{what} is damaged or cut short")
    return envelope
