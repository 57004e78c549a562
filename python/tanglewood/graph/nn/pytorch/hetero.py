"""Layers with a module for each type."""

from collections.abc import Callable, Mapping, Sequence
from functools import partial
from typing import Any, cast

from torch import Tensor, nn

from tanglewood.graph._graph.methods.messages import CROSS_REDUCERS
from tanglewood.graph.heterograph import DGLGraph
from tanglewood.graph.nn.pytorch import _common as common
from tanglewood.graph.utils import expand_as_pair

__all__ = ["HeteroEmbedding", "HeteroGraphConv", "HeteroLinear"]

_RESERVED = frozenset(["", *dir(nn.ModuleDict())])


def _key(name: Any) -> str:
    """A type's key in a `ModuleDict`, which refuses dots and the names of its own attributes."""
    text = str(name)
    if text in _RESERVED or "." in text:
        return "<" + text.replace("%", "%25").replace(".", "%2E") + ">"
    return text


def _combine(how: str, parts: list[Tensor], ntype: str) -> Tensor:
    return CROSS_REDUCERS[how](parts)


def _of_relation(
    given: Mapping[Any, Any] | None, triple: tuple[str, str, str], default: Any
) -> Any:
    return given.get(triple, given.get(triple[1], default)) if given else default


class HeteroGraphConv(nn.Module):
    """Runs a layer on each relation, and combines what each node type receives.

        h_t = aggregate({mods[r](g[r], (h_s, h_t)) : r is a relation from some s to t})

    Args:
        mods: A layer for each relation, by name or by triple. Each is set to accept nodes without
            in-edges. A name that torch refuses as a key, such as "type" or "a.b", is stored as
            "<type>" or "<a%2Eb>".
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
        self.mods = nn.ModuleDict({_key(key): module for key, module in mods.items()})
        self.agg_fn = partial(_combine, aggregate) if isinstance(aggregate, str) else aggregate
        # A node need not have in-edges of every relation.
        for module in mods.values():
            allow = getattr(module, "set_allow_zero_in_degree", None)
            if callable(allow):
                allow(True)

    # Release 0.1.0 stored `agg_fn` as `_aggregate`, in pickles and, if it had weights, with those.

    def __setstate__(self, state: dict[str, Any]) -> None:
        super().__setstate__(state)  # type: ignore[no-untyped-call]
        if (how := getattr(self, "_aggregate", None)) is not None:
            del self._aggregate
            self.agg_fn = partial(_combine, how) if isinstance(how, str) else how

    def _load_from_state_dict(self, state_dict: Any, prefix: str, *args: Any) -> None:
        old = f"{prefix}_aggregate."
        for key in [key for key in state_dict if key.startswith(old)]:
            state_dict[f"{prefix}agg_fn.{key.removeprefix(old)}"] = state_dict.pop(key)
        super()._load_from_state_dict(state_dict, prefix, *args)

    def _module(self, triple: tuple[str, str, str]) -> nn.Module:
        for key in (_key(triple), _key(triple[1])):
            if key in self.mods:
                return self.mods[key]
        raise KeyError(f"there is no module for the edge type {triple}")

    def forward(
        self,
        g: DGLGraph,
        inputs: Mapping[str, Tensor] | tuple[Mapping[str, Tensor], Mapping[str, Tensor]],
        mod_args: Mapping[Any, Sequence[Any]] | None = None,
        mod_kwargs: Mapping[Any, Mapping[str, Any]] | None = None,
    ) -> dict[str, Tensor]:
        """Run the layer of each relation that has inputs at both ends.

        Args:
            g: A graph or a block.
            inputs: Features of shape (nodes, ...) by node type, or a pair of such dicts: the
                sources' and the destinations'.
            mod_args: Further arguments of the layers, by the relation's name or triple.
            mod_kwargs: The same for arguments by name.

        Returns:
            Features of shape (destinations, ...) by node type, without the types that receive
            nothing.
        """
        sources, targets = expand_as_pair(inputs, g)
        received: dict[str, list[Tensor]] = {ntype: [] for ntype in g.dsttypes}
        for triple in g.canonical_etypes:
            src, _, dst = triple
            if src in sources and dst in targets:
                args, kwargs = (
                    _of_relation(mod_args, triple, ()),
                    _of_relation(mod_kwargs, triple, {}),
                )
                ends = (sources[src], targets[dst])
                received[dst].append(self._module(triple)(g[triple], ends, *args, **kwargs))
        return {ntype: self.agg_fn(parts, ntype) for ntype, parts in received.items() if parts}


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
            {_key(key): nn.Linear(width, out_size, bias=bias) for key, width in in_size.items()}
        )

    def forward(self, feat: Mapping[Any, Tensor]) -> dict[Any, Tensor]:
        """Return a dict with the same keys, of tensors of shape (..., out_size).

        Args:
            feat: Tensors of shape (..., in_size[type]), by type.
        """
        return {key: self.linears[_key(key)](x) for key, x in feat.items()}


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
            {_key(key): nn.Embedding(rows, embedding_dim) for key, rows in num_embeddings.items()}
        )
        self.raw_keys = {_key(key): key for key in num_embeddings}

    @property
    def weight(self) -> dict[Any, Tensor]:
        """The table of each type, with shape (num_embeddings[type], embedding_dim)."""
        return {key: cast(Tensor, self.embeds[name].weight) for name, key in self.raw_keys.items()}

    def reset_parameters(self) -> None:
        """Draw the tables anew, Glorot uniform."""
        for table in self.weight.values():
            nn.init.xavier_uniform_(table)

    def forward(self, input_ids: Mapping[Any, Tensor]) -> dict[Any, Tensor]:
        """Return a dict with the same keys, of embeddings of shape (..., embedding_dim).

        Args:
            input_ids: Row numbers of any shape, by type.
        """
        return {key: self.embeds[_key(key)](ids) for key, ids in input_ids.items()}
