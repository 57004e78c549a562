"""R-GCN or R-GAT completes a knowledge graph, on the whole graph or on samples.

Two layers make a vector of each entity, and DistMult scores a triple from those of its ends. The
measure is the mean reciprocal rank of a test triple's tail among the entities that are not true
tails too.
"""

import statistics

import common
import torch
from torch import nn
from tqdm import trange

import tanglewood.graph as dgl
import tanglewood.graph.function as fn

WIDTH = 64
NEGATIVES = 4


class RelationalAttention(nn.Module):
    """R-GAT (Busbridge et al., 2019), with one softmax over the edges of all relations."""

    def __init__(self, in_size, out_size, relations):
        super().__init__()
        self.message = dgl.nn.TypedLinear(in_size, out_size, relations)
        self.query = dgl.nn.TypedLinear(in_size, 1, relations)
        self.key = nn.Linear(out_size, 1, bias=False)
        self.own = nn.Linear(in_size, out_size)

    def forward(self, g, x, types):
        dst = x[: g.num_dst_nodes()]
        messages = self.message(dgl.ops.copy_u(g, x), types)
        scores = self.key(messages) + self.query(dgl.ops.copy_v(g, dst), types)
        shares = dgl.ops.edge_softmax(g, nn.functional.leaky_relu(scores, 0.2))
        return dgl.ops.copy_e_sum(
            g, dgl.ops.gsddmm(g, "mul", messages, shares, "e", "e")
        ) + self.own(dst)


class LinkPredictor(nn.Module):
    def __init__(self, kind, entities, relations):
        super().__init__()
        self.attends = kind == "rgat"
        self.entities = nn.Embedding(entities, WIDTH)
        self.relations = nn.Embedding(relations, WIDTH)
        sizes = WIDTH, WIDTH, relations
        self.layers = nn.ModuleList(
            RelationalAttention(*sizes) if self.attends else dgl.nn.RelGraphConv(*sizes, kind, 8)
            for _ in range(2)
        )
        nn.init.normal_(self.relations.weight, std=0.1)

    def encode(self, graphs, ids):
        """Takes a graph or a block for each layer, and the ids of the first one's sources."""
        h = self.entities(ids)
        for layer, g in zip(self.layers, graphs):
            norm = [] if self.attends else [dgl.norm_by_dst(g).unsqueeze(1)]
            h = layer(g, h, g.edata["type"], *norm).tanh()
        return h

    def loss(self, h, true, false):
        """Each false edge has the source and the type of a true one, in their order."""
        types = true.edata["type"]
        scores = []
        for g, kinds in (true, types), (false, types.repeat_interleave(NEGATIVES)):
            with g.local_scope():
                g.ndata["h"] = h
                g.apply_edges(fn.u_mul_v("h", "h", "pair"))
                scores.append((g.edata["pair"] * self.relations(kinds)).sum(1))
        scores = torch.cat([scores[0].unsqueeze(1), scores[1].view(-1, NEGATIVES)], 1)
        return -scores.log_softmax(1)[:, 0].mean()


def whole_graph_batches(g):
    corrupt = dgl.dataloading.negative_sampler.Uniform(NEGATIVES)
    false = dgl.graph(corrupt(g, g.edges("eid")), num_nodes=g.num_nodes())
    yield g.nodes(), g, false, [g, g]


def sampled_batches(g):
    sampler = dgl.dataloading.as_edge_prediction_sampler(
        dgl.dataloading.NeighborSampler([20, 20]),
        exclude="reverse_id",
        reverse_eids=g.edges("eid").roll(g.num_edges() // 2),
        negative_sampler=dgl.dataloading.negative_sampler.Uniform(NEGATIVES),
    )
    return dgl.dataloading.DataLoader(g, g.edges("eid"), sampler, batch_size=2048, shuffle=True)


@torch.no_grad()
def mean_reciprocal_rank(model, g, test, known):
    h, ranks = model.encode([g, g], g.nodes()).cpu(), []
    relations = model.relations.weight.cpu()
    for heads, kinds, tails in (part.T for part in test.split(128)):
        scores = (h[heads] * relations[kinds]) @ h.T
        own = scores.gather(1, tails.unsqueeze(1))
        same = (known[:, 0] == heads.unsqueeze(1)) & (known[:, 1] == kinds.unsqueeze(1))
        rows, triples = same.nonzero(as_tuple=True)
        scores[rows, known[triples, 2]] = -torch.inf
        ranks.append(1 + (~(scores < own)).sum(1))  # ties and NaN count against the model
    return torch.cat(ranks).reciprocal().mean().item()


def main(arguments=None):
    parser = common.make_parser(__doc__, epochs=100)
    parser.add_argument("--model", choices=["basis", "bdd", "rgat"], default="basis")
    parser.add_argument("--sampled", action="store_true", help="20 neighbours of each node a layer")
    options = parser.parse_args(arguments)

    train, _, test = parts = common.load_triples()
    known = torch.cat(parts)
    entities, relations = int(known[:, ::2].max()) + 1, int(known[:, 1].max()) + 1
    heads, kinds, tails = train.T
    g = dgl.graph((torch.cat([heads, tails]), torch.cat([tails, heads])), num_nodes=entities)
    g.edata["type"] = torch.cat([kinds, kinds + relations])
    g = g.to(options.device)

    scores = []
    for seed in common.seeds(options.seeds):
        model = LinkPredictor(options.model, entities, 2 * relations).to(options.device)
        optimizer = torch.optim.Adam(model.parameters(), 0.01)
        for _ in trange(options.epochs, unit="epoch", leave=False, disable=None):
            batches = sampled_batches(g) if options.sampled else whole_graph_batches(g)
            for ids, true, false, graphs in batches:
                optimizer.zero_grad()
                model.loss(model.encode(graphs, ids), true, false).backward()
                optimizer.step()
        scores.append(mean_reciprocal_rank(model, g, test, known))
        print(f"seed {seed}: test MRR {scores[-1]:.3f}")
    print(f"{options.model} on {options.device}: mean MRR {statistics.mean(scores):.3f}")
    return statistics.mean(scores)


if __name__ == "__main__":
    main()
