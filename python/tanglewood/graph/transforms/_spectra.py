"""Eigenvectors and singular vectors of a graph's matrices, which SciPy finds on the host."""

from __future__ import annotations

import warnings
from collections.abc import Callable
from itertools import pairwise
from typing import Any

import numpy as np
from numpy.typing import NDArray
from torch import Tensor

from tanglewood.graph._errors import GraphValueError
from tanglewood.graph._graph.arguments import square_relation, whole_number
from tanglewood.graph._graph.host import host_ends, to_device
from tanglewood.graph.heterograph import DGLGraph

Floats = NDArray[np.float64]
Ints = NDArray[np.int64]

_DENSE_NODES = 200  # up to here LAPACK is faster than ARPACK
_TOLERANCE = 1e-7  # the results are float32


def lap_pe(g: DGLGraph, k: int, padding: bool = False, return_eigval: bool = False) -> Any:
    """Encode each node by the eigenvectors of the Laplacian, I - D^-1/2 A D^-1/2.

    They are those of the least eigenvalues but the first, found on the host. Each has length 1, and
    a sign that is drawn by numpy's generator. `laplacian_pe` is another name for this.

    Args:
        g: A homogeneous graph. If an edge lacks its reverse, the results are the real parts.
        k: The number of eigenvectors. A graph has one fewer than nodes; any more are zeros, with
            the eigenvalue NaN.
        padding: Whether such zeros are expected. Otherwise they come with a warning.
        return_eigval: Whether to return the eigenvalues too.

    Returns:
        float32 of shape (nodes, k), on the graph's device. With `return_eigval`, a pair of that
        and the ascending eigenvalues, of shape (k,).

    Example:
        >>> import tanglewood.graph as dgl
        >>> dgl.lap_pe(dgl.graph(([0, 1, 1, 2], [1, 0, 2, 1])), 2, return_eigval=True)[1]
        tensor([1., 2.])
    """
    relation, k = square_relation(g, "lap_pe"), whole_number(k, "k", 0)
    count = relation.num_src
    if count <= k and not padding:
        warnings.warn(
            f"a graph of {k} nodes or fewer has no {k} eigenvectors to give, so zeros fill in: "
            "pass padding=True if that is meant",
            stacklevel=2,
        )
    values, vectors = np.full(k, np.nan), np.zeros((count, k))
    if (found := min(k, count - 1)) > 0:
        least, columns = _least_of_laplacian(*host_ends(relation), count, found + 1)
        values[:found] = least[1:]
        vectors[:, :found] = columns[:, 1:] * _random_signs(found)
    encoding = to_device(vectors, np.float32, g.device)
    return (encoding, to_device(values, np.float32, g.device)) if return_eigval else encoding


def svd_pe(g: DGLGraph, k: int, padding: bool = False, random_flip: bool = True) -> Tensor:
    """Encode each node by the singular vectors of the adjacency matrix, found on the host.

    Args:
        g: A homogeneous graph.
        k: The number of singular values, from the largest.
        padding: Whether `k` may exceed the number of nodes. Zeros then follow the other columns.
        random_flip: Whether each node's row gets a sign that is drawn by numpy's generator.

    Returns:
        The left and then the right vectors, each times the root of its singular value, as float32
        of shape (nodes, 2k) on the graph's device.
    """
    from scipy.linalg import svd

    relation, k = square_relation(g, "svd_pe"), whole_number(k, "k", 0)
    count = relation.num_src
    if count < k and not padding:
        raise GraphValueError(f"{count} nodes have no {k} singular values: pass padding=True")
    encoding, found = np.zeros((count, 2 * k)), min(k, count)
    if found and relation.num_edges:
        matrix = _matrix(*host_ends(relation), np.ones(relation.num_edges), count, found)
        if isinstance(matrix, np.ndarray):
            left, values, right = svd(matrix, check_finite=False)
            left, values, right = left[:, :found], values[:found], right[:found].T
        else:
            squares, right = _largest(lambda x: matrix.T @ (matrix @ x), count, found)
            values = np.sqrt(np.where(squares > 1e-12 * squares[0], squares, 0))
            left = matrix @ right / np.where(values > 0, values, 1)
        encoding[:, : 2 * found] = np.hstack([left, right]) * np.tile(np.sqrt(values), 2)
    if random_flip:
        encoding *= _random_signs(count)[:, None]
    return to_device(encoding, np.float32, g.device)


def laplacian_lambda_max(g: DGLGraph) -> list[float]:
    """Return the largest eigenvalue of I - D^-1/2 A D^-1/2 for each member of a batch.

    They are found on the host. A graph that is no batch gets a list of one.

    Args:
        g: A homogeneous graph, in which each edge has a reverse.

    Example:
        >>> import tanglewood.graph as dgl
        >>> dgl.laplacian_lambda_max(dgl.graph(([0, 1], [1, 0])))
        [2.0]
    """
    src, dst = host_ends(square_relation(g, "laplacian_lambda_max"))
    order = np.argsort(src, kind="stable")
    src, dst, nodes = src[order], dst[order], g._node_sizes(0).offsets()
    return [
        _largest_of_laplacian(src[first:last] - start, dst[first:last] - start, stop - start)
        for (start, stop), (first, last) in zip(pairwise(nodes), pairwise(src.searchsorted(nodes)))
    ]


