"""Clocks and memory gauges. Times are in milliseconds."""

import statistics
import time
from collections.abc import Callable
from functools import cache
from typing import Any

import torch

Work = Callable[[], Any]
LONG = 2000


def finish(device: torch.device) -> None:
    if device.type != "cpu":
        torch.accelerator.synchronize()


def once(work: Work, device: torch.device) -> float:
    finish(device)
    start = time.perf_counter()
    work()
    finish(device)
    return 1000 * (time.perf_counter() - start)


def median(measure: Callable[[], float], seconds: float) -> float:
    """Of as many measurements as fit, and of at least three unless each takes seconds."""
    end = time.perf_counter() + seconds
    times = [measure()]
    while len(times) < (3 if times[0] < LONG else 1) or time.perf_counter() < end:
        times.append(measure())
    return statistics.median(times)


def step_time(work: Work, device: torch.device, seconds: float) -> float:
    return median(lambda: once(work, device), seconds)


def kernel_time(work: Work, device: torch.device, seconds: float) -> float:
    """On CUDA the cache starts cold, and the host queues the work while it is being emptied."""
    if device.type != "cuda":
        return step_time(work, device, seconds)
    ballast = torch.empty(1 << 30, dtype=torch.uint8, device=device)

    def measure() -> float:
        start, end = (torch.cuda.Event(enable_timing=True) for _ in range(2))
        ballast.zero_()
        ballast.zero_()
        start.record()
        work()
        end.record()
        end.synchronize()
        return start.elapsed_time(end)

    return median(measure, seconds / 10)


@cache
def copy_speed(device: torch.device) -> float:
    """Bytes read and written in a millisecond."""
    source = torch.ones(1 << 28, device=device)
    target = source.clone()
    return 2 * source.nbytes / kernel_time(lambda: target.copy_(source), device, 0.1)


def peak_gigabytes(work: Work, device: torch.device) -> float | None:
    """Of torch's memory, above what was in use before."""
    if device.type != "cuda":
        return None
    torch.cuda.reset_peak_memory_stats()
    before = torch.cuda.memory_allocated()
    work()
    return (torch.cuda.max_memory_allocated() - before) / 1e9
