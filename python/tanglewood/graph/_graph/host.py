"""Arrays and matrices for the solvers that run on the host, and their results on a device."""

from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from tanglewood._sparse.relation import Relation
from tanglewood._sparse.transfer import moved

_HOST = torch.device("cpu")


def to_host(tensor: Tensor) -> NDArray[Any]:
    return moved(tensor, _HOST).numpy()


def to_device(array: NDArray[Any], dtype: type, device: torch.device) -> Tensor:
    return moved(torch.from_numpy(np.array(array, dtype, order="C")), device)


def host_ends(relation: Relation) -> tuple[NDArray[np.int64], NDArray[np.int64]]:
    return to_host(relation.ids("src", torch.int64)), to_host(relation.ids("dst", torch.int64))
