"""`GroupRevRes` against the same sums under plain autograd."""

import copy
import gc
import weakref

import pytest
import torch
from graph_support import graph_of
from layer_formulas import EDGES
from rounding import MODEL_ROUNDINGS, assert_all_near
from torch import nn

import tanglewood.graph as dgl
from tanglewood.graph import nn as gnn

WIDTH = 12


class Block(nn.Module):
    def __init__(self, width):
        super().__init__()
        self.norm, self.conv = nn.BatchNorm1d(width), gnn.GraphConv(width, width)
        self.unused = nn.Parameter(torch.ones(1))

    def forward(self, g, x, scale):
        return self.conv(g, nn.functional.dropout(self.norm(x).tanh(), 0.25) * scale)


def stack(device):
    return nn.ModuleList(gnn.GroupRevRes(Block(WIDTH // c), c) for c in (2, 3, 3, 2)).to(device)


def plainly(layer, g, x, scale):
    xs, scales = (tensor.chunk(layer.groups, -1) for tensor in (x, scale))
    ys = [sum(xs[1:])]
    for module, own, factor in zip(layer.gnn_modules, xs, scales):
        ys.append(own + module(g, ys[-1], factor))
    return torch.cat(ys[1:], -1)


def last(outputs):
    outputs[-1].sin().sum().backward()


def every(outputs):
    sum(y.sin().sum() for y in outputs).backward()


def first_alone(outputs):
    outputs[1].sin().sum().backward()


def several_passes(outputs):
    for i in 3, 0, 2, 3:
        outputs[i].sin().sum().backward(retain_graph=True)


def written_to(outputs):
    outputs[-1].mul_(2).sin().sum().backward()


def both(use, device, edit=lambda y: y, autocast=False):
    """For the layers and for plain autograd: the results, gradients, buffers and the next draw."""
    g, model = graph_of(EDGES, 8, device), stack(device)
    inputs = torch.randn(8, WIDTH), torch.rand(8, WIDTH)
    for call in gnn.GroupRevRes.__call__, plainly:
        layers = copy.deepcopy(model)
        x, scale = (tensor.to(device, copy=True).requires_grad_() for tensor in inputs)
        torch.manual_seed(1)
        outputs = [x]
        with torch.autocast(device, torch.bfloat16, autocast):
            for layer in layers:
                outputs.append(edit(call(layer, g, outputs[-1], scale)))
        use(outputs[1:])
        gradients = [p.grad for p in (x, scale, *layers.parameters()) if p.grad is not None]
        buffers = [buffer.float().view(-1) for buffer in layers.buffers()]
        yield [*outputs, *gradients, *buffers, torch.rand(4, device=device)]


@pytest.mark.parametrize("use", [last, every, first_alone, several_passes, written_to])
def test_gradients_with_dropout_and_statistics(use, device):
    assert_all_near(*both(use, device), torch.float32)


def test_outputs_may_be_written_to_between_layers(device):
    assert_all_near(*both(last, device, lambda y: y.mul_(0.5)), torch.float32)


def test_under_autocast(device):
    assert_all_near(*both(last, device, autocast=True), torch.bfloat16, roundings=MODEL_ROUNDINGS)


def test_a_stack_keeps_one_output_and_frees_it(device):
    g, y = graph_of(EDGES, 8, device), torch.randn(8, WIDTH, device=device)
    scale, kept = torch.ones_like(y), []
    gc.disable()
    try:
        for layer in stack(device):
            y = layer(g, y, scale)
            kept.append(weakref.ref(y.grad_fn.link.ys[0]))
        assert [group() is not None for group in kept] == [False, False, False, True]
        y.sum().backward()
        assert kept[-1]() is None
    finally:
        gc.enable()


def test_bad_arguments_are_named():
    layer, g = gnn.GroupRevRes(Block(2)), graph_of(EDGES, 8)
    with pytest.raises(dgl.DGLError, match="multiple of 2 groups"):
        layer(g, torch.randn(8, 5))
    with pytest.raises(dgl.DGLError, match="not float"):
        layer(g, torch.randn(8, 4), 0.5)
    with pytest.raises(ValueError, match="at least 2"):
        gnn.GroupRevRes(Block(2), 1)
