"""Recurrent layers under autocast, for which a device may have no kernel in 16 bits."""

import itertools
import platform
from pathlib import Path

import pytest
import torch
from graph_support import graph_of, random_edges
from rounding import MODEL_ROUNDINGS, assert_all_near

from tanglewood.graph import nn as gnn

HALVES = [torch.bfloat16, torch.float16]
LAYERS = {
    "Set2Set": lambda: gnn.Set2Set(4, 3, 2),
    "SAGEConv": lambda: gnn.SAGEConv(4, 3, "lstm"),
    "GatedGraphConv": lambda: gnn.GatedGraphConv(4, 5, 2, 1),
    "JumpingKnowledge": lambda: gnn.JumpingKnowledge("lstm", 4, 2),
}


def check(name, half, device):
    layer, g = LAYERS[name]().to(device), graph_of(random_edges(8, 20), 8, device)
    x = torch.randn(8, 4).to(device).requires_grad_()

    def with_gradients(given, **autocast):
        with torch.autocast(device, **autocast):
            out = layer([given, given.cos()]) if name == "JumpingKnowledge" else layer(g, given)
        return out.float(), *torch.autograd.grad(out.sum(), [x, *layer.parameters()])

    exact = with_gradients(x, enabled=False)
    for given in (x, x.to(half)):  # as the first layer of a model, and as a later one
        assert_all_near(with_gradients(given, dtype=half), exact, half, roundings=MODEL_ROUNDINGS)


@pytest.mark.parametrize("half", HALVES, ids=str)
@pytest.mark.parametrize("name", LAYERS)
def test_a_recurrent_layer_trains_under_autocast(device, name, half):
    check(name, half, device)


@pytest.mark.skipif(platform.machine() not in ("x86_64", "AMD64"), reason="AVX2 belongs to x86")
def test_they_train_on_a_processor_with_avx2_alone(python):
    python(Path(__file__), ONEDNN_MAX_CPU_ISA="AVX2")


if __name__ == "__main__":
    torch.manual_seed(0)
    for name, half in itertools.product(LAYERS, HALVES):
        check(name, half, "cpu")
