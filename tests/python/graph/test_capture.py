"""Training steps captured as CUDA graphs."""

import copy

import pytest
import torch
from fusion_support import bipartite, features, fuse_all, needs_fusion, passed  # noqa: F401
from ops_models import FAMILIES, model_and_inputs
from rounding import assert_near

import tanglewood.graph as dgl

pytestmark = [
    pytest.mark.hardware,
    pytest.mark.skipif(not torch.cuda.is_available(), reason="there is no CUDA device"),
]
WARM_UPS = 2


def captured(step):
    """The graph of a step and its result, after the warm-up that torch asks for."""
    side = torch.cuda.Stream()
    side.wait_stream(torch.cuda.current_stream())
    with torch.cuda.stream(side):
        for _ in range(WARM_UPS):
            step()
    torch.cuda.current_stream().wait_stream(side)
    graph = torch.cuda.CUDAGraph()
    with torch.cuda.graph(graph):
        result = step()
    return graph, result


def trainer(model, inputs):
    optimizer = torch.optim.SGD(model.parameters(), 0.1)

    def step():
        optimizer.zero_grad()
        model(*inputs).square().mean().backward()
        optimizer.step()

    return step


@pytest.mark.parametrize("family", FAMILIES)
def test_replays_train_as_eager_steps_do(family):
    model, inputs = model_and_inputs(family, "cuda")
    twin = copy.deepcopy(model)
    graph, _ = captured(trainer(model, inputs))
    eager = trainer(twin, inputs)
    for _ in range(WARM_UPS):
        eager()
    for _ in range(3):
        inputs[1].normal_()
        graph.replay()
        eager()
    for pair in zip(model.parameters(), twin.parameters()):
        assert_near(*pair, torch.float32)


@needs_fusion
@pytest.mark.usefixtures("fuse_all")
def test_a_fused_message_function():
    g = bipartite("cuda")
    inputs, layer = features(g, (8,)), torch.nn.Linear(16, 8).cuda()

    def step():
        out = passed(g, lambda u, v, e: torch.relu(layer(torch.cat([u, v], 1)) + e) * u)
        return out.detach(), *torch.autograd.grad(out.square().sum(), [*inputs, layer.weight])

    graph, results = captured(step)
    inputs[0].detach().normal_()
    graph.replay()
    for pair in zip(results, step()):
        assert_near(*pair, torch.float32)


def test_readout_of_a_batch():
    g = dgl.batch([dgl.rand_graph(size, size) for size in (3, 200, 1, 9)]).to("cuda")
    x = torch.randn(g.num_nodes(), 12, device="cuda")
    pools = dgl.nn.SumPooling(), dgl.nn.AvgPooling(), dgl.nn.MaxPooling()
    graph, result = captured(lambda: torch.cat([pool(g, x) for pool in pools]))
    x.normal_()
    graph.replay()
    assert torch.equal(result, torch.cat([pool(g, x) for pool in pools]))


def test_each_replay_draws_its_own_attention_dropout():
    _, (g, x) = model_and_inputs("gat", "cuda")
    layer = dgl.nn.GATConv(8, 4, 2, attn_drop=0.5).cuda()
    graph, result = captured(lambda: layer(g, x).detach())

    def replay():
        graph.replay()
        return result.clone()

    torch.manual_seed(3)
    first, second = replay(), replay()
    torch.manual_seed(3)
    assert torch.equal(replay(), first)
    assert not torch.equal(first, second)
