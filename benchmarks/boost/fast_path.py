"""One row at a time through `LGBM_BoosterPredictForMatSingleRowFast`, in either library."""

import ctypes as c
import subprocess
import sys
import tempfile
from pathlib import Path
from typing import Any

import numpy as np

import tanglewood
from benchmarks.boost import timing
from benchmarks.report import OURS

ROWS = 2000  # too many for a processor to learn their branches


def _loop() -> Any:
    with tempfile.TemporaryDirectory() as folder:
        source, built = Path(__file__).with_suffix(".c"), f"{folder}/loop.so"
        subprocess.run(["cc", "-O2", "-shared", "-fPIC", source, "-o", built], check=True)
        return c.CDLL(built).predict_rows


def measure(name: str, text: str, x: np.ndarray) -> tuple[float, np.ndarray]:
    """The seconds that a row takes, and the predictions."""
    is_ours = name == OURS
    library = c.CDLL(tanglewood.get_lightgbm_library()) if is_ours else sys.modules[name].basic._LIB
    library.LGBM_GetLastError.restype = c.c_char_p

    def check(status: int) -> None:
        if status:
            raise RuntimeError(library.LGBM_GetLastError().decode())

    rows = np.ascontiguousarray(x[:ROWS], np.float32)
    booster, config, count = c.c_void_p(), c.c_void_p(), c.c_int()
    check(library.LGBM_BoosterLoadModelFromString(text.encode(), c.byref(count), c.byref(booster)))
    check(library.LGBM_BoosterGetNumClasses(booster, c.byref(count)))
    start = library.LGBM_BoosterPredictForMatSingleRowFastInit
    check(start(booster, 0, 0, 0, 0, rows.shape[1], b"num_threads=1", c.byref(config)))
    results, loop = np.empty((len(rows), count.value)), _loop()
    predict = library.LGBM_BoosterPredictForMatSingleRowFast
    arguments = rows.ctypes, c.c_int64(rows[0].nbytes), c.c_int64(len(rows)), results.ctypes
    seconds = timing.median_seconds(lambda: check(loop(predict, config, *arguments)))
    return seconds / len(rows), results
