"""The graph library's objects that users pickle: how each was made, and a use of it."""

from functools import partial
from itertools import chain
from pathlib import Path
from unittest import mock

import torch
from torch.nn import Linear

import tanglewood.graph as dgl
from tanglewood.graph import data, dataloading, nn
from tanglewood.graph import function as fn

X, E = torch.linspace(-1, 2, 8).view(4, 2), torch.linspace(0.1, 1, 12).view(6, 2)
TYPES, SEEDS = torch.tensor([0, 1, 0, 1, 1, 0]), torch.tensor([0, 2])


def plain():
    g = dgl.graph(([0, 1, 2, 3, 0, 1], [1, 2, 3, 0, 2, 1]))
    g.ndata["x"], g.edata["w"] = X.clone(), E.clone()
    return g


def hetero():
    g = dgl.heterograph({("a", "r", "b"): ([0, 3], [1, 0]), ("b", "s", "b"): ([0, 1], [1, 1])})
    g.nodes["a"].data["x"], g.nodes["b"].data["x"], g.edges["r"].data["w"] = X, X[:2], E[:2]
    return g


def initialized():
    g = plain().int().formats("csr")
    g.set_n_initializer(dgl.init.zero_initializer)
    return g


def contents(value):
    """Return all that the graphs within a value hold, and what messages over them give."""
    if isinstance(value, list | tuple):
        return [contents(item) for item in value]
    if not isinstance(g := value, dgl.DGLGraph):
        return value
    found = [repr(g), str(g.idtype), g.batch_size, sorted(chain(*g.formats().values()))]
    found += [[dict(g.nodes[t].data), g.batch_num_nodes(t)] for t in g.ntypes if not g.is_block]
    found += [dict(g.srcdata), dict(g.dstdata)] if g.is_block else []
    for t in g.canonical_etypes:
        sums = dgl.ops.copy_u_sum(g[t], torch.arange(float(g[t].num_src_nodes())))
        found += [g.edges(etype=t), dict(g.edges[t].data), g.batch_num_edges(t), sums]
    return found


def passed(functions):
    g = plain()
    g.update_all(*functions)
    return g.ndata["h"]


GRAPHS = {
    "graph": (plain, contents),
    "graph of int32": (initialized, lambda g: contents([g, dgl.add_nodes(g, 1)])),
    "subgraph": (lambda: plain().subgraph([0, 1, 2]), contents),
    "heterograph": (hetero, contents),
    "batch": (lambda: dgl.batch([plain(), plain()]), lambda g: contents([g, dgl.unbatch(g)])),
    "batch of heterographs": (lambda: dgl.batch([hetero(), hetero()]), contents),
    "block": (lambda: dgl.to_block(plain().in_subgraph(SEEDS), SEEDS), contents),
    "ndata": (lambda: plain().ndata, dict),
    "nodes": (lambda: hetero().nodes, lambda view: [view("a"), dict(view["a"].data)]),
    "edges": (lambda: plain().edges, lambda view: view()),
    "data of a type": (lambda: hetero().nodes["a"], lambda space: dict(space.data)),
    "schemes": (lambda: plain().node_attr_schemes(), repr),
    "adj": (lambda: plain().adj(), lambda matrix: matrix @ X),
    "functions": (lambda: [fn.u_mul_e("x", "w", "m"), fn.max("m", "h")], passed),
    "DGLError": (lambda: dgl.DGLError("cause"), str),
}


def layer(kind, arguments, *inputs, on=plain):
    def use(module):
        return contents(module.eval()(*([on()] if on else []), *inputs))

    return kind.__name__, (lambda: kind(*arguments), use)


RADII = [torch.tensor([2.0, 3.0])] * 3
LAYERS = dict(
    [
        layer(nn.AGNNConv, (), X),
        layer(nn.APPNPConv, (2, 0.5), X),
        layer(nn.AtomicConv, RADII, X[:, :1], E[:, :1]),
        layer(nn.CFConv, (2, 2, 2, 2), X, E),
        layer(nn.ChebConv, (2, 2, 2), X, [2.0]),
        layer(nn.DenseGraphConv, (2, 2), torch.ones(4, 4), X, on=None),
        layer(nn.DenseSAGEConv, (2, 2), torch.ones(4, 4), X, on=None),
        layer(nn.EdgeConv, (2, 2, True), X),
        layer(nn.EdgeWeightNorm, (), E[:, 0]),
        layer(nn.GATConv, (2, 2, 2, 0.1, 0.1, 0.2, True), X),
        layer(nn.GATv2Conv, (2, 2, 1, 0.1, 0.1, 0.2, True), X),
        layer(nn.GatedGraphConv, (2, 2, 2, 2), X, TYPES),
        layer(nn.GINConv, (Linear(2, 2), "max"), X),
        layer(nn.GINEConv, (Linear(2, 2),), X, E),
        layer(nn.GMMConv, (2, 2, 2, 2, "mean", True), X, E),
        layer(nn.GraphConv, (2, 2), X),
        layer(nn.NNConv, (2, 2, Linear(2, 4), "sum", True), X, E),
        layer(nn.RelGraphConv, (2, 2, 2, "basis", 2), X, TYPES),
        layer(nn.SAGEConv, (2, 2, "lstm"), X),
        layer(nn.SGConv, (2, 2, 2, True), X),
        layer(nn.TAGConv, (2, 2), X),
        layer(nn.SumPooling, (), X),
        layer(nn.AvgPooling, (), X),
        layer(nn.MaxPooling, (), X),
        layer(nn.SortPooling, (2,), X),
        layer(nn.GlobalAttentionPooling, (Linear(2, 1),), X),
        layer(nn.Set2Set, (2, 2, 1), X),
        layer(nn.WeightAndSum, (2,), X),
        layer(nn.KNNGraph, (1,), X, on=None),
        layer(nn.TypedLinear, (2, 2, 2, "bdd", 2), E, TYPES, on=None),
        layer(nn.WeightBasis, ((2, 2), 1, 2), on=None),
        layer(nn.JumpingKnowledge, ("lstm", 2, 2), [X, -X], on=None),
        layer(nn.HeteroLinear, ({"a": 2}, 2), {"a": X}, on=None),
        layer(nn.HeteroEmbedding, ({"a": 3}, 2), {"a": SEEDS}, on=None),
        layer(
            nn.HeteroGraphConv,
            ({"r": nn.SAGEConv(2, 2, "pool"), "s": nn.GraphConv(2, 2)},),
            {"a": X, "b": X[:2]},
            on=hetero,
        ),
    ]
)


