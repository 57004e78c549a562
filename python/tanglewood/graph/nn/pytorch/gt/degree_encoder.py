"""Graphormer's encoding of degrees (Ying et al., 2021)."""

from torch import Tensor, nn

from tanglewood.graph.base import DGLError
from tanglewood.graph.nn.pytorch import _common as common

__all__ = ["DegreeEncoder"]


class DegreeEncoder(nn.Module):
    """A learned vector for each degree, as in Graphormer (Ying et al., 2021).

    That of degree 0 stays 0, so it serves for padding.

    Args:
        max_degree: The largest degree that has a vector. Larger ones count as this.
        embedding_dim: The width of the vectors.
        direction: "in" or "out" for one degree of each node, or "both" for the sum of two vectors.
    """

    def __init__(self, max_degree: int, embedding_dim: int, direction: str = "both") -> None:
        super().__init__()
        common.check_choice("direction", direction, ("in", "out", "both"), ValueError)
        self.direction = direction
        self.max_degree = max_degree

        def table() -> nn.Embedding:
            return nn.Embedding(max_degree + 1, embedding_dim, padding_idx=0)

        if direction == "both":
            self.encoder1, self.encoder2 = table(), table()
        else:
            self.encoder = table()

    def forward(self, degrees: Tensor) -> Tensor:
        """Return the vectors, with shape (batch, nodes, embedding_dim).

        Args:
            degrees: Integers of shape (batch, nodes). With "both", the in-degrees and the
                out-degrees stacked, with shape (2, batch, nodes).
        """
        is_pair = self.direction == "both"
        if degrees.dim() != 2 + is_pair or (is_pair and degrees.shape[0] != 2):
            wanted = "(2, batch, nodes)" if is_pair else "(batch, nodes)"
            raise DGLError(f"degrees must have shape {wanted}, not {tuple(degrees.shape)}")
        ids = common.clamped_ids(degrees, 0, self.max_degree)
        out: Tensor = (
            self.encoder1(ids[0]) + self.encoder2(ids[1]) if is_pair else self.encoder(ids)
        )
        return out
