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
    """Runs a layer on each relation, and combines what each node type receives.

        h_t = aggregate({mods[r](g[r], (h_s, h_t)) : r is a relation from some s to t})

    Args:
        mods: A layer for each relation, by name or by triple. Each is set to accept nodes without
            in-edges.
        aggregate: "sum", "mean", "max" or "min"; "stack", which gives the shape
            (nodes, relations, ...); or a function of a list of tensors and the type t.

    Example:
        >>> import torch
        >>> import tanglewood.graph as dgl
        >>> g = dgl.heterograph({("user", "plays", "game"): ([0, 1], [0, 0])})
        >>> layer = dgl.nn.HeteroGraphConv({"plays": dgl.nn.SAGEConv(4, 2, "mean")})
        >>> layer(g, {"user": torch.randn(2, 4), "game": torch.randn(1, 4)})["game"].shape
        torch.Size([1, 2])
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
        """Run the layer of each relation that has inputs at both ends.

        Args:
            g: A graph or a block.
            inputs: Features of shape (nodes, ...) by node type, or a pair of such dicts: the
                sources' and the destinations'.
            mod_args: Further arguments of the layers, by the relation's name.
            mod_kwargs: The same for arguments by name.

        Returns:
            Features of shape (destinations, ...) by node type, without the types that receive
            nothing.
        """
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
    """An affine map for each type.

        y_t = x_t W_t + b_t

    Args:
        in_size: The width of the input, by type.
        out_size: The width of every output.
        bias: Whether to learn the biases.
    """

    def __init__(self, in_size: Mapping[Any, int], out_size: int, bias: bool = True) -> None:
        super().__init__()
        self.linears = nn.ModuleDict(
            {str(key): nn.Linear(width, out_size, bias=bias) for key, width in in_size.items()}
        )

    def forward(self, feat: Mapping[Any, Tensor]) -> dict[Any, Tensor]:
        """Return a dict with the same keys, of tensors of shape (..., out_size).

        Args:
            feat: Tensors of shape (..., in_size[type]), by type.
        """
        return {key: self.linears[str(key)](x) for key, x in feat.items()}


class HeteroEmbedding(nn.Module):
    """A table of embeddings for each type.

        y_ti = weight[t][i]

    Args:
        num_embeddings: The number of rows, by type.
        embedding_dim: The width of every table.
    """

    def __init__(self, num_embeddings: Mapping[Any, int], embedding_dim: int) -> None:
        super().__init__()
        self.embeds = nn.ModuleDict(
            {str(key): nn.Embedding(rows, embedding_dim) for key, rows in num_embeddings.items()}
        )
        self.raw_keys = {str(key): key for key in num_embeddings}

    @property
    def weight(self) -> dict[Any, Tensor]:
        """The table of each type, with shape (num_embeddings[type], embedding_dim)."""
        return {
            key: self.embeds[name].get_parameter("weight") for name, key in self.raw_keys.items()
        }

    def reset_parameters(self) -> None:
        """Draw the tables anew, Glorot uniform."""
        for table in self.weight.values():
            nn.init.xavier_uniform_(table)

    def forward(self, input_ids: Mapping[Any, Tensor]) -> dict[Any, Tensor]:
        """Return a dict with the same keys, of embeddings of shape (..., embedding_dim).

        Args:
            input_ids: Row numbers of any shape, by type.
        """
        return {key: self.embeds[str(key)](ids) for key, ids in input_ids.items()}
