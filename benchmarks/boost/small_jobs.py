"""What a GPU costs before it pays: starting up, and the size at which it overtakes the CPU."""

import os
import subprocess
import sys
import tempfile
from functools import partial

from benchmarks.boost import timing
from benchmarks.boost.libraries import open_library
from benchmarks.boost.problems import problem
from benchmarks.boost.session import Session
from benchmarks.report import OURS

ROWS = ("crossover", "start-up")

FIRST_MODEL = """
import ctypes, sys, time, numpy
device, x = sys.argv[1], numpy.random.default_rng(0).random((10_000, 20))
start = time.perf_counter()
if device == "cuda":
    driver, context = ctypes.CDLL("libcuda.so.1"), ctypes.c_void_p()
    assert driver.cuInit(0) == driver.cuDevicePrimaryCtxRetain(ctypes.byref(context), 0) == 0
opened = time.perf_counter()
import tanglewood.boost as lgb
params = {"objective": "binary", "device": device, "verbose": -1}
lgb.train(params, lgb.Dataset(x, x[:, 0] > x[:, 1]), 2).predict(x)
print(opened - start, time.perf_counter() - opened)
"""


def start_up(session: Session) -> None:
    device = session.device or "cpu"

    def first_model(cache: str, _: str) -> list[float]:
        command = [sys.executable, "-c", FIRST_MODEL, device]
        printed = subprocess.check_output(command, env={**os.environ, "TANGLEWOOD_CACHE": cache})
        return [float(word) for word in printed.split()]

    with tempfile.TemporaryDirectory() as cache:
        for state in "cold", "warm":
            job = partial(first_model, cache)
            for driver, seconds in session.each([OURS], "start-up", job).values():
                note = (
                    f"import, 2 trees and a prediction, beyond {driver:.2f} s of the driver's own"
                )
                session.report.add(f"start-up, {state} cache", device, "s", {OURS: seconds}, note)


def crossover(session: Session, threads: int) -> None:
    """Double the rows until the GPU is faster twice, or in a full run up to a million.

    The time is from an array to 100 trees of 31 leaves.
    """

    def race(name: str, scale: float, _: str) -> dict[int, list[float]]:
        whole, times = problem(name, scale), {}
        libraries = [open_library(OURS, device, threads) for device in (session.device, "cpu")]
        for rows in (rows for rows in (1000 << n for n in range(11)) if rows <= len(whole.y)):
            part = whole.head(rows)
            work = [partial(timing.train_briefly, each, part, timing.TREES) for each in libraries]
            times[rows] = [timing.median_seconds(each, budget=0.01) for each in work]
            if [gpu < cpu for gpu, cpu in times.values()][-2:] == [True, True] and not session.full:
                break
        return times

    for name, scale in ("higgs", 0.1), ("year", 1.0):
        for times in session.each([OURS], "crossover", partial(race, name, scale)).values():
            for rows, (gpu, cpu) in times.items():
                values = {OURS: gpu, "its CPU backend": cpu}
                session.report.add(f"GPU to CPU x{threads}", f"{name} {rows}", "s", values)
