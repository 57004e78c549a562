"""Layers with a module for each type."""

from collections.abc import Callable, Mapping, Sequence
from typing import Any

from torch import Tensor, nn

from tanglewood.graph._graph.methods.messages import CROSS_REDUCERS
from tanglewood.graph.heterograph import DGLGraph
from tanglewood.graph.nn.pytorch import _common as common
from tanglewood.graph.utils import expand_as_pair

__all__ = ["HeteroEmbedding", "HeteroGraphConv", "HeteroLinear"]


class HeteroGraphConv(nn.Module):
    """h_t = aggregate({mods[r](g[r], (h_s, h_t)) : r is a relation from some s to t})

    `mods` is keyed by the relations' names or triples. `aggregate` is "sum", "mean", "max", "min",
    "stack", or a function of a list of tensors and the type t. Types that receive nothing are
    left out of the result.
    """

    def __init__(
        self,
        mods: Mapping[Any, nn.Module],
        aggregate: str | Callable[[list[Tensor], str], Tensor] = "sum",
    ) -> None:
        super().__init__()
        if isinstance(aggregate, str):
            common.check_choice("aggregate", aggregate, CROSS_REDUCERS)
        self.mods = nn.ModuleDict({str(key): module for key, module in mods.items()})
        self._aggregate = aggregate
        # A node need not have in-edges of every relation.
        for module in mods.values():
            allow = getattr(module, "set_allow_zero_in_degree", None)
            if callable(allow):
                allow(True)

    def _module(self, triple: tuple[str, str, str]) -> nn.Module:
        for key in (str(triple), triple[1]):
            if key in self.mods:
                return self.mods[key]
        raise KeyError(f"there is no module for the edge type {triple}")

    def forward(
        self,
        g: DGLGraph,
        inputs: Mapping[str, Tensor] | tuple[Mapping[str, Tensor], Mapping[str, Tensor]],
        mod_args: Mapping[str, Sequence[Any]] | None = None,
        mod_kwargs: Mapping[str, Mapping[str, Any]] | None = None,
    ) -> dict[str, Tensor]:
        sources, targets = expand_as_pair(inputs, g)
        received: dict[str, list[Tensor]] = {ntype: [] for ntype in g.dsttypes}
        for triple in g.canonical_etypes:
            src, name, dst = triple
            if src in sources and dst in targets:
                args, kwargs = (mod_args or {}).get(name, ()), (mod_kwargs or {}).get(name, {})
                ends = (sources[src], targets[dst])
                received[dst].append(self._module(triple)(g[triple], ends, *args, **kwargs))
        how = self._aggregate
        return {
            ntype: CROSS_REDUCERS[how](parts) if isinstance(how, str) else how(parts, ntype)
            for ntype, parts in received.items()
            if parts
        }


class HeteroLinear(nn.Module):
    """y_t = x_t W_t + b_t, for each key t of `in_size`"""

    def __init__(self, in_size: Mapping[Any, int], out_size: int, bias: bool = True) -> None:
        super().__init__()
        self.linears = nn.ModuleDict(
            {str(key): nn.Linear(width, out_size, bias=bias) for key, width in in_size.items()}
        )

    def forward(self, feat: Mapping[Any, Tensor]) -> dict[Any, Tensor]:
        return {key: self.linears[str(key)](x) for key, x in feat.items()}


class HeteroEmbedding(nn.Module):
    """A table of embeddings for each key of `num_embeddings`."""

    def __init__(self, num_embeddings: Mapping[Any, int], embedding_dim: int) -> None:
        super().__init__()
        self.embeds = nn.ModuleDict(
            {str(key): nn.Embedding(rows, embedding_dim) for key, rows in num_embeddings.items()}
        )
        self.raw_keys = {str(key): key for key in num_embeddings}

    @property
    def weight(self) -> dict[Any, Tensor]:
        """The table of each key."""
        return {
            key: self.embeds[name].get_parameter("weight") for name, key in self.raw_keys.items()
        }

    def reset_parameters(self) -> None:
        for table in self.weight.values():
            nn.init.xavier_uniform_(table)

    def forward(self, input_ids: Mapping[Any, Tensor]) -> dict[Any, Tensor]:
        return {key: self.embeds[str(key)](ids) for key, ids in input_ids.items()}
