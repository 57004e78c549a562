"""Layers give eager's values and gradients when compiled, exported, traced or transformed."""

import io
import logging
from unittest import mock

import pytest
import torch
from rounding import assert_all_near
from torch.export import Dim
from torch.fx.experimental.proxy_tensor import make_fx
from torch.utils._pytree import tree_flatten, tree_leaves, tree_map, tree_unflatten
from traced_models import CASES, Holding, arguments_of, model_of

import tanglewood.graph as dgl
from tanglewood._sparse.tracing import _mishandles_new_mappings

pytestmark = pytest.mark.usefixtures("compiler")


@pytest.fixture(autouse=True)
def full_precision():
    """cuDNN's LSTM would round the eager reference to TF32."""
    with torch.backends.cudnn.flags(enabled=False):
        yield


def cases(*quick, among=CASES):
    return pytest.mark.parametrize(
        "name", [pytest.param(n, marks=() if n in quick else pytest.mark.slow) for n in among]
    )


FEW = "GATConv", "RelGraphConv", "HeteroGraphConv", "Set2Set", "own attention", "own features"


def loss(out):
    return (out * torch.arange(out.shape[0], device=out.device).sin()).sum()


def floats(inputs):
    return [leaf for leaf in tree_leaves(inputs) if leaf.is_floating_point()]


def step(module, *args):
    """The output, and the gradients of the inputs and of the parameters."""
    out = module(*args)
    parameters = sorted(module.named_parameters(), key=lambda item: item[0])
    wanted = [*floats(args[-1]), *(value for _, value in parameters if value.requires_grad)]
    return out, *torch.autograd.grad(loss(out), wanted, materialize_grads=True)


def assert_same(actual, expected):
    assert_all_near(actual, expected, torch.float32)


def compiled_whole(module, name, **options):
    """With a torch that cannot compile a graph's features, check that it says so, and break."""
    compiled = torch.compile(module, fullgraph=True, **options)
    if not needs_newer_torch(name):
        return compiled

    def forward(*args):
        torch.compiler.reset()
        with pytest.raises(torch._dynamo.exc.Unsupported):
            compiled(*args)
        return torch.compile(module, **options)(*args)

    forward.named_parameters = module.named_parameters
    return forward


def needs_newer_torch(name):
    if name == "own builtins" and torch.__version__ < "2.16":
        return True  # it calls `local_var`
    sets_features = name == "DGNConv" or (name.startswith("own") and name != "own segments")
    return sets_features and _mishandles_new_mappings()


UNTRACED = {
    "they are parts of other cases": "Identity RadialPooling ShiftedSoftplus",
    "they make graphs": "KNNGraph RadiusGraph SegmentedKNNGraph",
    "they sample walks": "DeepWalk MetaPath2Vec",
    "it is no module, and notes each call for its optimiser": "NodeEmbedding",
    "they train or search": "GNNExplainer PGExplainer SubgraphX "
    "HeteroGNNExplainer HeteroPGExplainer HeteroSubgraphX",
}


def test_every_layer_has_a_case():
    layers = {k for k, v in vars(dgl.nn).items() if isinstance(v, type) and not k.startswith("_")}
    assert layers - set(CASES) <= {name for names in UNTRACED.values() for name in names.split()}


@pytest.mark.parametrize(
    ("layer", "call", "reason"),
    [
        (lambda: dgl.nn.SetTransformerEncoder(6, 2, 4, 5), lambda f, g, h: f(g, h), "batch"),
        (lambda: dgl.nn.SetTransformerDecoder(6, 2, 4, 5, 1, 2), lambda f, g, h: f(g, h), "batch"),
        (lambda: dgl.nn.DenseChebConv(6, 2, 2), lambda f, g, h: f(h @ h.T, h), "lambda_max"),
        (lambda: dgl.nn.LabelPropagation(2, 0.5), lambda f, g, h: f(g, h.argmax(1)), "column"),
    ],
    ids=["encoder", "decoder", "eigenvalue", "classes"],
)
@pytest.mark.parametrize("compiles", [False, pytest.param(True, marks=pytest.mark.slow)])
def test_calls_that_cannot_be_traced(layer, call, reason, compiles, device):
    """They read sizes or values on the host. The compiler breaks its graph there."""
    layer, (g, (h,)) = layer().to(device), arguments_of("AvgPooling", device)
    if compiles:
        assert_same([torch.compile(call, backend="eager")(layer, g, h)], [call(layer, g, h)])
    else:
        with pytest.raises(dgl.DGLError, match=reason):
            make_fx(lambda rows: call(layer, g, rows))(h)


