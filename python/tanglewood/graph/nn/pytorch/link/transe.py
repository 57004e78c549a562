"""Relations as translations (Bordes et al., 2013)."""

import torch
from torch import Tensor, nn

__all__ = ["TransE"]


class TransE(nn.Module):
    """Scores triples by how nearly the relation leads from head to tail (Bordes et al., 2013).

        score = -‖h + r - t‖_p

    Args:
        num_rels: The number of relations, each with a learned vector r.
        feats: The width of the vectors.
        p: The order of the norm.
    """

    def __init__(self, num_rels: int, feats: int, p: float = 1) -> None:
        super().__init__()
        self.rel_emb = nn.Embedding(num_rels, feats)
        self.p = p

    def reset_parameters(self) -> None:
        """Draw the relations' vectors anew, standard normal."""
        self.rel_emb.reset_parameters()

    def forward(self, h_head: Tensor, h_tail: Tensor, rels: Tensor) -> Tensor:
        """Return the score of each triple, with shape (triples,).

        Args:
            h_head: The vectors h, with shape (triples, feats).
            h_tail: The vectors t, with that shape.
            rels: The relations' ids, with shape (triples,).
        """
        distances: Tensor = torch.linalg.vector_norm(
            h_head + self.rel_emb(rels) - h_tail, self.p, -1
        )
        return -distances
