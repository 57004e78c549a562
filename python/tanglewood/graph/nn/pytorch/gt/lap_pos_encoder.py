"""A learned encoding of the Laplacian's eigenvectors, as in GraphGPS (Rampášek et al., 2022)."""

from itertools import pairwise

import torch
from torch import Tensor, nn

from tanglewood.graph.nn.pytorch import _common as common

__all__ = ["LapPosEncoder", "LaplacianPosEnc"]


class LapPosEncoder(nn.Module):
    """A learned encoding of the Laplacian's eigenvectors, as in GraphGPS (Rampášek et al., 2022).

        h_v = post_mlp(Σ_{i<k} pe_encoder(linear([eigvecs_vi, eigvals_vi])))

    Args:
        model_type: What `pe_encoder` is: "Transformer" for attention among a node's k pairs, or
            "DeepSet" for an MLP of each pair.
        num_layer: The number of its layers. With "DeepSet", `linear` is the first.
        k: The number of eigenvectors.
        dim: The width of the output.
        n_head: The number of the transformer's heads.
        batch_norm: Whether to normalise the input, for each of the k pairs over all nodes.
        num_post_layer: The number of layers of `post_mlp`.
    """

    linear: nn.Module
    pe_encoder: nn.Module

    def __init__(
        self,
        model_type: str,
        num_layer: int,
        k: int,
        dim: int,
        n_head: int = 1,
        batch_norm: bool = False,
        num_post_layer: int = 0,
    ) -> None:
        super().__init__()
        common.check_choice("model_type", model_type, ("Transformer", "DeepSet"), ValueError)
        self.model_type = model_type
        if model_type == "Transformer":
            self.linear = nn.Linear(2, dim)
            layer = nn.TransformerEncoderLayer(dim, n_head, batch_first=True)
            # Nested tensors need an op that mps lacks, and gain nothing on k rows.
            self.pe_encoder = nn.TransformerEncoder(layer, num_layer, enable_nested_tensor=False)
        else:
            self.linear, *rest = _mlp(2, dim, num_layer)
            self.pe_encoder = nn.Sequential(*rest)
        self.raw_norm = nn.BatchNorm1d(k) if batch_norm else None
        has_mlp = num_post_layer > 0
        self.post_mlp = nn.Sequential(*_mlp(dim, dim, num_post_layer)) if has_mlp else None

    def forward(self, eigvals: Tensor, eigvecs: Tensor) -> Tensor:
        """Return the encoding of each node, with shape (nodes, dim).

        Args:
            eigvals: The eigenvalues of each node's graph, with shape (nodes, k). One that a small
                graph lacks is NaN, and is left out.
            eigvecs: Each node's entries in the eigenvectors, with that shape. NaN counts as 0.
        """
        pairs = torch.stack([eigvecs, eigvals], 2).to(next(self.parameters()).dtype)
        is_nan = pairs != pairs
        h = self.linear(common.activate(self.raw_norm, pairs.masked_fill(is_nan, 0)))
        lacking = is_nan[:, :, 1]
        if self.model_type == "Transformer":
            # Attention over nothing would be NaN, also in the gradient.
            has_any = (~lacking).sum(1, keepdim=True) > 0
            h = self.pe_encoder(h, src_key_padding_mask=lacking & has_any)
        else:
            h = self.pe_encoder(h)
        return common.activate(self.post_mlp, h.masked_fill(lacking.unsqueeze(2), 0).sum(1))


class LaplacianPosEnc(LapPosEncoder):
    """`LapPosEncoder`, under the names that it and its arguments had in DGL 1.0.

    Args:
        model_type: "Transformer" or "DeepSet".
        num_layer: The number of layers of that model.
        k: The number of eigenvectors.
        lpe_dim: The width of the output.
        n_head: The number of the transformer's heads.
        batch_norm: Whether to normalise the input.
        num_post_layer: The number of layers after the sum.
    """

    def __init__(
        self,
        model_type: str,
        num_layer: int,
        k: int,
        lpe_dim: int,
        n_head: int = 1,
        batch_norm: bool = False,
        num_post_layer: int = 0,
    ) -> None:
        super().__init__(model_type, num_layer, k, lpe_dim, n_head, batch_norm, num_post_layer)

    def forward(self, EigVals: Tensor, EigVecs: Tensor) -> Tensor:
        """Return the encoding of each node, with shape (nodes, lpe_dim).

        Args:
            EigVals: The eigenvalues of each node's graph, or NaN, with shape (nodes, k).
            EigVecs: Each node's entries in the eigenvectors, with that shape.
        """
        return super().forward(EigVals, EigVecs)


def _mlp(in_size: int, out_size: int, count: int) -> list[nn.Module]:
    """Linear maps, each followed by ReLU, and twice as wide between them as at the end."""
    widths = [in_size, *[2 * out_size] * (count - 1), out_size]
    return [part for pair in pairwise(widths) for part in (nn.Linear(*pair), nn.ReLU())]
