"""`lib_lightgbm` through ctypes, with the signatures of our header."""

import ctypes as c
import re
from pathlib import Path

import numpy as np

import tanglewood

HEADER = Path(tanglewood.get_include(), "tanglewood/lightgbm.h").read_text()
SIGNATURES = {
    name: [" ".join(argument.split()) for argument in arguments.split(",") if argument != "void"]
    for name, arguments in re.findall(r"^[\w *]+ LGBM_(\w+)\(([^;]*)\);", HEADER, re.MULTILINE)
}
DTYPES = {"float32": 0, "float64": 1, "int32": 2, "int64": 3}
NORMAL, RAW, LEAF, CONTRIB = range(4)
LIBRARY = c.CDLL(tanglewood.get_lightgbm_library())
LIBRARY.LGBM_GetLastError.restype = c.c_char_p
_NUMBERS = {
    "int": c.c_int,
    "int32_t": c.c_int32,
    "int64_t": c.c_int64,
    "size_t": c.c_size_t,
    "double": c.c_double,
}


class Failure(Exception): ...


def _converted(declaration, value):
    if number := _NUMBERS.get(declaration.rpartition(" ")[0]):
        return number(value)
    if isinstance(value, np.ndarray):
        return c.c_void_p(value.ctypes.data)
    if isinstance(value, str | Path):
        return str(value).encode()
    return c.c_void_p(value) if isinstance(value, int) else value


def call(name, *arguments):
    converted = [_converted(*pair) for pair in zip(SIGNATURES[name], arguments, strict=True)]
    status = getattr(LIBRARY, f"LGBM_{name}")(*converted)
    assert status in (0, -1)
    if status:
        raise Failure(LIBRARY.LGBM_GetLastError().decode())


def result(name, *arguments, dtype=np.int32):
    """Return the last argument, which is the function's result."""
    out = np.zeros(1, dtype)
    call(name, *arguments, out)
    return out.item()


def handle(name, *arguments):
    return result(name, *arguments, dtype=np.uintp)


def text(name, *arguments):
    size = np.zeros(1, np.int64)
    call(name, *arguments, 0, size, None)
    buffer = c.create_string_buffer(size.item())
    call(name, *arguments, len(buffer), size, buffer)
    return buffer.value.decode()


def values(name, *arguments, room):
    size, out = np.zeros(1, np.int64), np.full(room + 1, -7.0)
    call(name, *arguments, size, out)
    assert size == room and out[-1] == -7
    return out[:-1]


def typed(array):
    return array, DTYPES[array.dtype.name]


def dense(X):
    return *typed(X), *X.shape, int(X.flags.c_contiguous)


def sparse(X):
    """The arguments for CSR or CSC."""
    length = X.shape[X.format == "csr"]
    return *typed(X.indptr), X.indices, *typed(X.data), len(X.indptr), len(X.data), length


def addresses(arrays):
    return np.array([array.ctypes.data for array in arrays], np.uintp)


def arrow_stream(table):
    stream = np.zeros(5, np.uintp)
    table.to_reader()._export_to_c(stream.ctypes.data)
    return stream


def arrow_chunks(parts):
    """The arguments for record batches, or for arrays."""
    chunks, schema = np.zeros((len(parts), 10), np.uintp), np.zeros(9, np.uintp)
    for part, chunk in zip(parts, chunks):
        part._export_to_c(chunk.ctypes.data)
    (getattr(parts[0], "schema", None) or parts[0].type)._export_to_c(schema.ctypes.data)
    return len(parts), chunks, schema


def set_field(data, name, array):
    call("DatasetSetField", data, name, array, array.size, DTYPES[array.dtype.name])


def get_field(data, name):
    size, address = np.zeros(1, np.int32), np.zeros(1, np.uintp)
    dtype = np.dtype(list(DTYPES)[result("DatasetGetField", data, name, size, address)])
    return np.frombuffer(c.string_at(address.item(), size.item() * dtype.itemsize), dtype)


def trained(data, parameters="", rounds=4):
    booster = handle("BoosterCreate", data, f"verbose=-1 num_threads=1 {parameters}")
    for _ in range(rounds):
        assert result("BoosterUpdateOneIter", booster) == 0
    return booster


def loaded(model):
    return handle("BoosterLoadModelFromString", model.model_to_string(), np.zeros(1, np.int32))


def trees(booster):
    return text("BoosterSaveModelToString", booster, 0, 0, 0).partition("end of trees")[0]