def transforms():
    loops = [dgl.RemoveSelfLoop(), dgl.AddSelfLoop(), dgl.AddReverse(), dgl.ToSimple()]
    features = [dgl.FeatMask(0.0, ["x"]), dgl.RowFeatNormalizer(True, ["x"])]
    return dgl.Compose([*loops, dgl.DropEdge(0.0), *features])


def sampled(sampler):
    return contents(sampler.sample(plain(), SEEDS))


def edge_sampler():
    return dataloading.as_edge_prediction_sampler(dataloading.NeighborSampler([-1]), "self")


def negatives(sampler):
    return [len(ends) for ends in sampler(dgl.graph(([0, 1, 2], [1, 2, 99])), SEEDS)]


def loader():
    return dataloading.DataLoader(plain(), SEEDS, dataloading.NeighborSampler([-1]))


def batches(loader):
    return contents(list(loader))


# Nothing here depends on random numbers, which a later release may draw differently.
SAMPLERS = {
    "transforms": (transforms, lambda transform: contents(transform(plain()))),
    "NeighborSampler": (lambda: dataloading.NeighborSampler([-1, -1]), sampled),
    "MultiLayerFullNeighborSampler": (
        lambda: dataloading.MultiLayerFullNeighborSampler(1),
        sampled,
    ),
    "EdgePredictionSampler": (edge_sampler, sampled),
    "PerSourceUniform": (lambda: dataloading.negative_sampler.Uniform(2), negatives),
    "GlobalUniform": (lambda: dataloading.negative_sampler.GlobalUniform(2), negatives),
    "DataLoader": (loader, batches),
    "GraphDataLoader": (lambda: dataloading.GraphDataLoader([plain()] * 2, batch_size=2), batches),
}


def data_set(kind, files, *arguments, **options):
    """A data set of made-up files, which take the place of its download."""
    import raw_files

    def download(self):
        for name, content in files(raw_files).items():
            (path := Path(self.raw_path, name)).parent.mkdir(parents=True, exist_ok=True)
            path.write_bytes(content.encode() if isinstance(content, str) else content)

    with mock.patch.object(kind, "download", download):
        return kind(*arguments, raw_dir=".", **options)


def items(dataset):
    return contents([len(dataset), dataset[0], getattr(dataset, "num_classes", None)])


cora = partial(data_set, data.CoraGraphDataset, lambda raw: raw.citations("cora_v2"))
gin = partial(data_set, data.GINDataset, lambda raw: raw.gin(), "MUTAG", True)
DATA_SETS = {
    "CoraGraphDataset": partial(cora, transform=dgl.AddSelfLoop()),
    "AsNodePredDataset": lambda: data.AsNodePredDataset(cora(), raw_dir="."),
    "RedditDataset": partial(data_set, data.RedditDataset, lambda raw: raw.reddit()),
    "PPIDataset": partial(data_set, data.PPIDataset, lambda raw: raw.proteins(), "valid"),
    "FB15k237Dataset": partial(data_set, data.FB15k237Dataset, lambda raw: raw.triples()),
    "AIFBDataset": partial(data_set, data.AIFBDataset, lambda raw: raw.institute()),
    "GINDataset": gin,
    "LegacyTUDataset": partial(data_set, data.LegacyTUDataset, lambda raw: raw.dortmund(), "TINY"),
    "QM9EdgeDataset": partial(data_set, data.QM9EdgeDataset, lambda raw: {"": raw.qm9()}, ["mu"]),
    "Subset": lambda: data.utils.Subset(gin(), [1]),
}

CASES = GRAPHS | LAYERS | SAMPLERS | {name: (make, items) for name, make in DATA_SETS.items()}
