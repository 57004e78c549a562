"""Clocks and gauges, and the child processes in which they are read."""

import ctypes
import hashlib
import math
import multiprocessing
import platform
import resource
import statistics
import sys
import threading
import time
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any

import tanglewood
from benchmarks.boost.libraries import Library
from benchmarks.boost.problems import Problem

TREES = 100


class JobFailed(Exception):
    pass


def in_child(job: Callable[[], Any], timeout: float) -> Any:
    """Run a job in a fork, which shares our tables but has its own threads, driver and crashes."""
    context = multiprocessing.get_context("fork")
    receiver, sender = context.Pipe(duplex=False)
    child = context.Process(target=lambda: sender.send(job()))
    child.start()
    sender.close()
    try:
        if not receiver.poll(timeout):
            raise JobFailed(f"no answer within {timeout:g} s")
        return receiver.recv()
    except EOFError:
        child.join()
        raise JobFailed(f"exit status {child.exitcode}") from None
    finally:
        child.kill()
        child.join()


def timed(work: Callable[[], Any]) -> tuple[float, Any]:
    start = time.perf_counter()
    result = work()
    return time.perf_counter() - start, result


def median_seconds(work: Callable[[], Any], budget: float = 0.3) -> float:
    """The median of as many runs as fit in the budget, after one that warms up."""
    work()
    times = [timed(work)[0]]
    while sum(times) < budget:
        times.append(timed(work)[0])
    return statistics.median(times)


@dataclass
class Training:
    classes: int
    ends: list[float]  # when each round ended, from the call of `train`
    seconds: float  # the whole call
    scores: dict[int, float]  # by rounds, at each point where the run could have been cut short

    @property
    def rounds(self) -> int:
        return len(self.ends)

    def per_100_trees(self, rounds: int | None = None) -> float:
        """Scaled from the rounds after the first, which also pays for setting up."""
        rounds = rounds or self.rounds
        return (self.ends[rounds - 1] - self.ends[0]) / (rounds - 1) / self.classes * TREES

    def whole(self) -> float:
        """The call, had it grown every tree."""
        missing = max(TREES - self.rounds * self.classes, 0)
        return self.seconds + self.per_100_trees() * missing / TREES


def train(
    library: Library, problem: Problem, sets: Any, budget: float = math.inf, **tree: Any
) -> tuple[Training, Any]:
    """Grow 100 trees, or fewer if that takes longer than the budget."""
    rounds = math.ceil(TREES / problem.classes)
    stops = [stop for stop in (3, 6, 12, 25, 50) if stop < rounds]
    ends: list[float] = []

    def after_round() -> bool:
        ends.append(time.perf_counter() - start)
        return len(ends) in stops and ends[-1] - ends[0] > budget

    start = time.perf_counter()
    model = library.train(problem, sets, rounds, after_round, **tree)
    seconds = time.perf_counter() - start
    scored = [*(stop for stop in stops if stop < len(ends)), len(ends)]
    scores = {n: problem.score(partial(library.predict, model, rounds=n)) for n in scored}
    return Training(problem.classes, ends, seconds, scores), model


def train_briefly(library: Library, problem: Problem, rounds: int = 2, **tree: Any) -> Any:
    return library.train(problem, library.construct(problem), rounds, lambda: False, **tree)


def digest(*models: Any) -> str:
    trees = "".join(model.model_to_string().partition("end of trees")[0] for model in models)
    return hashlib.sha256(trees.encode()).hexdigest()[:8]


def start_counting(device: str) -> Callable[[int], str]:
    """Returns a function of the number of trees grown since, which says what each cost us."""

    def read(counter: str) -> int:
        backends = tanglewood.counters().items()
        return sum(each[counter] for name, each in backends if (name == "cpu") == (device == "cpu"))

    launches, waits = read("launches"), read("waits")

    def describe(trees: int) -> str:
        launched, waited = read("launches") - launches, read("waits") - waits
        assert launched, f"nothing ran on {device}"
        return f"a tree: {launched / trees:.0f} launches, {waited / trees:.2f} waits"

    return describe


def peak_host_bytes() -> int:
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss
    return peak if sys.platform == "darwin" else peak * 1024


def reset_peak_host_bytes() -> int:
    """Returns the new peak. Freed memory that the heap still holds would hide part of any rise."""
    if platform.libc_ver()[0] == "glibc":
        ctypes.CDLL(None).malloc_trim(0)
        Path("/proc/self/clear_refs").write_text("5")
    return peak_host_bytes()


def peak_cuda_bytes(work: Callable[[], Any]) -> int:
    """How far the card's free memory falls below a bare context's, polled each millisecond."""
    from cupy.cuda.runtime import memGetInfo

    free, done = [memGetInfo()[0]], threading.Event()

    def poll() -> None:
        while not done.wait(0.001):
            free.append(memGetInfo()[0])

    poller = threading.Thread(target=poll, daemon=True)
    poller.start()
    work()
    done.set()
    poller.join()
    return free[0] - min(free)
