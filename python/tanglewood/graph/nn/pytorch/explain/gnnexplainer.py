"""GNNExplainer (Ying, Bourgeois, You, Zitnik and Leskovec, 2019)."""

import math
from collections.abc import Callable, Mapping
from typing import Any

import torch
from torch import Tensor, nn

from tanglewood.graph._graph.ids import Ids
from tanglewood.graph._graph.schema import Triple
from tanglewood.graph.base import EID, NID
from tanglewood.graph.heterograph import DGLGraph
from tanglewood.graph.nn.pytorch import _common as common
from tanglewood.graph.nn.pytorch.explain._shared import (
    bring,
    check_features,
    mean,
    mean_entropy,
    only_type,
    rows_of,
)
from tanglewood.graph.subgraph import khop_in_subgraph

__all__ = ["GNNExplainer", "HeteroGNNExplainer"]

_Masks = tuple[dict[str, Tensor], dict[Triple, Tensor]]


class _MaskLearner(nn.Module):
    """Learns a mask for each node type's features and each relation's edges."""

    def __init__(
        self,
        model: nn.Module,
        num_hops: int,
        lr: float = 0.01,
        num_epochs: int = 100,
        *,
        alpha1: float = 0.005,
        alpha2: float = 1.0,
        beta1: float = 1.0,
        beta2: float = 0.1,
        log: bool = True,
    ) -> None:
        super().__init__()
        self.model = model
        self.num_hops = num_hops
        self.lr = lr
        self.num_epochs = num_epochs
        self.alpha1 = alpha1
        self.alpha2 = alpha2
        self.beta1 = beta1
        self.beta2 = beta2
        self.log = log

    def _learn(
        self,
        graph: DGLGraph,
        feat: Mapping[str, Tensor],
        predict: Callable[..., Tensor],
        title: str,
    ) -> _Masks:
        """`predict(feat, eweight=...)` takes dicts by type, and gives the logits to explain."""
        from tqdm.auto import trange

        bring(self.model, graph)
        self.model.eval()
        with torch.no_grad():
            classes = predict(feat).argmax(-1, keepdim=True)
        feat = {ntype: common.dense(self.model, x.detach()) for ntype, x in feat.items()}
        dtype = next(iter(feat.values())).dtype
        columns, edges = _first_logits(graph, feat)
        logits = [*columns.values(), *edges.values()]
        optimizer = torch.optim.Adam(logits, lr=self.lr)
        with torch.enable_grad():
            for _ in trange(self.num_epochs, desc=title, disable=not self.log):
                of_columns, of_edges = _sigmoids(columns), _sigmoids(edges)
                scores = predict(
                    {ntype: x * of_columns[ntype].to(x.dtype) for ntype, x in feat.items()},
                    eweight={etype: mask.to(dtype) for etype, mask in of_edges.items()},
                )
                loss = -scores.log_softmax(-1).gather(-1, classes).sum()
                for mask in of_edges.values():
                    loss = loss + self.alpha1 * mask.sum() + self.alpha2 * mean_entropy(mask, 1e-15)
                for mask in of_columns.values():
                    loss = loss + self.beta1 * mean(mask) + self.beta2 * mean_entropy(mask, 1e-15)
                optimizer.zero_grad()
                loss.backward(inputs=logits)  # the model's own gradients stay as they are
                optimizer.step()
        with torch.no_grad():
            return {t: mask.squeeze() for t, mask in _sigmoids(columns).items()}, _sigmoids(edges)


