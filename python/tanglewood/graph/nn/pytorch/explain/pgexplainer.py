"""PGExplainer (Luo, Cheng, Xu, Yu, Zong, Chen and Zhang, 2020)."""

import math
from collections.abc import Iterator, Mapping
from typing import Any

import torch
from torch import Tensor, nn

from tanglewood._sparse.ops.operands import kernels, upcast
from tanglewood._sparse.ops.sddmm import sddmm_copy
from tanglewood._sparse.transfer import moved, read
from tanglewood.graph._errors import GraphAssertionError
from tanglewood.graph._graph.ids import ascending_order, id_tensor, mask_of, where_true
from tanglewood.graph.base import ETYPE, NID, DGLError
from tanglewood.graph.batch import batch
from tanglewood.graph.convert import to_homogeneous
from tanglewood.graph.heterograph import DGLGraph
from tanglewood.graph.nn.pytorch._common import RELU_GAIN
from tanglewood.graph.nn.pytorch.explain._shared import (
    bring,
    mean,
    mean_entropy,
    only_type,
    rows_of,
)
from tanglewood.graph.subgraph import khop_in_subgraph
from tanglewood.graph.utils import apply_each

__all__ = ["HeteroPGExplainer", "PGExplainer"]


class PGExplainer(nn.Module):
    """PGExplainer (Luo et al., 2020): a network that tells which edges a prediction rests on.

    The network, `elayers`, scores an edge from the model's embeddings of its ends, and of the node
    to be explained. An edge and its reverse, which it must have, share the mean of their masks. The
    model and the network are moved to the graph's device.

    Args:
        model: A classifier whose `forward(graph, feat, embed=False, edge_weight=None)` returns
            logits, or with `embed` the nodes' embeddings.
        num_features: The width of those embeddings.
        num_hops: The number of steps over which the model passes messages. Explaining nodes needs
            it.
        explain_graph: Whether graphs are explained, or else nodes.
        coff_budget: The weight of the mask's size in the loss.
        coff_connect: The weight of the mask's entropy.
        sample_bias: How far the uniform noise of training keeps from 0 and 1.
        fit_predictions: Whether the gradient of the loss passes through the model's predictions, as
            in the paper. In DGL, and so by default, it does not: training then only makes the mask
            small and sharp, whatever the model predicts.

    Example:
        >>> import torch
        >>> import tanglewood.graph as dgl
        >>> class Model(dgl.nn.GraphConv):
        ...     def forward(self, graph, feat, embed=False, edge_weight=None):
        ...         h = super().forward(graph, feat, edge_weight=edge_weight)
        ...         return h if embed else h.sum(0, keepdim=True)
        >>> explainer = dgl.nn.PGExplainer(Model(4, 2), 2, fit_predictions=True)
        >>> g, x = dgl.graph(([0, 1, 1, 2], [1, 0, 2, 1])), torch.randn(3, 4)
        >>> explainer.train_step(g, x, temperature=5.0).backward()
        >>> [result.shape for result in explainer.explain_graph(g, x)]
        [torch.Size([1, 2]), torch.Size([4])]
    """

    edge_mask: Tensor | None
    sparse_mask_values: Tensor

    def __init__(
        self,
        model: nn.Module,
        num_features: int,
        num_hops: int | None = None,
        explain_graph: bool = True,
        coff_budget: float = 0.01,
        coff_connect: float = 5e-4,
        sample_bias: float = 0.0,
        *,
        fit_predictions: bool = False,
    ) -> None:
        super().__init__()
        self.model = model
        self.graph_explanation = explain_graph
        self.num_features = (2 if explain_graph else 3) * num_features
        self.num_hops = num_hops
        self.coff_budget = coff_budget
        self.coff_connect = coff_connect
        self.sample_bias = sample_bias
        self.fit_predictions = fit_predictions
        self.init_bias = 0.0
        self.edge_mask = None
        self.elayers = nn.Sequential(nn.Linear(self.num_features, 64), nn.ReLU(), nn.Linear(64, 1))

    def parameters(self, recurse: bool = True) -> Iterator[nn.Parameter]:
        """Return an iterator over the weights of `elayers`, without those of the model.

        Args:
            recurse: As for any module. False gives none.
        """
        return self.elayers.parameters(recurse)

    def set_masks(self, graph: DGLGraph, edge_mask: Tensor | None = None) -> None:
        """Set `edge_mask`, whose entropy `loss` counts.

        Args:
            graph: The graph, to whose device the mask goes.
            edge_mask: The mask, with shape (edges,). By default it is noise around `init_bias`.
        """
        if edge_mask is None:
            noise = torch.randn(graph.num_edges(), device=graph.device)
            edge_mask = self.init_bias + noise * (RELU_GAIN / math.sqrt(graph.num_nodes()))
        self.edge_mask = moved(edge_mask, graph.device)

    def clear_masks(self) -> None:
        """Set `edge_mask` to None."""
        self.edge_mask = None

    def concrete_sample(self, w: Tensor, beta: float = 1.0, training: bool = True) -> Tensor:
        """Return sigmoid((w + logistic noise) / beta), with the shape of `w`.

        Args:
            w: The scores of the edges.
            beta: The temperature.
            training: False for sigmoid(w) alone. The noise follows torch's seed.
        """
        if not training:
            return w.sigmoid()
        uniform = torch.rand(w.shape, device=w.device)
        uniform = self.sample_bias + (1 - 2 * self.sample_bias) * uniform
        return ((uniform.log() - (1 - uniform).log() + w) / beta).sigmoid().to(w.dtype)

    def loss(self, prob: Tensor, ori_pred: Tensor) -> Tensor:
        """Return the cross-entropy, plus the size and the entropy of the latest mask of training.

        Args:
            prob: The probabilities under the mask, with shape (items, classes).
            ori_pred: The classes that are predicted without it, with shape (items,).
        """
        if self.edge_mask is None:
            raise DGLError("there is no mask: explain something with training=True first")
        surprise = -mean((upcast(prob).gather(-1, ori_pred.unsqueeze(-1)) + 1e-6).log())
        size = upcast(self.sparse_mask_values).sum()
        if self.coff_budget > 0:
            size = (size - self.coff_budget).relu()
        entropy = mean_entropy(0.01 + 0.98 * upcast(self.edge_mask))
        return surprise + self.coff_budget * size + self.coff_connect * entropy

    def train_step(self, graph: DGLGraph, feat: Any, temperature: float, **kwargs: Any) -> Tensor:
        """Return the `loss` of explaining some graphs, as a tensor without dimensions.

        Args:
            graph: A graph, or a batch of them.
            feat: The model's input, with shape (nodes, ...), in a dict by type for the Hetero form.
            temperature: That of `concrete_sample`.
            **kwargs: Further arguments of the model.
        """
        self._prepare(graph, of_graphs=True)
        classes = self._classes(graph, feat, kwargs)
        return self.loss(self.explain_graph(graph, feat, temperature, True, **kwargs)[0], classes)

    def train_step_node(
        self, nodes: Any, graph: DGLGraph, feat: Any, temperature: float, **kwargs: Any
    ) -> Tensor:
        """Return the `loss` of explaining some nodes, as a tensor without dimensions.

        Args:
            nodes: The ids of the nodes, in a dict by type for the Hetero form.
            graph: The graph.
            feat: The model's input, with shape (nodes, ...), in a dict by type for the Hetero form.
            temperature: That of `concrete_sample`.
            **kwargs: Further arguments of the model.
        """
        probs, _, parts, centers = self.explain_node(
            nodes, graph, feat, temperature, True, **kwargs
        )
        classes = self._classes(parts, self.batched_feats, kwargs)

        def at_centers(values: Any) -> Tensor:
            typed, chosen = self._by_type(graph, values), self._by_type(graph, centers)
            return torch.cat([rows_of(typed[t], ids) for t, ids in chosen.items() if len(ids)])

        return self.loss(at_centers(probs), at_centers(classes))

    def explain_graph(
        self,
        graph: DGLGraph,
        feat: Any,
        temperature: float = 1.0,
        training: bool = False,
        **kwargs: Any,
    ) -> tuple[Tensor, Any]:
        """Explain the classes of some graphs.

        Args:
            graph: A graph, or a batch of them.
            feat: The model's input, with shape (nodes, ...), in a dict by type for the Hetero form.
            temperature: That of `concrete_sample`.
            training: Whether the mask is drawn with noise, and kept for `loss`.
            **kwargs: Further arguments of the model.

        Returns:
            (the probabilities under the mask, with shape (graphs, classes); the mask, with shape
            (edges,), which is high for edges that matter). The Hetero form gives a dict of masks by
            (source type, name, destination type).
        """
        self._prepare(graph, of_graphs=True)
        flat = self._flat(graph)
        embeddings = self._embeddings(graph, feat, kwargs)
        inputs = torch.cat([rows_of(embeddings, ids) for ids in flat.edges()], -1)
        mask = self._mask(graph, flat, inputs, temperature, training)
        return self._probabilities(graph, feat, mask, training, kwargs), mask

    def explain_node(
        self,
        nodes: Any,
        graph: DGLGraph,
        feat: Any,
        temperature: float = 1.0,
        training: bool = False,
        **kwargs: Any,
    ) -> tuple[Any, Any, DGLGraph, Any]:
        """Explain the classes of some nodes, each on the subgraph within `num_hops` of it.

        Args:
            nodes: The ids of the nodes, in a dict by type for the Hetero form.
            graph: The graph.
            feat: The model's input, with shape (nodes, ...), in a dict by type for the Hetero form.
            temperature: That of `concrete_sample`.
            training: Whether the mask is drawn with noise, and kept for `loss`.
            **kwargs: Further arguments of the model.

        Returns:
            (probabilities, mask, batch, centres). The batch holds the subgraphs. The probabilities
            are those of its nodes under the mask of its edges, and the centres are the ids of
            `nodes` in it. The Hetero form gives those three in dicts by type.
        """
        self._prepare(graph, of_graphs=False)
        typed, parts, flats, inputs = self._by_type(graph, feat), [], [], []
        for ntype, ids in self._by_type(graph, nodes).items():
            for node in read(id_tensor(ids, "nodes")):
                part = self._around(graph, ntype, node, typed)
                flat = self._flat(part)
                embeddings = self._embeddings(part, self._feature(part, "feat"), kwargs)
                marks = torch.cat([part.nodes[t].data["train"] for t in part.ntypes])
                src, dst = flat.edges()
                center = where_true(marks, src).expand(len(src))
                inputs.append(torch.cat([rows_of(embeddings, i) for i in (src, dst, center)], -1))
                parts.append(part)
                flats.append(flat)
        if not parts:
            raise DGLError("there are no nodes to explain")
        joined = batch(parts)
        flat = joined if flats[0] is parts[0] else batch(flats)
        mask = self._mask(joined, flat, torch.cat(inputs), temperature, training)
        features = self._feature(joined, "feat")
        if training:
            self.batched_feats = features
        centers = apply_each(self._feature(joined, "train"), where_true, flat.nodes().long())
        return self._probabilities(joined, features, mask, training, kwargs), mask, joined, centers

    def _prepare(self, graph: DGLGraph, of_graphs: bool) -> None:
        if bool(self.graph_explanation) != of_graphs:
            raise GraphAssertionError(f"make the explainer with explain_graph={of_graphs}")
        if not of_graphs and self.num_hops is None:
            raise GraphAssertionError("explaining nodes needs an explainer made with num_hops")
        bring(self, graph)

    def _around(self, graph: DGLGraph, ntype: str, node: int, feat: Any) -> DGLGraph:
        """A node's subgraph, with the inputs in "feat", and "train" true of that node alone."""
        found: tuple[DGLGraph, Any] = khop_in_subgraph(graph, {ntype: node}, self.num_hops or 0)
        part, centers = found
        for name in part.ntypes:
            data = part.nodes[name].data
            data["feat"] = rows_of(feat[name], data[NID])
            data["train"] = mask_of(centers.get(name, data[NID][:0]), part.num_nodes(name))
        return part

    def _classes(self, graph: DGLGraph, feat: Any, options: dict[str, Any]) -> Any:
        with torch.no_grad():
            return apply_each(self.model(graph, feat, embed=False, **options), Tensor.argmax, -1)

    def _embeddings(self, graph: DGLGraph, feat: Any, options: dict[str, Any]) -> Tensor:
        """Those of all nodes, type after type."""
        with torch.no_grad():
            typed = self._by_type(graph, self.model(graph, feat, embed=True, **options))
        ntypes = [ntype for ntype in graph.ntypes if graph.num_nodes(ntype)]
        if absent := [ntype for ntype in ntypes if ntype not in typed]:
            raise DGLError(f"the model gives no embeddings of the node types {absent}")
        return torch.cat([typed[ntype].detach() for ntype in ntypes])

    def _mask(
        self, graph: DGLGraph, flat: DGLGraph, inputs: Tensor, temperature: float, training: bool
    ) -> Any:
        src, dst = flat.edges()
        try:
            reverses = kernels.groups_of(flat.edge_ids(dst, src), len(src))
        except DGLError:
            raise DGLError("each edge needs a reverse: call add_reverse_edges first") from None
        values = self.concrete_sample(self.elayers(inputs).flatten(), temperature, training)
        mask = (values + sddmm_copy(reverses, "v", values)) / 2
        self.sparse_mask_values, self.edge_mask = values, mask if training else None
        return self._for_model(graph, flat, mask)

    def _probabilities(
        self, graph: DGLGraph, feat: Any, mask: Any, training: bool, options: dict[str, Any]
    ) -> Any:
        with torch.set_grad_enabled(
            torch.is_grad_enabled() and (self.fit_predictions or not training)
        ):
            logits = self.model(graph, feat, edge_weight=mask, **options)
            return apply_each(logits, Tensor.softmax, -1)

    # The Hetero form replaces these four.

    def _by_type(self, graph: DGLGraph, values: Any) -> Mapping[str, Any]:
        return {only_type(graph): values}

    def _feature(self, graph: DGLGraph, name: str) -> Any:
        return graph.ndata[name]

    def _flat(self, graph: DGLGraph) -> DGLGraph:
        return graph

    def _for_model(self, graph: DGLGraph, flat: DGLGraph, mask: Tensor) -> Any:
        return mask


