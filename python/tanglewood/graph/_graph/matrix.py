"""Where older pickles look for the result of `g.adj()`."""

from tanglewood.graph.sparse.sparse_matrix import SparseMatrix as SparseMatrix
