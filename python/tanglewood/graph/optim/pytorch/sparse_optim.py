"""Optimisers that update the rows of a `NodeEmbedding` that were looked up, and no others."""

from abc import ABC, abstractmethod
from collections.abc import Iterable, Mapping, Sequence
from typing import Any

import torch
from torch import Tensor

from tanglewood._sparse.ops.operands import kernels
from tanglewood._sparse.ops.spmm import spmm
from tanglewood._sparse.transfer import moved
from tanglewood.graph._errors import GraphAssertionError
from tanglewood.graph._graph.ids import distinct
from tanglewood.graph.base import DGLError
from tanglewood.graph.nn.pytorch._owners import Route
from tanglewood.graph.nn.pytorch.sparse_emb import NodeEmbedding

__all__ = ["SparseAdagrad", "SparseAdam", "SparseGradOptimizer"]


class SparseGradOptimizer(ABC):
    """The base class of optimisers of `NodeEmbedding`. A subclass defines `setup` and `update`.

    Under `torch.distributed`, every process makes the optimiser, and calls `step`, `state_dict` and
    `load_state_dict`. Each row is updated by one of them, from the gradients of all.

    Args:
        params: The embeddings, which must have distinct names.
        lr: The learning rate.
    """

    def __init__(self, params: Iterable[NodeEmbedding], lr: float) -> None:
        self._params, self._lr, self._forgets = list(params), lr, False
        if not self._params or not all(isinstance(emb, NodeEmbedding) for emb in self._params):
            kinds = [type(emb).__name__ for emb in self._params]
            raise GraphAssertionError(f"params must be one or more NodeEmbedding, not {kinds}")
        if len(set(names := [emb.name for emb in self._params])) < len(names):
            raise DGLError(f"the embeddings need distinct names, not {names}")

    @abstractmethod
    def setup(self, params: Sequence[NodeEmbedding]) -> None:
        """Give each embedding a new state.

        Args:
            params: The embeddings.
        """

    @abstractmethod
    def update(self, idx: Tensor, grad: Tensor, emb: NodeEmbedding) -> None:
        """Update some rows of an embedding, and their state.

        Args:
            idx: Rows of `emb.weight`, with shape (lookups,). They may repeat.
            grad: The gradient of each, with shape (lookups, embedding_dim).
            emb: The embedding.
        """

    @property
    def param_groups(self) -> list[dict[str, Any]]:
        """A copy of the settings, in a list of one dict."""
        return [{"lr": self._lr}]

    def _set_param_groups(self, groups: Sequence[Mapping[str, Any]]) -> None:
        self._lr = groups[0]["lr"]

    def step(self) -> None:
        """Update the rows of every recorded lookup that has a gradient."""
        with torch.no_grad():
            for emb in self._params:
                ids, gradients = _recorded(emb)
                if emb.world_size > 1:  # nobody gets past this while another still reads
                    route = Route(ids, emb.weight.device)
                    ids, gradients = emb._local(route.to_owners(ids)), route.to_owners(gradients)
                self.update(ids, gradients, emb)
                emb._meet()
                if self._forgets:
                    emb.reset_trace()
        self._forgets = False

    def zero_grad(self) -> None:
        """Have the next `step` forget the recorded lookups, once it has used them."""
        self._forgets = True

    def state_dict(self, **kwargs: Any) -> dict[str, Any]:
        """Return {"state": each embedding's whole state on the CPU by name, "param_groups": ...}.

        Args:
            **kwargs: Ignored.
        """
        states = {emb.name: emb._all_get_optm_state() for emb in self._params}
        return {"state": states, "param_groups": self.param_groups}

    def load_state_dict(self, state_dict: Mapping[str, Any], **kwargs: Any) -> None:
        """Restore the state and the settings, whatever number of processes saved them.

        Args:
            state_dict: What `state_dict` returned.
            **kwargs: Ignored.
        """
        states = state_dict["state"]
        if absent := [emb.name for emb in self._params if emb.name not in states]:
            raise DGLError(f"there is no state for {absent}, only for {list(states)}")
        for emb in self._params:
            emb._all_set_optm_state(states[emb.name])
        self._set_param_groups(state_dict["param_groups"])


class SparseAdagrad(SparseGradOptimizer):
    """Adagrad (Duchi, Hazan and Singer, 2011) for `NodeEmbedding`.

        s += g², and then w -= lr g / sqrt(s + eps)

    Here g is the mean of a row's gradients over its lookups. The state is (s,).

    Args:
        params: The embeddings, which must have distinct names.
        lr: The learning rate.
        eps: The number that keeps the divisor above 0.

    Example:
        >>> import torch
        >>> import tanglewood.graph as dgl
        >>> table = dgl.nn.NodeEmbedding(3, 1, "users")
        >>> optimizer = dgl.optim.SparseAdagrad([table], lr=0.5)
        >>> optimizer.zero_grad()
        >>> table(torch.tensor([1])).sum().backward()
        >>> optimizer.step()
        >>> table.weight.flatten().tolist()
        [0.0, -0.5, 0.0]
    """

    def __init__(self, params: Iterable[NodeEmbedding], lr: float, eps: float = 1e-10) -> None:
        super().__init__(params, lr)
        self._eps = eps
        self.setup(self._params)

    def setup(self, params: Sequence[NodeEmbedding]) -> None:
        """Give each embedding a state of zeros.

        Args:
            params: The embeddings.
        """
        for emb in params:
            emb.set_optm_state((emb._table((emb.embedding_dim,), torch.float32),))

    def update(self, idx: Tensor, grad: Tensor, emb: NodeEmbedding) -> None:
        """Take a step of Adagrad for some rows.

        Args:
            idx: Rows of `emb.weight`, with shape (lookups,). They may repeat.
            grad: The gradient of each, with shape (lookups, embedding_dim).
            emb: The embedding.
        """
        rows, gradient = _row_means(idx, grad, emb)
        (all_squares,) = emb.optm_state or ()
        all_squares[rows] = squares = all_squares.index_select(0, rows) + gradient * gradient
        _descend(emb, rows, self._lr * gradient / (squares + self._eps).sqrt())

    @property
    def param_groups(self) -> list[dict[str, Any]]:
        """A copy of "lr" and "eps", in a list of one dict."""
        return [{"lr": self._lr, "eps": self._eps}]

    def _set_param_groups(self, groups: Sequence[Mapping[str, Any]]) -> None:
        self._lr, self._eps = groups[0]["lr"], groups[0]["eps"]


