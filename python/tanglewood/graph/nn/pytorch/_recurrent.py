"""Calls of a layer's LSTM or GRU that can be traced.

Dynamo refuses to look at an `nn.LSTM`, and its fused kernels have no rule for `vmap`. So traced
code applies the LSTM's weights itself, a step at a time, and the module's hooks do not run.
On CUDA a `GRUCell`'s fused kernel takes no fake tensors, so it is treated alike.
"""

from typing import Any

import torch
from torch import Tensor, nn
from torch.compiler import is_dynamo_compiling

from tanglewood._sparse.tracing import define_input, is_tracing
from tanglewood.graph.nn.pytorch._common import recur

State = tuple[Tensor, Tensor]


class HasLstm(nn.Module):
    """A layer whose `lstm` has biases, no projection and no dropout."""

    lstm: nn.LSTM
    _lstm_weights: Any

    def _run_lstm(self, x: Tensor, state: State | None, time: int) -> tuple[Tensor, State]:
        """`self.lstm(x, state)`, where `time` is the dimension of the steps."""
        if not is_tracing(x):
            result: tuple[Tensor, State] = recur(self.lstm, x, state)
            return result
        steps = list(x.unbind(time))
        last: list[State] = []
        for layer in self._lstm_weights if is_dynamo_compiling() else _weights(self):
            outputs = []
            for backwards, weights in enumerate(layer):
                start = None if state is None else (state[0][len(last)], state[1][len(last)])
                hs, end = _unrolled(steps[::-1] if backwards else steps, start, weights)
                outputs.append(hs[::-1] if backwards else hs)
                last.append(end)
            steps = [torch.cat(parts, -1) for parts in zip(*outputs)]
        hidden, cells = [h for h, _ in last], [c for _, c in last]
        return torch.stack(steps, time), (torch.stack(hidden), torch.stack(cells))


def _weights(layer: HasLstm) -> list[list[list[Tensor]]]:
    """By layer of the LSTM and by direction."""
    lstm, names = layer.lstm, ("weight_ih", "weight_hh", "bias_ih", "bias_hh")
    directions = ("", "_reverse") if lstm.bidirectional else ("",)
    return [
        [[getattr(lstm, f"{name}_l{i}{direction}") for name in names] for direction in directions]
        for i in range(lstm.num_layers)
    ]


define_input(HasLstm, "_lstm_weights", _weights)


def _unrolled(
    steps: list[Tensor], start: State | None, weights: list[Tensor]
) -> tuple[list[Tensor], State]:
    w_ih, w_hh, b_ih, b_hh = weights
    zeros = w_hh.new_zeros((steps[0].shape[0], w_hh.shape[1]))
    (h, c), outputs = start or (zeros, zeros), []
    for x in steps:
        gates = nn.functional.linear(x, w_ih, b_ih) + nn.functional.linear(h, w_hh, b_hh)
        i, f, g, o = gates.to(c.dtype).chunk(4, -1)
        c = f.sigmoid() * c + i.sigmoid() * g.tanh()
        h = o.sigmoid() * c.tanh()
        outputs.append(h)
    return outputs, (h, c)


def run_gru_cell(cell: nn.Module, x: Tensor, h: Tensor) -> Tensor:
    """`cell(x, h)`. A user may have put another module in the place of the `GRUCell`."""
    if type(cell) is not nn.GRUCell or not is_tracing(x):
        result: Tensor = cell(x, h)
        return result
    reset, update, new = nn.functional.linear(x, cell.weight_ih, cell.bias_ih).chunk(3, -1)
    own = nn.functional.linear(h, cell.weight_hh, cell.bias_hh).chunk(3, -1)
    candidate = (new + (reset + own[0]).sigmoid() * own[2]).tanh()
    return candidate + (update + own[1]).sigmoid() * (h - candidate)
