"""GCN, GraphSAGE or GAT tells the topics of Cora's papers, on the whole graph or on samples."""

import statistics
import time

import common
import torch
from torch import nn
from tqdm import trange

import tanglewood.graph as dgl

LEARNING_RATES = {"gcn": 0.01, "sage": 0.01, "gat": 0.005}


class Classifier(nn.Module):
    def __init__(self, kind, features, classes, sampled):
        super().__init__()
        if kind == "gcn":
            # A block holds few of a source's edges, so its degree there is not the graph's.
            norm = "right" if sampled else "both"
            self.first = dgl.nn.GraphConv(features, 16, norm)
            self.second = dgl.nn.GraphConv(16, classes, norm)
        elif kind == "sage":
            self.first = dgl.nn.SAGEConv(features, 16, "mean")
            self.second = dgl.nn.SAGEConv(16, classes, "mean")
        else:
            self.first = dgl.nn.GATConv(features, 8, 8, feat_drop=0.6, attn_drop=0.6)
            self.second = dgl.nn.GATConv(64, classes, 1, feat_drop=0.6, attn_drop=0.6)
        self.between = nn.ELU() if kind == "gat" else nn.Sequential(nn.ReLU(), nn.Dropout(0.5))

    def forward(self, graphs, x):
        """Takes a graph or a block for each layer."""
        h = self.between(self.first(graphs[0], x).flatten(1))
        return self.second(graphs[1], h).flatten(1)


def learn(model, optimizer, graphs, rows=slice(None)):
    logits = model(graphs, graphs[0].srcdata["feat"])
    loss = nn.functional.cross_entropy(logits[rows], graphs[-1].dstdata["label"][rows])
    optimizer.zero_grad()
    loss.backward()
    optimizer.step()


@torch.no_grad()
def accuracy(model, g, ids):
    guesses = model.eval()([g, g], g.ndata["feat"]).argmax(1)
    return (guesses == g.ndata["label"])[ids].float().mean().item()


def main(arguments=None):
    parser = common.make_parser(__doc__, epochs=200)
    parser.add_argument("--model", choices=LEARNING_RATES, default="gcn")
    parser.add_argument("--sampled", action="store_true", help="10 neighbours of each node a layer")
    options = parser.parse_args(arguments)

    g, train_ids, test_ids = (part.to(options.device) for part in common.load_cora())
    if options.model != "sage":
        g = dgl.add_self_loop(g)
    sizes = g.ndata["feat"].shape[1], int(g.ndata["label"].max()) + 1
    sampler = dgl.dataloading.NeighborSampler([10, 10])
    loader = dgl.dataloading.DataLoader(g, train_ids, sampler, batch_size=70, shuffle=True)
    scores = []
    for seed in common.seeds(options.seeds):
        model = Classifier(options.model, *sizes, options.sampled).to(options.device)
        rate = LEARNING_RATES[options.model]
        optimizer = torch.optim.Adam(model.parameters(), rate, weight_decay=5e-4)
        start = time.perf_counter()
        for _ in trange(options.epochs, unit="epoch", leave=False, disable=None):
            if options.sampled:
                for _, _, blocks in loader:
                    learn(model, optimizer, blocks)
            else:
                learn(model, optimizer, [g, g], train_ids)
        scores.append(accuracy(model, g, test_ids))
        pace = 1000 * (time.perf_counter() - start) / options.epochs
        print(f"seed {seed}: test accuracy {scores[-1]:.3f}, {pace:.1f} ms an epoch")
    print(f"{options.model} on {options.device}: mean accuracy {statistics.mean(scores):.3f}")
    return statistics.mean(scores)


if __name__ == "__main__":
    main()