class SparseAdam(SparseGradOptimizer):
    """Adam (Kingma and Ba, 2015) for `NodeEmbedding`, in which each row counts its own steps t.

        m = b1 m + (1 - b1) g, and v = b2 v + (1 - b2) g²
        w -= lr m / (1 - b1^t) / (sqrt(v / (1 - b2^t)) + eps)

    Here g is the mean of a row's gradients over its lookups. The state is (t, m, v).

    Args:
        params: The embeddings, which must have distinct names.
        lr: The learning rate.
        betas: The decay rates (b1, b2).
        eps: The number that keeps the divisor above 0.
        use_uva: Ignored: a table is updated where it is kept, so its state never moves.
        dtype: The type in which m and v are kept: float32 or float16.
    """

    def __init__(
        self,
        params: Iterable[NodeEmbedding],
        lr: float,
        betas: tuple[float, float] = (0.9, 0.999),
        eps: float = 1e-08,
        use_uva: bool | None = None,
        dtype: torch.dtype = torch.float32,
    ) -> None:
        super().__init__(params, lr)
        if dtype not in (torch.float32, torch.float16):
            raise GraphAssertionError(f"dtype must be torch.float32 or torch.float16, not {dtype}")
        (self._beta1, self._beta2), self._eps, self._dtype = betas, eps, dtype
        self.setup(self._params)

    def setup(self, params: Sequence[NodeEmbedding]) -> None:
        """Give each embedding a state of zeros.

        Args:
            params: The embeddings.
        """
        for emb in params:
            moments = [emb._table((emb.embedding_dim,), self._dtype) for _ in range(2)]
            emb.set_optm_state((emb._table((), torch.int32), *moments))

    def update(self, idx: Tensor, grad: Tensor, emb: NodeEmbedding) -> None:
        """Take a step of Adam for some rows.

        Args:
            idx: Rows of `emb.weight`, with shape (lookups,). They may repeat.
            grad: The gradient of each, with shape (lookups, embedding_dim).
            emb: The embedding.
        """
        rows, gradient = _row_means(idx, grad, emb)
        all_steps, means, squares = emb.optm_state or ()
        all_steps[rows] = steps = all_steps.index_select(0, rows) + 1

        def average(table: Tensor, decay: float, latest: Tensor) -> Tensor:
            moment = decay * table.index_select(0, rows).float() + (1 - decay) * latest
            table[rows] = moment.to(table.dtype)
            return moment / (1 - torch.pow(decay, steps.float())).unsqueeze(1)

        mean = average(means, self._beta1, gradient)
        square = average(squares, self._beta2, gradient * gradient)
        _descend(emb, rows, self._lr * mean / (square.sqrt() + self._eps))

    @property
    def param_groups(self) -> list[dict[str, Any]]:
        """A copy of "lr", "betas" and "eps", in a list of one dict."""
        return [{"lr": self._lr, "betas": (self._beta1, self._beta2), "eps": self._eps}]

    def _set_param_groups(self, groups: Sequence[Mapping[str, Any]]) -> None:
        self._lr, self._eps = groups[0]["lr"], groups[0]["eps"]
        self._beta1, self._beta2 = groups[0]["betas"]


def _recorded(emb: NodeEmbedding) -> tuple[Tensor, Tensor]:
    """The ids and the gradients of the lookups that a backward pass has reached."""
    reached = [(ids, rows.grad) for ids, rows in emb.trace if rows.grad is not None]
    if not reached:
        return emb.weight.new_empty(0, dtype=torch.int64), emb.weight[:0]
    place = reached[0][1].device
    ids = [moved(ids.reshape(-1), place, dtype=torch.int64) for ids, _ in reached]
    rows = [moved(rows.reshape(-1, emb.embedding_dim), place) for _, rows in reached]
    return torch.cat(ids), torch.cat(rows)


def _row_means(ids: Tensor, gradients: Tensor, emb: NodeEmbedding) -> tuple[Tensor, Tensor]:
    """The distinct ids and the mean gradient of each, on the device of the table."""
    rows, places = distinct(ids)
    lookups = kernels.groups_of(places, len(rows))
    means = spmm(lookups, "copy_lhs", "mean", gradients, None, cast=False)
    return moved(rows, emb.weight.device), moved(means, emb.weight.device)


def _descend(emb: NodeEmbedding, rows: Tensor, change: Tensor) -> None:
    emb.weight[rows] = emb.weight.index_select(0, rows) - change
