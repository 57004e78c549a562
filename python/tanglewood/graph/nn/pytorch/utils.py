"""Small parts for building models."""

from collections.abc import Sequence
from typing import Any

import torch
from torch import Tensor, nn

from tanglewood.graph.base import DGLError
from tanglewood.graph.heterograph import DGLGraph
from tanglewood.graph.nn.pytorch import _common as common
from tanglewood.graph.nn.pytorch._label_propagation import LabelPropagation
from tanglewood.graph.nn.pytorch._recurrent import HasLstm
from tanglewood.graph.nn.pytorch.gt.lap_pos_encoder import LaplacianPosEnc

__all__ = [
    "Identity",
    "JumpingKnowledge",
    "LabelPropagation",
    "LaplacianPosEnc",
    "Sequential",
    "WeightBasis",
]


Identity = nn.Identity


class Sequential(nn.Sequential):
    """Layers in a row, each of which takes a graph and what the one before it returned.

    Args:
        *args: The layers, or an `OrderedDict` of them by name.

    Example:
        >>> import torch
        >>> import tanglewood.graph as dgl
        >>> model = dgl.nn.Sequential(dgl.nn.SAGEConv(4, 3, "mean"), dgl.nn.SumPooling())
        >>> model(dgl.rand_graph(5, 8), torch.randn(5, 4)).shape
        torch.Size([1, 3])
    """

    def __init__(self, *args: Any) -> None:
        super().__init__(*args)

    def forward(self, graph: DGLGraph | Sequence[DGLGraph], *feats: Any) -> Any:
        """Return what the last layer returns. A layer's tuple is several arguments of the next.

        Args:
            graph: A graph for all the layers, or a list with one for each, such as blocks. Layers
                beyond the end of the list do not run.
            *feats: The first layer's other arguments.
        """
        if not isinstance(graph, (DGLGraph, list, tuple)):
            raise TypeError(f"expected a graph or a list of graphs, not {type(graph).__name__}")
        graphs = [graph] * len(self) if isinstance(graph, DGLGraph) else graph
        out: Any = feats
        for g, layer in zip(graphs, self):
            out = layer(g, *out) if isinstance(out, tuple) else layer(g, out)
        return out


class WeightBasis(nn.Module):
    """Several weight tensors, each a learned combination of a few shared ones.

        W_o = Σ_b w_comp_ob weight_b

    Args:
        shape: The shape of each tensor.
        num_bases: The number of shared tensors.
        num_outputs: The number of combinations.
    """

    def __init__(self, shape: Sequence[int], num_bases: int, num_outputs: int) -> None:
        super().__init__()
        self.shape = shape
        self.num_bases = num_bases
        self.num_outputs = num_outputs
        self.weight = nn.Parameter(torch.empty(num_bases, *shape))
        self.w_comp = nn.Parameter(torch.empty(num_outputs, num_bases))
        for parameter in (self.weight, self.w_comp):
            nn.init.xavier_uniform_(parameter, gain=common.RELU_GAIN)

    def forward(self) -> Tensor:
        """Return the combinations, with shape (num_outputs, *shape)."""
        return (self.w_comp @ self.weight.flatten(1)).view(self.num_outputs, *self.shape)


class JumpingKnowledge(HasLstm):
    """Combines the outputs h_1, ..., h_L of several layers (Xu et al., 2018).

        "cat":  [h_1, ..., h_L]
        "max":  max_l h_l
        "lstm": Σ_l softmax_l(att(BiLSTM(h)_l)) h_l

    Args:
        mode: "cat", "max" or "lstm".
        in_feats: The width of each output, which "lstm" needs.
        num_layers: L, which "lstm" needs.
    """

    def __init__(
        self, mode: str = "cat", in_feats: int | None = None, num_layers: int | None = None
    ) -> None:
        super().__init__()
        common.check_choice("mode", mode, ("cat", "max", "lstm"))
        self.mode = mode
        if mode == "lstm":
            if in_feats is None or num_layers is None:
                raise DGLError('mode "lstm" needs in_feats and num_layers')
            width = num_layers * in_feats // 2
            self.lstm = nn.LSTM(in_feats, width, bidirectional=True, batch_first=True)
            self.att = nn.Linear(2 * width, 1)

    def reset_parameters(self) -> None:
        """Draw the parameters of "lstm" anew. The other modes have none."""
        if self.mode == "lstm":
            self.lstm.reset_parameters()
            self.att.reset_parameters()

    def forward(self, feat_list: list[Tensor]) -> Tensor:
        """Combine the layers.

        Args:
            feat_list: The output of each layer, with shape (nodes, width).

        Returns:
            Features of shape (nodes, width); with "cat", as wide as all the layers together.
        """
        if self.mode == "cat":
            return torch.cat(feat_list, -1)
        if self.mode == "max":
            return torch.stack(feat_list, -1).max(-1).values
        stacked = torch.stack(feat_list, 1)
        states = self._run_lstm(stacked, None, 1)[0]
        return (stacked * torch.softmax(self.att(states), 1)).sum(1)
