"""A GCN of width 400 predicts the toxicity of Tox21's molecules, on a GPU and then on the CPU.

Molecules are batched anew at each step, and that is in the time. The first epoch, which compiles
kernels, is left out of it if there are more. Torch may take at most 3 GB of the GPU's memory.
"""

import statistics
import time

import common
import torch
import tox21
from torch import nn
from tqdm import trange

import tanglewood.graph as dgl

WIDTH = 400
MEMORY_CAP = 3e9


class Layer(nn.Module):
    def __init__(self, inputs):
        super().__init__()
        self.convolve = dgl.nn.GraphConv(inputs, WIDTH, norm="none")
        self.shortcut = nn.Linear(inputs, WIDTH)
        self.norm = nn.BatchNorm1d(WIDTH)

    def forward(self, g, h):
        return self.norm(self.convolve(g, h).relu() + self.shortcut(h).relu())


class Toxicity(nn.Module):
    def __init__(self, features=74, assays=12):
        super().__init__()
        self.first, self.second = Layer(features), Layer(WIDTH)
        self.pools = nn.ModuleList([dgl.nn.WeightAndSum(WIDTH), dgl.nn.MaxPooling()])
        self.head = nn.Sequential(
            nn.Linear(2 * WIDTH, 128), nn.ReLU(), nn.BatchNorm1d(128), nn.Linear(128, assays)
        )

    def forward(self, g):
        h = self.second(g, self.first(g, g.ndata["atom"]))
        return self.head(torch.cat([pool(g, h) for pool in self.pools], 1))


def cap_memory(device):
    if device.type == "mps":
        torch.mps.set_per_process_memory_fraction(MEMORY_CAP / torch.mps.recommended_max_memory())
    elif device.type != "cpu":
        module = torch.get_device_module(device)
        total = module.get_device_properties(device).total_memory
        module.set_per_process_memory_fraction(min(1.0, MEMORY_CAP / total), device.index)


def train(molecules, device, epochs):
    """The model, and the molecules that it learnt from each second."""
    model = Toxicity().to(device)
    optimizer = torch.optim.Adam(model.parameters(), 1e-3)
    loader = dgl.dataloading.GraphDataLoader(molecules, batch_size=128, shuffle=True)
    seconds = []
    for _ in (progress := trange(epochs, unit="epoch", leave=False, disable=None)):
        start = time.perf_counter()
        for g, *labels in loader:
            # On mps, a tensor's own `to` would wait for the step before.
            outcomes, measured = (dgl.backend.copy_to(part, device) for part in labels)
            scores = model(g.to(device))
            loss = nn.functional.binary_cross_entropy_with_logits(scores, outcomes, measured)
            optimizer.zero_grad()
            loss.backward()
            optimizer.step()
        progress.set_postfix(loss=loss.item())  # which waits for the device
        seconds.append(time.perf_counter() - start)
    return model, len(molecules) / statistics.mean(seconds[1:] or seconds)


@torch.no_grad()
def roc_auc(model, molecules, device):
    """How often a toxic molecule scores above a harmless one: the mean over the assays."""
    (batch,) = dgl.dataloading.GraphDataLoader(molecules, batch_size=len(molecules))
    g, outcomes, measured = batch
    areas = []
    for scores, toxic, known in zip(model.eval()(g.to(device)).cpu().T, outcomes.T, measured.T):
        above = scores[known * toxic == 1].unsqueeze(1) - scores[known * (1 - toxic) == 1]
        areas.append((above.sign().mean().item() + 1) / 2)
    return statistics.mean(areas)


def main(arguments=None):
    parser = common.make_parser(__doc__, epochs=10)
    parser.add_argument("--cpu-epochs", type=int, default=2, help="to compare a GPU with")
    options = parser.parse_args(arguments)
    training, test = tox21.load()
    cap_memory(options.device)

    scores, speeds = [], []
    for seed in common.seeds(options.seeds):
        model, speed = train(training, options.device, options.epochs)
        scores.append(roc_auc(model, test, options.device))
        speeds.append(speed)
        print(f"seed {seed}: test ROC-AUC {scores[-1]:.3f}, {speed:,.0f} molecules/s")
    score, speed = statistics.mean(scores), statistics.mean(speeds)
    print(f"{options.device}: mean ROC-AUC {score:.3f}, {speed:,.0f} molecules/s")
    if options.device.type != "cpu" and options.cpu_epochs:
        on_cpu = train(training, "cpu", options.cpu_epochs)[1]
        print(f"cpu, {torch.get_num_threads()} threads: {on_cpu:,.0f} molecules/s")
        print(f"{options.device} is {speed / on_cpu:.2f}x the CPU")
    return score


if __name__ == "__main__":
    main()
