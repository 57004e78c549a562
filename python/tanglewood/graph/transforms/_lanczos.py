"""A few eigenvectors of a large sparse matrix, by ARPACK."""

from __future__ import annotations

from collections.abc import Callable
from inspect import signature
from typing import Any

import numpy as np
from numpy.typing import NDArray

Floats = NDArray[np.float64]
Product = Callable[[Floats], Floats]

_TOLERANCE = 1e-6  # of a residual, relative to its eigenvalue, whose own error is about the square
_FILTERED_TOLERANCE = 1e-4  # the polynomial widens the gaps between eigenvalues
_CHECK_SLACK = 300  # telling that an eigenvalue was missed takes less precision than finding it
_DEGREE = 9  # on Pubmed and on a grid, 7 to 15 are equally fast, and 1 takes 2.5 times as long


def arpack(
    product: Product,
    size: int,
    wanted: int,
    which: str = "LA",
    symmetric: bool = True,
    tolerance: float = _TOLERANCE,
    seed: int = 0,
) -> tuple[Any, Any]:
    from scipy.sparse.linalg import LinearOperator, eigs, eigsh

    operator = LinearOperator((size, size), product, dtype=np.float64)
    random = np.random.default_rng(seed)
    solve, basis = (eigsh, 2 * wanted + 6) if symmetric else (eigs, 4 * wanted + 16)
    options = {"v0": random.standard_normal(size), "ncv": basis, "tol": tolerance}
    if "rng" in signature(solve).parameters:  # SciPy 1.17 draws new starts, by default unseeded
        options["rng"] = random
    values, vectors = solve(operator, wanted, which=which, **options)
    return values, vectors


def largest_eigenpairs(
    product: Product, size: int, wanted: int, tolerance: float = _TOLERANCE
) -> tuple[Floats, Floats]:
    """The largest eigenvalues, descending, and their vectors, of a positive semidefinite matrix.

    Lanczos may see a repeated eigenvalue only once, and a graph with symmetries has many. So the
    vectors that were found are taken out of the matrix, until nothing larger remains in it.
    """
    values, rows = np.zeros(0), np.zeros((0, size))

    def remainder(x: Floats) -> Floats:
        x = x - (rows @ x) @ rows
        x = product(x) + x  # ARPACK can neither start on a zero matrix nor converge to a zero
        return x - (rows @ x) @ rows

    for seed in range(0, 2 * wanted, 2):
        more, columns = arpack(remainder, size, wanted, tolerance=tolerance, seed=seed)
        values, rows = np.append(values, more), np.vstack([rows, columns.T])
        order = np.argsort(-values, kind="stable")[:wanted]
        values, rows = values[order], rows[order]
        left = arpack(remainder, size, 1, tolerance=_CHECK_SLACK * tolerance, seed=seed + 1)[0]
        if left[0] <= values[-1] * (1 + tolerance):
            break
    return values - 1, rows.T


def top_eigenvectors(matrix: Any, known: Any, wanted: int) -> Floats:
    """Those of a symmetric CSR matrix with eigenvalues in [-1, 1], but for the rows of `known`.

    Most of ARPACK's time goes to its basis. A Chebyshev polynomial of the matrix, which is small on
    the eigenvalues that are not wanted, gives the same vectors in far fewer of its steps.
    """
    from scipy.sparse import identity

    size, columns = matrix.shape[0], known.T

    def unknown(x: Floats) -> Floats:
        return np.asarray(x - columns @ (known @ x))

    # However rough, Ritz values lie below the eigenvalues of the same rank.
    rough = arpack(lambda x: unknown(matrix @ x + 2 * x), size, wanted, tolerance=0.1)[0]
    least = rough.min() - 2 - 0.01
    edge, degree = (least, _DEGREE) if least > 0 else (1, 1)
    doubled = (4 * matrix + 2 * (1 - edge) * identity(size, format="csr")) / (1 + edge)

    def filtered(x: Floats) -> Floats:
        before, now = x, doubled @ x / 2
        for _ in range(degree - 1):
            before, now = now, doubled @ now - before
        return unknown(now + 2 * x)

    return largest_eigenpairs(filtered, size, wanted, _FILTERED_TOLERANCE)[1]
