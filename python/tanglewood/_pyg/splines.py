"""The B-spline kernels of SplineCNN (Fey et al., 2018)."""

import torch
from torch import Tensor

from tanglewood._sparse.ops.typed import typed_spmm
from tanglewood._sparse.relation import GraphError, from_ends


def spline_basis(
    pseudo: Tensor, kernel_size: Tensor, is_open_spline: Tensor, degree: int
) -> tuple[Tensor, Tensor]:
    if degree not in (1, 2, 3):
        raise GraphError(f"the degree must be 1, 2 or 3, not {degree}")
    if pseudo.dim() != 2 or not pseudo.shape[1:] == kernel_size.shape == is_open_spline.shape:
        raise GraphError(
            f"coordinates of shape {tuple(pseudo.shape)} need a kernel_size and an is_open_spline "
            f"for each column, not {tuple(kernel_size.shape)} and {tuple(is_open_spline.shape)}"
        )
    sizes = kernel_size.long()
    scaled = pseudo * (sizes - degree * is_open_spline.long()).to(pseudo.dtype)
    knots = scaled.detach().floor()
    values = torch.stack(_pieces(scaled - knots, degree), 2)
    steps = torch.arange(degree + 1, device=pseudo.device)
    controls = (knots.long().unsqueeze(2) + steps) % sizes.unsqueeze(1)
    # The tensor product of the axes, of which the first varies fastest.
    basis = pseudo.new_full((pseudo.shape[0], 1), 1)
    index = controls.new_zeros((pseudo.shape[0], 1))
    for axis in reversed(range(pseudo.shape[1])):
        basis = (basis.unsqueeze(2) * values[:, axis, None]).flatten(1)
        index = (index.unsqueeze(2) * sizes[axis] + controls[:, axis, None]).flatten(1)
    return basis, index


def spline_weighting(x: Tensor, weight: Tensor, basis: Tensor, weight_index: Tensor) -> Tensor:
    if basis.dim() != 2 or basis.shape != weight_index.shape or basis.shape[:1] != x.shape[:1]:
        raise GraphError(
            f"rows of shape {tuple(x.shape)} do not fit a basis of shape {tuple(basis.shape)} "
            f"and a weight_index of shape {tuple(weight_index.shape)}"
        )
    # Each term of a row's sum is a loop at that row, whose type is its control point.
    rows = torch.arange(x.shape[0], dtype=torch.int32, device=x.device)
    ends = rows.unsqueeze(1).expand(basis.shape).reshape(-1)
    loops = from_ends(ends, ends, x.shape[0], x.shape[0])
    return typed_spmm(loops, x, weight, weight_index.reshape(-1), basis.reshape(-1))


def _pieces(t: Tensor, degree: int) -> list[Tensor]:
    """The uniform B-splines that are not 0 at the fraction `t` between two knots."""
    pieces = [t.new_full((), 1)]
    for order in range(1, degree + 1):  # the recurrence of Cox and de Boor
        rising = [(t + (order - 1 - k)) / order * piece for k, piece in enumerate(pieces)]
        falling = [piece - part for piece, part in zip(pieces, rising)]
        pieces = [falling[0], *map(torch.add, rising, falling[1:]), rising[-1]]
    return pieces
