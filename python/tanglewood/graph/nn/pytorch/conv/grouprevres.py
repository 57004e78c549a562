"""Grouped reversible residual connections (Li et al., 2021)."""

from copy import deepcopy

import torch
from torch import Tensor, nn

from tanglewood._sparse.tracing import is_tracing
from tanglewood.graph.base import DGLError
from tanglewood.graph.heterograph import DGLGraph
from tanglewood.graph.nn.pytorch.conv._reversible import coupled, coupled_reversibly

__all__ = ["GroupRevRes"]


class GroupRevRes(nn.Module):
    """Grouped reversible residual connections, as in RevGNN (Li et al., 2021).

        Y_1 = X_1 + f_1(X_2 + ... + X_C),  Y_i = X_i + f_i(Y_{i-1})

    X_1 to X_C are groups of the input's columns, and the output joins Y_1 to Y_C. The backward pass
    finds the input from the output, and runs each f_i again with the same random numbers. So
    layers that follow one another directly keep one output between them, however many they are.
    It has no second derivative. Traced code keeps its activations as any other layer does.

    Args:
        gnn_module: f_1, which takes a graph, a group of columns and any further arguments, and
            returns features of the group's shape. The others start as copies of it.
        groups: C, which is at least 2.

    Example:
        >>> import torch
        >>> import tanglewood.graph as dgl
        >>> layer = dgl.nn.GroupRevRes(dgl.nn.SAGEConv(4, 4, "mean"), groups=2)
        >>> layer(dgl.rand_graph(5, 8), torch.randn(5, 8)).shape
        torch.Size([5, 8])
    """

    def __init__(self, gnn_module: nn.Module, groups: int = 2) -> None:
        super().__init__()
        if groups < 2:
            raise ValueError(f"groups must be at least 2, not {groups}")
        copies = [deepcopy(gnn_module) for _ in range(groups - 1)]
        self.gnn_modules = nn.ModuleList([gnn_module, *copies])
        self.groups = groups

    def forward(self, g: DGLGraph, x: Tensor, *args: Tensor) -> Tensor:
        """Return features with the shape of `x`.

        Args:
            g: The graph, for the modules. No gradient reaches the features that it holds.
            x: Features of shape (nodes, width).
            *args: Tensors for the modules, which each get one group of their last dimension.
        """
        for tensor in x, *args:
            if not isinstance(tensor, Tensor):
                raise DGLError(f"GroupRevRes takes tensors alone, not {type(tensor).__name__}")
            if tensor.dim() == 0 or tensor.shape[-1] % self.groups:
                shape = tuple(tensor.shape)
                raise DGLError(f"shape {shape} does not end in a multiple of {self.groups} groups")
        modules = list(self.gnn_modules)
        if is_tracing(x) or not torch.is_grad_enabled():
            return torch.cat(coupled(modules, g, x, args), -1)
        return coupled_reversibly(modules, g, x, args)