def _largest_of_laplacian(src: Ints, dst: Ints, count: int) -> float:
    if not count:
        return 0.0
    matrix = _normalized(src, dst, count, 1)
    symmetric = _is_symmetric(matrix)
    if isinstance(matrix, np.ndarray):
        values = 1 - (np.linalg.eigvalsh(matrix) if symmetric else np.linalg.eigvals(matrix))
    else:
        values = _arpack(lambda x: x - matrix @ x, count, 1, "LM", symmetric)[0]
    return float(values[np.abs(values).argmax()].real)


def _least_of_laplacian(src: Ints, dst: Ints, count: int, wanted: int) -> tuple[Floats, Floats]:
    matrix = _normalized(src, dst, count, wanted)
    symmetric = _is_symmetric(matrix)
    if isinstance(matrix, np.ndarray):
        values, vectors = np.linalg.eigh(matrix) if symmetric else np.linalg.eig(matrix)
    elif symmetric:
        known = _stationary_vectors(matrix, np.bincount(dst, minlength=count), wanted)
        # Shifted so that no eigenvalue is negative, as `_largest` needs.
        values, vectors = _largest(lambda x: matrix @ x + x, count, wanted, known, 2.0)
        values = values - 1
    else:
        values, vectors = _arpack(lambda x: matrix @ x + x, count, wanted, "LR", symmetric)
        values = values - 1
    order = np.argsort(1 - values, kind="stable")[:wanted]
    return 1 - values[order].real, vectors[:, order].real


def _stationary_vectors(matrix: Any, degrees: Ints, wanted: int) -> Floats:
    """The eigenvectors of the eigenvalue 1: the roots of the degrees in one component each."""
    from scipy.sparse.csgraph import connected_components

    components = connected_components(matrix, directed=False)[1]
    volumes = np.bincount(components, degrees)
    largest = np.argsort(-volumes, kind="stable")[: min(wanted, np.count_nonzero(volumes))]
    shares = (components[:, None] == largest) * degrees[:, None] / volumes[largest]
    return np.asarray(np.sqrt(shares))


def _largest(
    product: Callable[[Floats], Floats],
    size: int,
    wanted: int,
    known: Floats | None = None,
    known_value: float = 0.0,
) -> tuple[Floats, Floats]:
    """The largest eigenvalues, descending, and their vectors, of a positive semidefinite matrix.

    Lanczos may see a repeated eigenvalue only once, and symmetric graphs have many. So what has
    been found is taken out of the matrix, until nothing larger remains in it.
    """
    vectors = np.zeros((size, 0)) if known is None else known
    values = np.full(vectors.shape[1], known_value)
    asked = wanted - len(values)
    while asked:

        def remainder(x: Floats, values: Floats = values, vectors: Floats = vectors) -> Floats:
            # Plus x, since ARPACK can neither start on a zero matrix nor converge to a zero.
            return product(x) - vectors @ (values * (x @ vectors)) + x

        more, columns = _arpack(remainder, size, asked, "LA", True, seed=len(values))
        more -= 1
        if np.count_nonzero(values >= more.max() - _TOLERANCE * values.max(initial=1)) >= wanted:
            break
        values, vectors, asked = np.append(values, more), np.hstack([vectors, columns]), 1
    order = np.argsort(-values, kind="stable")[:wanted]
    return values[order], vectors[:, order]


def _arpack(
    product: Callable[[Floats], Floats],
    size: int,
    wanted: int,
    which: str,
    symmetric: bool,
    seed: int = 0,
) -> tuple[Any, Any]:
    from scipy.sparse.linalg import LinearOperator, eigs, eigsh

    operator = LinearOperator((size, size), product, dtype=np.float64)
    start = np.random.default_rng(seed).standard_normal(size)
    basis = min(size, max(4 * wanted, 32))
    solve = eigsh if symmetric else eigs
    values, vectors = solve(operator, wanted, which=which, v0=start, ncv=basis, tol=_TOLERANCE)
    return values, vectors


def _normalized(src: Ints, dst: Ints, count: int, wanted: int) -> Any:
    degrees = np.maximum(np.bincount(dst, minlength=count), 1)
    return _matrix(src, dst, (degrees[src] * degrees[dst]) ** -0.5, count, wanted)


def _matrix(src: Ints, dst: Ints, values: Floats, count: int, wanted: int) -> Any:
    """An array if it is small, or if many of its vectors are wanted; and otherwise CSR."""
    if count <= max(_DENSE_NODES, 8 * wanted):
        return np.bincount(src * count + dst, values, count * count).reshape(count, count)
    from scipy.sparse import csr_matrix

    return csr_matrix((values, (src, dst)), (count, count))


def _is_symmetric(matrix: Any) -> bool:
    return not (matrix != matrix.T).sum()


def _random_signs(count: int) -> Floats:
    return np.where(np.random.rand(count) > 0.5, 1.0, -1.0)
