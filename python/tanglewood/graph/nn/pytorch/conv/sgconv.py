"""Simplified graph convolution (Wu et al., 2019)."""

from torch import Tensor, nn
from torch.compiler import is_dynamo_compiling

from tanglewood._sparse.ops.checks import after
from tanglewood._sparse.tracing import is_tracing
from tanglewood.graph.heterograph import DGLGraph
from tanglewood.graph.nn.pytorch import _common as common
from tanglewood.graph.nn.pytorch.conv.graphconv import _hops

__all__ = ["SGConv"]


class SGConv(common.NeedsInEdges):
    """Simplified graph convolution, or SGC (Wu et al., 2019).

        H = norm((D^-1/2 A D^-1/2)^k X) W + b

    A sums over in-edges, and D holds the in-degrees.

    Args:
        in_feats: The width of the input.
        out_feats: The width of the output.
        k: The number of hops.
        cached: Whether what multiplies W is computed on the first call and then reused, whatever
            the input.
        bias: Whether to learn the bias b.
        norm: A function applied before W, or None.
        allow_zero_in_degree: Whether to accept a graph in which some node has no in-edge. By
            default that raises `DGLError`, since such a node gets no message: see `add_self_loop`.
    """

    def __init__(
        self,
        in_feats: int,
        out_feats: int,
        k: int = 1,
        cached: bool = False,
        bias: bool = True,
        norm: common.Activation = None,
        allow_zero_in_degree: bool = False,
    ) -> None:
        super().__init__(allow_zero_in_degree)
        self.fc = nn.Linear(in_feats, out_feats, bias=bias)
        self._cached = cached
        self._cached_h: Tensor | None = None
        self._k = k
        self.norm = norm
        self.reset_parameters()

    def reset_parameters(self) -> None:
        """Draw W anew, Glorot uniform, and zero the bias."""
        common.reset_linear(self.fc, nn.init.xavier_uniform_, 1.0)

    def forward(self, graph: DGLGraph, feat: Tensor, edge_weight: Tensor | None = None) -> Tensor:
        """Smooth the features over `k` hops, and map them.

        Args:
            graph: A homogeneous graph.
            feat: The features X, with shape (nodes, in_feats).
            edge_weight: Positive weights of shape (edges,) for A, which are normalised as by
                `EdgeWeightNorm`.

        Returns:
            Features of shape (nodes, out_feats).
        """
        check = self._check_in_degrees(graph)
        h = self._cached_h
        if h is None:
            *_, h = _hops(graph, common.dense(self, feat), self._k, edge_weight)
            h = common.activate(self.norm, h)
            # What a tracer or a transform makes must not outlive it. Dynamo stores real tensors.
            if self._cached and (is_dynamo_compiling() or not is_tracing(h)):
                self._cached_h = h
        out: Tensor = self.fc(h)
        return after(check, out)