class GNNExplainer(_MaskLearner):
    """GNNExplainer (Ying et al., 2019): learns which edges and features a prediction rests on.

        loss = -log p + alpha1 Σ e + alpha2 mean H(e) + beta1 mean f + beta2 mean H(f)

    e masks the edges and f the columns of the features. p is the probability, under the masks, of
    the class that the model predicts without them, and H is the binary entropy. The masks start
    from torch's seed. The model is moved to the graph's device and put in eval mode.

    Args:
        model: A classifier whose `forward(graph, feat, eweight=None)` returns logits, and
            multiplies each message by its edge's `eweight`, of shape (edges,).
        num_hops: The number of steps over which the model passes messages.
        lr: The learning rate of Adam.
        num_epochs: The number of steps that it takes.
        alpha1: The weight of the size of the edge mask.
        alpha2: The weight of its entropy.
        beta1: The weight of the mean of the feature mask.
        beta2: The weight of its entropy.
        log: Whether to show a progress bar.

    Example:
        >>> import torch
        >>> import tanglewood.graph as dgl
        >>> class Model(dgl.nn.SAGEConv):
        ...     def forward(self, graph, feat, eweight=None):
        ...         return super().forward(graph, feat, eweight)
        >>> explainer = dgl.nn.GNNExplainer(Model(4, 2, "mean"), 1, num_epochs=3, log=False)
        >>> g = dgl.graph(([0, 1, 2], [2, 2, 3]))
        >>> center, part, feat_mask, edge_mask = explainer.explain_node(2, g, torch.randn(4, 4))
        >>> part.edata[dgl.EID], edge_mask.shape
        (tensor([0, 1]), torch.Size([2]))
    """

    def explain_node(
        self, node_id: Ids, graph: DGLGraph, feat: Tensor, **kwargs: Any
    ) -> tuple[Tensor, DGLGraph, Tensor, Tensor]:
        """Explain the class of a node, on the subgraph within `num_hops` of it.

        Args:
            node_id: The id of the node.
            graph: A homogeneous graph.
            feat: Its features, with shape (nodes, width).
            **kwargs: Further arguments of the model. A tensor with a row for each node, or else for
                each edge, is cut down to the subgraph.

        Returns:
            (the node's id in the subgraph, with shape (1,); the subgraph; the feature mask, with
            shape (width,); the mask of the subgraph's edges). Masks are in (0, 1), and are high for
            what matters.
        """
        check_features(graph, {only_type(graph): feat})
        part, center = khop_in_subgraph(graph, node_id, self.num_hops)

        def cut(value: Any) -> Any:
            if isinstance(value, Tensor) and value.dim():
                if len(value) == graph.num_nodes():
                    return rows_of(value, part.ndata[NID])
                if len(value) == graph.num_edges():
                    return rows_of(value, part.edata[EID])
            return value

        options = {name: cut(value) for name, value in kwargs.items()}
        masks = self._explain(part, cut(feat), center, options, f"Explaining node {node_id}")
        return center.long(), part, *masks

    def explain_graph(self, graph: DGLGraph, feat: Tensor, **kwargs: Any) -> tuple[Tensor, Tensor]:
        """Explain the class of a graph.

        Args:
            graph: A homogeneous graph.
            feat: Its features, with shape (nodes, width).
            **kwargs: Further arguments of the model.

        Returns:
            (the feature mask, with shape (width,); the edge mask, with shape (edges,)).
        """
        check_features(graph, {only_type(graph): feat})
        return self._explain(graph, feat, slice(1), kwargs, "Explaining a graph")

    def _explain(
        self, graph: DGLGraph, feat: Tensor, rows: Any, options: dict[str, Any], title: str
    ) -> tuple[Tensor, Tensor]:
        (ntype,), (etype,) = graph.ntypes, graph.canonical_etypes

        def predict(feat: Mapping[str, Tensor], eweight: Any = None) -> Any:
            weights = {} if eweight is None else {"eweight": eweight[etype]}
            return self.model(graph=graph, feat=feat[ntype], **weights, **options)[rows]

        columns, edges = self._learn(graph, {ntype: feat}, predict, title)
        return columns[ntype], edges[etype]


class HeteroGNNExplainer(_MaskLearner):
    """`GNNExplainer` for a graph of several types, with a mask for each type of node and edge.

    Args:
        model: A classifier with `forward(graph, feat, eweight=None)`, where `feat` is a dict by
            node type and `eweight` one by (source type, name, destination type). It returns the
            logits of a graph, or those of the nodes in a dict by type.
        num_hops: The number of steps over which the model passes messages.
        lr: The learning rate of Adam.
        num_epochs: The number of steps that it takes.
        alpha1: The weight of the size of each edge mask.
        alpha2: The weight of its entropy.
        beta1: The weight of the mean of each feature mask.
        beta2: The weight of its entropy.
        log: Whether to show a progress bar.
    """

    def explain_node(
        self, ntype: str, node_id: Ids, graph: DGLGraph, feat: Mapping[str, Tensor], **kwargs: Any
    ) -> tuple[Tensor, DGLGraph, dict[str, Tensor], dict[Triple, Tensor]]:
        """Explain the class of a node, on the subgraph within `num_hops` of it.

        Args:
            ntype: The type of the node.
            node_id: Its id.
            graph: The graph.
            feat: Its features by node type, each with shape (nodes, width).
            **kwargs: Further arguments of the model, which are passed on as they are.

        Returns:
            (the node's id in the subgraph, with shape (1,); the subgraph; the feature masks by node
            type, each with shape (width,); the masks of the subgraph's edges by type).
        """
        check_features(graph, feat)
        part, centers = khop_in_subgraph(graph, {ntype: node_id}, self.num_hops)
        own = {t: rows_of(feat[t], part.nodes[t].data[NID]) for t in part.ntypes if t in feat}

        def predict(feat: Mapping[str, Tensor], **weights: Any) -> Any:
            return self.model(graph=part, feat=feat, **weights, **kwargs)[ntype][centers[ntype]]

        masks = self._learn(part, own, predict, f"Explaining {ntype} {node_id}")
        return centers[ntype].long(), part, *masks

    def explain_graph(self, graph: DGLGraph, feat: Mapping[str, Tensor], **kwargs: Any) -> _Masks:
        """Explain the class of a graph.

        Args:
            graph: The graph.
            feat: Its features by node type, each with shape (nodes, width).
            **kwargs: Further arguments of the model.

        Returns:
            (the feature masks by node type, each with shape (width,); the edge masks by type).
        """
        check_features(graph, feat)

        def predict(feat: Mapping[str, Tensor], **weights: Any) -> Any:
            return self.model(graph=graph, feat=feat, **weights, **kwargs)[:1]

        return self._learn(graph, feat, predict, "Explaining a graph")


def _first_logits(graph: DGLGraph, feat: Mapping[str, Tensor]) -> _Masks:
    def noise(count: int, deviation: float) -> Tensor:
        return (deviation * torch.randn(count, device=graph.device)).requires_grad_()

    columns, edges = {ntype: noise(x.shape[1], 0.1) for ntype, x in feat.items()}, {}
    for etype in graph.canonical_etypes:
        ends = graph.num_nodes(etype[0]) + graph.num_nodes(etype[2])
        edges[etype] = noise(graph.num_edges(etype), common.RELU_GAIN * math.sqrt(2 / max(ends, 1)))
    return columns, edges


def _sigmoids(logits: dict[Any, Tensor]) -> dict[Any, Tensor]:
    return {key: values.sigmoid() for key, values in logits.items()}
