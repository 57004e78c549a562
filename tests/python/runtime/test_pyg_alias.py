"""PyG under `tanglewood run` and `tanglewood.alias()`. Each case is a program of its own."""

import importlib.util
import os
import textwrap

import pytest

RUN = "-m", "tanglewood", "run"
EXTENSIONS = ["pyg_lib", "torch_cluster", "torch_scatter"]
needs_pyg = pytest.mark.skipif(
    importlib.util.find_spec("torch_geometric") is None, reason="could not import torch_geometric"
)
ORIGINS = f"""
import importlib.util, sys
for name in {EXTENSIONS}:
    spec = importlib.util.find_spec(name)
    print("absent" if spec is None else "ours" if "tanglewood" in spec.origin else "theirs")
assert not {{"torch", "torch_geometric"}} & set(sys.modules)
"""


@pytest.fixture
def site(tmp_path_factory):
    """Installs modules for a program, from their names and sources, and gives its environment."""
    folder = tmp_path_factory.mktemp("site")

    def install(**sources):
        for name, source in sources.items():
            (folder / f"{name}.py").write_text(source)
        inherited = os.environ.get("PYTHONPATH", "").split(os.pathsep)
        return {"PYTHONPATH": os.pathsep.join(filter(None, [str(folder), *inherited]))}

    return install


@pytest.mark.parametrize(
    ("names", "origins"),
    [
        ([], "ours ours theirs"),
        (["torch_geometric", "torch_scatter"], "ours ours ours"),
        (["pyg_lib"], "ours absent theirs"),
        (["dgl"], "absent absent theirs"),
    ],
)
def test_an_installed_extension_stays_unless_it_is_named(python, site, names, origins):
    environment = site(torch_scatter="")
    by_call = python(
        "-c", f"import tanglewood; tanglewood.alias(*{names})\n{ORIGINS}", **environment
    )
    by_run = python(*RUN, *(f"--only={name}" for name in names), "-c", ORIGINS, **environment)
    assert by_call.stdout.split() == by_run.stdout.split() == origins.split()


def test_an_imported_extension_is_refused_only_by_name(python, site):
    code = """
        import pyg_lib, tanglewood
        tanglewood.alias()
        print("served", flush=True)
        tanglewood.alias("pyg_lib")
    """
    result = python("-c", code, status=1, **site(pyg_lib=""))
    assert result.stdout == "served\n"
    assert "the real pyg_lib is already imported" in result.stderr


@pytest.mark.parametrize(
    ("version", "code", "message"),
    [
        ("3.0.0", "alias(); import torch_geometric", "for its extensions alone"),
        ("3.0.0", "import torch_geometric; alias()", "call alias() before importing it"),
        ("2.8.0", "import torch_geometric; alias()", "could not be given all our kernels"),
        ("3.0.0", "alias('dgl'); import torch_geometric", None),
    ],
)
def test_a_pyg_that_we_cannot_serve_is_named_once(python, site, version, code, message):
    child = "subprocess.run([sys.executable, '-c', 'import torch_geometric'], check=True)"
    program = f"import subprocess, sys; from tanglewood import alias; {code}; {child}"
    said = python("-c", program, **site(torch_geometric=f"__version__ = '{version}'")).stderr
    assert said.count(f"PyG {version}") == len(said.splitlines()) == bool(message)
    assert message is None or message in said