@cases("GATConv", among=FEW)
def test_compiled(name, device):
    model = model_of(name, device)
    compiled = compiled_whole(model, name, backend="aot_eager")
    for args in arguments_of(name, device), arguments_of(name, device, seed=1):
        assert_same(step(compiled, *args), step(model, *args))


@cases("own features", "AvgPooling")
def test_compiled_once_for_graphs_of_any_size(name, device):
    if needs_newer_torch(name):
        pytest.skip("this torch cannot compile a graph's features")
    model = model_of(name, device)
    compiled = torch.compile(model, backend="eager", fullgraph=True)
    # Sizes become dynamic when they first change.
    for size, seed, compiles in (9, 0, True), (12, 0, True), (12, 1, False), (15, 0, False):
        args = arguments_of(name, device, size, seed)
        with torch.compiler.set_stance("default" if compiles else "fail_on_recompile"):
            assert_same(step(compiled, *args), step(model, *args))


@cases("own attention", among=FEW)
def test_compiled_with_the_graph_as_an_attribute(name, device):
    holder = Holding(model_of(name, device), None)
    compiled = compiled_whole(holder, name, backend="aot_eager")
    for seed in range(2):
        holder.g, inputs = arguments_of(name, device, seed=seed)
        assert_same(step(compiled, inputs), step(holder, inputs))


@cases(among=["GATConv", "RelGraphConv"])
def test_inductor(name, device):
    model = model_of(name, device)
    compiled = torch.compile(model, fullgraph=True, dynamic=True)
    for size in 9, 12:
        args = arguments_of(name, device, size)
        assert_same(step(compiled, *args), step(model, *args))


def dynamic_rows(g, inputs):
    def rows(leaf):
        return {0: Dim.AUTO, 1: Dim.AUTO} if leaf.shape[1:] == leaf.shape[:1] else {0: Dim.AUTO}

    return [{0: Dim.AUTO}] * len(tree_leaves(g)), tree_map(rows, inputs)


def reloaded(program):
    file = io.BytesIO()
    torch.export.save(program, file)
    file.seek(0)
    # The warning of torch 2.11 about the pickle is malformed, which pytest makes an error.
    with mock.patch.object(logging.getLogger("torch._export.serde.serialize"), "disabled", True):
        return torch.export.load(file).module()


@cases("RelGraphConv")
def test_exported_for_graphs_of_any_size(name, device):
    check_export(name, False, device)


@cases("AvgPooling", among=[*FEW, "AvgPooling", "own readouts"])
def test_exported_strictly_for_graphs_of_any_size(name, device):
    config = getattr(torch._export, "config", None)
    if getattr(config, "use_new_tracer_experimental", torch.__version__ >= "2.16"):
        check_export(name, True, device)
    else:
        with pytest.raises(dgl.DGLError, match="pass strict=False"):
            check_export(name, True, device)


def check_export(name, strict, device):
    model, args = model_of(name, device), arguments_of(name, device)
    program = torch.export.export(model, args, dynamic_shapes=dynamic_rows(*args), strict=strict)
    other = arguments_of(name, device, 12)
    assert_same(step(reloaded(program), *other), step(model, *other))


@cases("own features", among=["own features", "HeteroGraphConv", "Set2Set"])
@pytest.mark.parametrize("strict", [False, True], ids=["non-strict", "strict"])
def test_exported_with_the_graph_as_an_attribute(name, strict, device):
    if strict and needs_newer_torch(name):
        pytest.skip("this torch cannot compile a graph's features")
    g, inputs = arguments_of(name, device)
    holder = Holding(model_of(name, device), g)
    program = torch.export.export(holder, (inputs,), strict=strict)
    assert_same(step(reloaded(program), inputs), step(holder, inputs))


