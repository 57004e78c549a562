"""Random draws on many threads that do not depend on how many there are."""

import os
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor

import numpy as np
from numpy.typing import NDArray

F32 = NDArray[np.float32]
I32 = NDArray[np.int32]
I64 = NDArray[np.int64]
Rng = np.random.Generator


def in_chunks(total: int, step: int, seed: int, fill: Callable[[Rng, slice], None]) -> None:
    """Call `fill` on consecutive slices, each with a random stream of its own."""

    def one(start: int) -> None:
        fill(np.random.default_rng([seed, 1, start]), slice(start, min(start + step, total)))

    with ThreadPoolExecutor(min(16, os.cpu_count() or 1)) as pool:
        list(pool.map(one, range(0, total, step)))