class HeteroPGExplainer(PGExplainer):
    """`PGExplainer` for a graph of several types. An edge's reverse may be of any type.

    Args:
        model: A classifier with `forward(graph, feat, embed=False, edge_weight=None)`, where `feat`
            is a dict by node type and `edge_weight` one by (source type, name, destination type).
            It returns the logits of graphs, or a dict by type of the nodes' logits or, with
            `embed`, of their embeddings.
        num_features: The width of those embeddings, which is the same for all types.
        num_hops: The number of steps over which the model passes messages. Explaining nodes needs
            it.
        explain_graph: Whether graphs are explained, or else nodes.
        coff_budget: The weight of the mask's size in the loss.
        coff_connect: The weight of the mask's entropy.
        sample_bias: How far the uniform noise of training keeps from 0 and 1.
        fit_predictions: As for `PGExplainer`.
    """

    def _by_type(self, graph: DGLGraph, values: Any) -> Mapping[str, Any]:
        if not isinstance(values, Mapping):
            raise DGLError(f"expected a dict by node type, not {type(values).__name__}")
        return values

    def _feature(self, graph: DGLGraph, name: str) -> Any:
        return {ntype: graph.nodes[ntype].data[name] for ntype in graph.ntypes}

    def _flat(self, graph: DGLGraph) -> DGLGraph:
        flat: DGLGraph = to_homogeneous(graph)
        return flat

    def _for_model(self, graph: DGLGraph, flat: DGLGraph, mask: Tensor) -> Any:
        etypes = graph.canonical_etypes
        by_type = rows_of(mask, ascending_order(flat.edata[ETYPE]))
        return dict(zip(etypes, by_type.split([graph.num_edges(etype) for etype in etypes])))