PROGRAM = """
    import importlib.metadata, inspect, sys, warnings
    import torch
    from torch_geometric import nn, typing, utils
    from torch_geometric.data import Data, HeteroData
    from torch_geometric.loader import LinkNeighborLoader, NeighborLoader
    from torch_scatter.composite import scatter_softmax
    from torch_scatter.utils import broadcast
    import pyg_lib.ops, torch_cluster, torch_scatter.scatter

    assert inspect.isfunction(torch_scatter.scatter) and not typing.WITH_METIS
    for module in pyg_lib, torch_cluster, torch_scatter:
        name = module.__name__.rpartition(".")[2]
        assert importlib.metadata.version(name) == module.__version__
    assert "tanglewood._pyg.message_passing.patches" in sys.modules

    line = torch.tensor([[0.0], [1], [3], [7]])
    assert nn.knn_graph(line, 1).tolist() == [[1, 0, 1, 2], [0, 1, 2, 3]]
    assert nn.voxel_grid(line, 2.0).tolist() == [0, 0, 1, 3]
    assert nn.DynamicEdgeConv(torch.nn.Linear(2, 5), 2)(line).shape == (4, 5)
    halves = torch.tensor([0, 0, 1, 1])
    assert torch.ops.torch_scatter.scatter_max(line, halves, 0)[1].tolist() == [[1], [3]]
    assert utils.segment(line, torch.tensor([0, 2, 4])).tolist() == [[1], [10]]

    torch.manual_seed(0)
    edges, x = torch.randint(40, (2, 400)), torch.arange(40.0).unsqueeze(1)
    relations, kinds = nn.RGCNConv(1, 3, 400), torch.arange(400)
    mapped = x[edges[0]] * relations.weight[:, 0]  # each edge is alone in its relation
    expected = utils.scatter(mapped, edges[1], dim_size=40) + x @ relations.root
    torch.testing.assert_close(relations(x, edges, kinds), expected, atol=1e-3, rtol=1e-4)
    rows = {name: x[:count] for count, name in enumerate("abcdefghij")}
    mapped = nn.HeteroDictLinear(1, 3, list(reversed(rows)))(rows)
    assert all(len(mapped[name]) == len(rows[name]) for name in rows)
    assert nn.HeteroLinear(1, 3, 2)(x[:0], kinds[:0]).shape == (0, 3)
    assert nn.SplineConv(1, 3, 2, 4)(x, edges, torch.rand(400, 2)).shape == (40, 3)
    walks = nn.Node2Vec(edges, 4, 5, 5, p=2, q=0.5).pos_sample(torch.arange(40))
    steps = set(zip(walks[:, :-1].flatten().tolist(), walks[:, 1:].flatten().tolist()))
    assert steps <= set(zip(*edges.tolist()))

    def epoch(seed, workers):
        torch.manual_seed(seed)
        same_seeds = torch.zeros(4, dtype=torch.int64)
        loader = NeighborLoader(
            Data(x, edges), [3, 2], same_seeds, batch_size=2, num_workers=workers
        )
        batches = list(loader)
        for batch in batches:
            assert torch.equal(batch.x[:, 0].long()[batch.edge_index], edges[:, batch.e_id])
        return [batch.e_id.tolist() for batch in batches]

    first = epoch(1, WORKERS)
    assert first == epoch(1, WORKERS) != epoch(2, WORKERS) and first[0] != first[1]

    shop, times = HeteroData(), torch.randint(100, (400,))
    shop["user"].x = shop["item"].x = x
    shop["user", "buys", "item"].update({"edge_index": edges, "time": times})
    links = ("user", "buys", "item"), edges[:, :8]
    options = {"edge_label_index": links, "edge_label_time": times[:8], "time_attr": "time"}
    (batch,) = LinkNeighborLoader(shop, [3], batch_size=8, **options)
    buys = batch["buys"]
    assert buys.num_edges and (buys.time <= times[batch["item"].batch[buys.edge_index[1]]]).all()
"""
# Only a program with the CPU to itself can fork.
PROGRAM = textwrap.dedent(PROGRAM).replace(
    "WORKERS", "0" if os.getenv("TANGLEWOOD_BACKEND") else "2"
)
LATE = """
import torch
torch.jit.script = getattr(torch.jit, "script", lambda x: x)
import torch_geometric, tanglewood
assert not torch_geometric.typing.WITH_PYG_LIB
tanglewood.alias()
"""


@needs_pyg
def test_a_pyg_program_runs_unedited(python):
    said = python(*RUN, "-c", PROGRAM, PYTHONWARNINGS="always").stderr
    assert "torch-cluster" not in said and "tanglewood: PyG" not in said


@needs_pyg
@pytest.mark.slow
def test_alias_takes_effect_after_the_import(python):
    assert "tanglewood: PyG" not in python("-c", LATE + PROGRAM).stderr


@needs_pyg
@pytest.mark.slow
def test_spawned_workers_sample(python, tmp_path):
    program = """
        import tanglewood; tanglewood.alias()
        import torch
        from torch_geometric.data import Data
        from torch_geometric.loader import NeighborLoader

        if __name__ == "__main__":
            data = Data(edge_index=torch.tensor([[1, 2], [0, 1]]), num_nodes=3)
            options = {"num_workers": 1, "multiprocessing_context": "spawn"}
            print([batch.n_id.tolist() for batch in NeighborLoader(data, [1, 1], **options)])
    """
    (tmp_path / "train.py").write_text(textwrap.dedent(program))
    assert python("train.py").stdout == "[[0, 1, 2], [1, 2], [2]]\n"


@pytest.mark.slow
@pytest.mark.parametrize("start", ["", LATE], ids=["early", "late"])
def test_the_release_before(python, tmp_path, start):
    older = tmp_path / "older"
    python("-m", "pip", "install", "--quiet", "--no-deps", "-t", older, "torch_geometric==2.7.*")
    code = f"{start}{PROGRAM}\nassert sys.modules['torch_geometric'].__version__[:3] == '2.7'"
    said = python(*(() if start else RUN), "-c", code, PYTHONPATH=str(older)).stderr
    assert "tanglewood: PyG" not in said
