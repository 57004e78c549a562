"""Eigenvectors and singular vectors of a graph's matrices, which SciPy finds on the host."""

from __future__ import annotations

import warnings
from itertools import pairwise
from typing import Any

import numpy as np
from numpy.typing import NDArray
from torch import Tensor

from tanglewood.graph._errors import GraphValueError
from tanglewood.graph._graph.arguments import square_relation, whole_number
from tanglewood.graph._graph.host import host_ends, to_device
from tanglewood.graph.heterograph import DGLGraph
from tanglewood.graph.transforms._lanczos import (
    Floats,
    arpack,
    largest_eigenpairs,
    top_eigenvectors,
)

Ints = NDArray[np.int64]

_DENSE_NODES = 600  # up to here LAPACK is faster than ARPACK
_ONE = 1 - 1e-10


def lap_pe(g: DGLGraph, k: int, padding: bool = False, return_eigval: bool = False) -> Any:
    """Encode each node by the eigenvectors of the Laplacian, I - D^-1/2 A D^-1/2.

    They are those of the least eigenvalues after the first, which is 0. Each further component adds
    another 0, and if there would be nothing else, all of those are passed over. The vectors are
    found on the host. Each has length 1, and a sign that is drawn by numpy's generator.
    `laplacian_pe` is another name for this.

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
        values[:found], columns = _least_of_laplacian(*host_ends(relation), count, found)
        vectors[:, :found] = columns * _random_signs(found)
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
            turned = matrix.T
            squares, right = largest_eigenpairs(lambda x: turned @ (matrix @ x), count, found)
            values = np.sqrt(np.where(squares > 1e-9 * squares[0], squares, 0))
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
    if not len(src):
        return 1.0
    matrix = _normalized(src, dst, count, 1)
    symmetric = _is_symmetric(matrix)
    if isinstance(matrix, np.ndarray):
        values = 1 - (np.linalg.eigvalsh(matrix) if symmetric else np.linalg.eigvals(matrix))
    else:
        values = arpack(lambda x: x - matrix @ x, count, 1, "LM", symmetric=symmetric)[0]
    return float(values[np.abs(values).argmax()].real)


def _least_of_laplacian(src: Ints, dst: Ints, count: int, k: int) -> tuple[Floats, Floats]:
    """`k` eigenvalues of the Laplacian and their vectors, after those that `_skipped` counts."""
    matrix = _normalized(src, dst, count, k)
    symmetric = _is_symmetric(matrix)
    if isinstance(matrix, np.ndarray):
        values, vectors = _top_of_array(matrix, k) if symmetric else np.linalg.eig(matrix)
        first = _skipped(int((values > _ONE).sum()), count, k) if symmetric else 1
    elif symmetric:
        values, vectors = _top_of_normalized(matrix, np.bincount(dst, minlength=count), k)
        first = 0
    else:
        values, vectors = arpack(lambda x: matrix @ x + 2 * x, count, k + 1, "LR", symmetric=False)
        values, first = values - 2, 1
    order = np.argsort(1 - values, kind="stable")[first : first + k]
    return 1 - values[order].real, vectors[:, order].real


def _skipped(components: int, count: int, k: int) -> int:
    """Each component has an eigenvalue 0. If those would fill the encoding, none is used."""
    return components if k < components <= count - k else 1


def _top_of_array(matrix: Floats, k: int) -> tuple[Floats, Floats]:
    from scipy.linalg import eigh

    if len(matrix) > 8 * k:
        top = len(matrix) - k - 1, len(matrix) - 1
        values, vectors = eigh(matrix, subset_by_index=top, driver="evx", check_finite=False)
        if len(values) > k and values[0] <= _ONE:  # LAPACK may give too few of equal ones
            return values, vectors
    return np.linalg.eigh(matrix)


def _top_of_normalized(matrix: Any, degrees: Ints, k: int) -> tuple[Floats, Floats]:
    from scipy.sparse import csr_matrix
    from scipy.sparse.csgraph import connected_components

    # The eigenvectors of the eigenvalue 1 are the roots of the degrees within one component.
    count, nodes = len(degrees), np.flatnonzero(degrees)
    labels = connected_components(matrix, directed=False)[1][nodes]
    labels = np.unique(labels, return_inverse=True)[1]
    volumes = np.bincount(labels, degrees[nodes])
    roots = np.sqrt(degrees[nodes] / volumes[labels])
    known = csr_matrix((roots, (labels, nodes)), (len(volumes), count))
    vectors = known[np.argsort(-volumes)[_skipped(len(volumes), count, k) : k + 1]].toarray().T
    wanted = k - vectors.shape[1]
    if not len(volumes):  # without edges, every vector has the eigenvalue 0
        vectors = np.eye(count, k, -1)
    elif wanted:
        vectors = np.hstack([vectors, top_eigenvectors(matrix, known, wanted)])
    return (vectors * (matrix @ vectors)).sum(0), vectors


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
