"""Relations as translations in spaces of their own (Lin et al., 2015)."""

import torch
from torch import Tensor, nn

from tanglewood._sparse.ops.typed import typed_linear
from tanglewood.graph.nn.pytorch import _common as common

__all__ = ["TransR"]


class TransR(nn.Module):
    """Scores triples as `TransE` does, in a space of each relation's own (Lin et al., 2015).

        score = -‖h M_r + r - t M_r‖_p

    Args:
        num_rels: The number of relations, each with a learned vector r and a learned matrix M_r.
        rfeats: The width of r.
        nfeats: The width of h and t.
        p: The order of the norm.
    """

    def __init__(self, num_rels: int, rfeats: int, nfeats: int, p: float = 1) -> None:
        super().__init__()
        self.rel_emb = nn.Embedding(num_rels, rfeats)
        self.rel_project = nn.Embedding(num_rels, nfeats * rfeats)
        self.rfeats = rfeats
        self.nfeats = nfeats
        self.p = p

    def reset_parameters(self) -> None:
        """Draw the relations' vectors and matrices anew, standard normal."""
        self.rel_emb.reset_parameters()
        self.rel_project.reset_parameters()

    def forward(self, h_head: Tensor, h_tail: Tensor, rels: Tensor) -> Tensor:
        """Return the score of each triple, with shape (triples,).

        Args:
            h_head: The vectors h, with shape (triples, nfeats).
            h_tail: The vectors t, with that shape.
            rels: The relations' ids, with shape (triples,).
        """
        offsets = self._projected(h_head - h_tail, rels) + self.rel_emb(rels)
        distances: Tensor = torch.linalg.vector_norm(offsets, self.p, -1)
        return -distances

    def _projected(self, x: Tensor, rels: Tensor) -> Tensor:
        table, shape = self.rel_project, (self.nfeats, self.rfeats)
        is_table = common.is_plain(table, nn.Embedding) and not table.sparse and not table.max_norm
        if is_table and x.dim() == 2 and rels.shape == x.shape[:1]:  # no matrix for each triple
            return typed_linear(x, table.weight.unflatten(1, shape), rels)
        out: Tensor = x.unsqueeze(-2) @ table(rels).unflatten(-1, shape)
        return out.squeeze(-2)
