"""A linear map for each type."""

import torch
from torch import Tensor, nn

from tanglewood._sparse.ops.typed import typed_linear
from tanglewood.graph.nn.pytorch import _common as common

__all__ = ["TypedLinear"]


class TypedLinear(nn.Module):
    """A linear map for each type of row.

        y_i = x_i W_type(i)

    Args:
        in_size: The width of the input.
        out_size: The width of the output.
        num_types: The number of types.
        regularizer: None for a full matrix each; "basis" for W_t = Σ_b coeff_tb W_b; or "bdd" for
            block-diagonal matrices.
        num_bases: The number of bases, or of blocks, which must divide both widths.
    """

    def __init__(
        self,
        in_size: int,
        out_size: int,
        num_types: int,
        regularizer: str | None = None,
        num_bases: int | None = None,
    ) -> None:
        super().__init__()
        common.check_choice("regularizer", regularizer, (None, "basis", "bdd"), ValueError)
        self.in_size = in_size
        self.out_size = out_size
        self.num_types = num_types
        self.regularizer = regularizer
        self.num_bases = num_bases
        if regularizer is None:
            self.W = nn.Parameter(torch.empty(num_types, in_size, out_size))
        elif num_bases is None:
            raise ValueError(f"regularizer {regularizer!r} needs num_bases")
        elif regularizer == "basis":
            self.W = nn.Parameter(torch.empty(num_bases, in_size, out_size))
            self.coeff = nn.Parameter(torch.empty(num_types, num_bases))
        elif in_size % num_bases or out_size % num_bases:
            raise ValueError(f"num_bases ({num_bases}) must divide {in_size} and {out_size}")
        else:
            self.submat_in = in_size // num_bases
            self.submat_out = out_size // num_bases
            self.W = nn.Parameter(torch.empty(num_types, in_size * self.submat_out))
        self.reset_parameters()

    def reset_parameters(self) -> None:
        """Draw the matrices and the coefficients anew."""
        bound = (self.submat_in if self.regularizer == "bdd" else self.in_size) ** -0.5
        nn.init.uniform_(self.W, -bound, bound)
        if self.regularizer == "basis":
            nn.init.xavier_uniform_(self.coeff, gain=common.RELU_GAIN)

    def get_weight(self) -> Tensor:
        """Give the matrix of each type.

        Returns:
            A tensor of shape (num_types, in_size, out_size); with "bdd", each type's blocks
            flattened: (num_types, in_size * out_size / num_bases).
        """
        if self.regularizer == "basis":
            return (self.coeff @ self.W.flatten(1)).view(-1, self.in_size, self.out_size)
        return self.W

    def _matrices(self) -> Tensor:
        weight = self.get_weight()
        if self.regularizer == "bdd":
            return weight.reshape(self.num_types, -1, self.submat_in, self.submat_out)
        return weight

    def forward(self, x: Tensor, x_type: Tensor, sorted_by_type: bool = False) -> Tensor:
        """Return each row times the matrix of its type, with shape (rows, out_size).

        Args:
            x: Rows of shape (rows, in_size).
            x_type: The type of each row, below `num_types`, with shape (rows,).
            sorted_by_type: Ignored: the rows are sorted by type once for each `x_type` tensor.
        """
        return typed_linear(common.floating(self, x), self._matrices(), x_type)

    def extra_repr(self) -> str:
        """Return the sizes and the regularizer, for the layer's `repr`."""
        return f"{self.in_size}, {self.out_size}, {self.num_types}, regularizer={self.regularizer}"