@pytest.mark.slow
def test_a_saved_program_runs_in_another_process(device, python, tmp_path):
    model, args = model_of("GATConv", device), arguments_of("GATConv", device)
    program = torch.export.export(model, args, dynamic_shapes=dynamic_rows(*args), strict=False)
    torch.export.save(program, tmp_path / "model.pt2")
    other = arguments_of("GATConv", device, 12)
    torch.save((other, model(*other)), tmp_path / "data.pt")
    code = """
        import torch, tanglewood.graph
        module = torch.export.load("model.pt2").module()
        args, expected = torch.load("data.pt", weights_only=False)
        torch.testing.assert_close(module(*args), expected)
    """
    python("-c", code)


def functional(model):
    """The model's output and gradients, as a function of its parameters too."""

    def run(parameters, g, inputs):
        out = torch.func.functional_call(model, parameters, (g, inputs))
        wanted = [*floats(inputs), *(p for p in parameters.values() if p.requires_grad)]
        return out, *torch.autograd.grad(loss(out), wanted, materialize_grads=True)

    return run, model.state_dict(keep_vars=True)


@cases("GraphConv")
def test_make_fx_for_graphs_of_any_size(name, device):
    check_make_fx(name, "symbolic", device)


@cases("own attention", among=FEW)
@pytest.mark.parametrize("mode", ["real", "fake"])
def test_make_fx(name, mode, device):
    check_make_fx(name, mode, device)


def check_make_fx(name, mode, device):
    run, parameters = functional(model_of(name, device))
    traced = make_fx(run, tracing_mode=mode)(parameters, *arguments_of(name, device))
    resizes = mode == "symbolic"
    other = arguments_of(name, device, 12 if resizes else 9, seed=resizes or name != "own features")
    assert_same(traced(parameters, *other), run(parameters, *other))


@cases("own features", among=["own features", "RelGraphConv", "Set2Set"])
@pytest.mark.parametrize("mode", ["real", "fake", "symbolic"])
def test_make_fx_with_the_graph_closed_over(name, mode, device):
    run, parameters = functional(model_of(name, device))
    g, inputs = arguments_of(name, device)
    # Features that a graph holds are closed-over tensors like any other.
    options = {"tracing_mode": mode, "_allow_non_fake_inputs": name == "own features"}
    traced = make_fx(lambda p, given: run(p, g, given), **options)(parameters, inputs)
    inputs = tree_map(lambda t: 2 * t if t.is_floating_point() else t, inputs)
    assert_same(traced(parameters, inputs), run(parameters, g, inputs))


def of_floats(model, inputs):
    """The model as a function of a graph and a list of its floating-point inputs."""
    leaves, spec = tree_flatten(inputs)

    def run(g, values):
        rest = iter(values)
        own = [next(rest) if leaf.is_floating_point() else leaf for leaf in leaves]
        return model(g, tree_unflatten(own, spec))

    return run


@cases(*FEW, "own builtins", "own readouts", "GatedGraphConv")
def test_func_transforms(name, device):
    model, (g, inputs) = model_of(name, device), arguments_of(name, device, 7)
    run, values = of_floats(model, inputs), floats(inputs)
    grad = torch.func.grad(lambda graph, given: loss(run(graph, given)), argnums=1)
    assert_same(grad(g, values), step(model, g, inputs)[1 : 1 + len(values)])

    for batched in range(len(values)):
        samples = [
            [v * s if i == batched else v for i, v in enumerate(values)] for s in (1, 0.5, 2)
        ]
        stacked = [torch.stack(c, 1) if i == batched else c[0] for i, c in enumerate(zip(*samples))]
        dims = None, [1 if i == batched else None for i in range(len(values))]
        assert_same(torch.vmap(run, dims)(g, stacked), [run(g, each) for each in samples])
    expected = [torch.stack(column) for column in zip(*[grad(g, each) for each in samples])]
    assert_same(torch.vmap(grad, dims)(g, stacked), expected)

    def head(*given):
        return run(g, given)[:5]

    jacobian = torch.func.jacrev(head, tuple(range(len(values))))
    expected = torch.autograd.functional.jacobian(head, tuple(values))
    assert_same(jacobian(*values), expected)
    with torch.no_grad():
        assert_same(jacobian(*values), expected)
