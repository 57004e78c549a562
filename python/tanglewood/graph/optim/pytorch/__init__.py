"""Optimisers of `nn.NodeEmbedding`."""

from tanglewood.graph.optim.pytorch.sparse_optim import SparseAdagrad, SparseAdam

__all__ = ["SparseAdagrad", "SparseAdam"]
