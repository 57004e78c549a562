"""Random walks over a CSR."""

from torch import Tensor

from tanglewood._pyg.points import draw_seed
from tanglewood._sparse.ops.operands import in_type, kernels


def random_walk(
    rowptr: Tensor, col: Tensor, seed: Tensor, steps: int, p: float, q: float
) -> Tensor:
    wide = [ids if ids.is_floating_point() else ids.long() for ids in (rowptr, col, seed)]
    nodes, _ = kernels.take_walks(wide[0], wide[1], wide[2], steps, p, q, False, draw_seed())
    return in_type(nodes, seed.dtype)
