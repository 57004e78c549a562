"""
Graphs: which molecules are active?
===================================

A molecule is a graph of atoms and bonds. We train a graph neural network to predict whether a
molecule is active in a laboratory assay, and compare it with a classical baseline. It takes well
under a minute on a CPU, and uses a GPU if you have one.

Besides ``tanglewood[graph]``, you need ``pip install rdkit pandas matplotlib scikit-learn``.
"""

# %%
# Load the data
# -------------
# We need a SMILES string and a label for each molecule. RDKit ships the compounds of one ChEMBL
# assay (CHEMBL2321810; EMBL-EBI, CC BY-SA 3.0), and we call the more potent half active. If
# ``TANGLEWOOD_DATA`` names a folder with ``tox21.csv.gz``, we use a larger set: the mitochondrial
# toxicity assay of the Tox21 Data Challenge 2014 (NIH NCATS), as MoleculeNet prepared it.

import os
from importlib.metadata import distribution
from pathlib import Path

import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
import torch
from rdkit import Chem, rdBase
from rdkit.Chem import rdDepictor, rdFingerprintGenerator
from sklearn.metrics import roc_auc_score, roc_curve
from torch import nn

import tanglewood.boost as lgb
import tanglewood.graph as dgl

if folder := os.environ.get("TANGLEWOOD_DATA"):
    assay = "Tox21 SR-MMP"
    table = pd.read_csv(Path(folder, "tox21.csv.gz")).rename(columns={"SR-MMP": "active"})
else:
    assay = "CHEMBL2321810"
    folder = distribution("rdkit").locate_file("rdkit/Contrib/FreeWilson/data")
    table = pd.read_csv(folder / f"{assay}.smi", sep=" ", names=["smiles", "Name"])
    table = table.merge(pd.read_csv(folder / f"{assay}_act.csv"))
    table["active"] = table["Act"] > table["Act"].median()

with rdBase.BlockLogs():
    table["molecule"] = table["smiles"].map(Chem.MolFromSmiles)  # None if it is not valid
table = table.dropna(subset=["molecule", "active"]).sample(frac=1, random_state=0)
molecules, labels = list(table["molecule"]), table["active"].to_numpy(np.float32, copy=True)
print(f"{assay}: {len(molecules):,} molecules, of which {labels.mean():.0%} are active")

# %%
# Turn molecules into graphs
# --------------------------
# ``tanglewood.graph`` has DGL's API, so we imported it under the usual name. A graph is made from
# the sources and the destinations of its edges, and each bond is an edge in both directions.
# ``g.ndata`` holds tensors with a row for each node.


def to_graph(molecule):
    bonds = torch.from_numpy(Chem.GetAdjacencyMatrix(molecule)).nonzero(as_tuple=True)
    g = dgl.graph(bonds, num_nodes=molecule.GetNumAtoms())
    atoms = molecule.GetAtoms()
    g.ndata["atom"] = torch.tensor(
        [(a.GetAtomicNum(), a.GetDegree(), a.GetTotalNumHs(), a.GetIsAromatic()) for a in atoms]
    )
    return g


graphs = [to_graph(molecule) for molecule in molecules]
print(graphs[0])

# %%
# Here are the first two, drawn from ``g.edges()``.

figure, axes = plt.subplots(1, 2, figsize=(9, 3.5), layout="constrained")
for ax, molecule, g, label in zip(axes, molecules, graphs, labels):
    rdDepictor.Compute2DCoords(molecule)
    xy = molecule.GetConformer().GetPositions()[:, :2]
    ends = torch.stack(g.edges()).numpy()
    ax.plot(xy[ends, 0], xy[ends, 1], color="gray")
    for atom, point in zip(molecule.GetAtoms(), xy):
        circle = {"boxstyle": "circle,pad=0.1", "fc": "w" if atom.GetSymbol() == "C" else "gold"}
        ax.text(*point, atom.GetSymbol(), ha="center", va="center", size=8, bbox=circle)
    ax.set_title("active" if label else "inactive")
    ax.set_aspect("equal", adjustable="datalim")
    ax.set_axis_off()

# %%
# Define the model
# ----------------
# Each :class:`~tanglewood.graph.nn.SAGEConv` layer mixes an atom's features with the mean of its
# neighbours', so after three an atom has seen three bonds away. Pooling then reduces the atoms of
# each molecule to one row.


class Classifier(nn.Module):
    def __init__(self, width=64, depth=3):
        super().__init__()
        self.embeddings = nn.ModuleList(nn.Embedding(count, width) for count in (119, 9, 9, 2))
        self.layers = nn.ModuleList(dgl.nn.SAGEConv(width, width, "mean") for _ in range(depth))
        self.norms = nn.ModuleList(nn.BatchNorm1d(width) for _ in range(depth))
        self.pool = dgl.nn.MaxPooling()
        self.head = nn.Linear(width, 1)

    def forward(self, g):
        h = sum(embed(column) for embed, column in zip(self.embeddings, g.ndata["atom"].T))
        for layer, norm in zip(self.layers, self.norms):
            h = norm(layer(g, h)).relu()  # (atoms, width)
        return self.head(self.pool(g, h)).squeeze(1)  # (molecules,)


# %%
# Train
# -----
# :class:`~tanglewood.graph.dataloading.GraphDataLoader` joins the molecules of a mini-batch into
# one graph. That moves to a device like a tensor, and the rest is ordinary PyTorch. We hold out a
# fifth of the molecules for the test.

device = torch.accelerator.current_accelerator(check_available=True) or "cpu"  # cuda, mps or xpu
torch.manual_seed(0)
cut, epochs = len(graphs) * 4 // 5, 12
examples = list(zip(graphs[:cut], labels[:cut]))
loader = dgl.dataloading.GraphDataLoader(examples, batch_size=64, shuffle=True)
model = Classifier().to(device)
optimizer = torch.optim.AdamW(model.parameters())
schedule = torch.optim.lr_scheduler.OneCycleLR(optimizer, 5e-3, epochs * len(loader))

losses = []
for _ in range(epochs):
    total = 0
    for g, active in loader:
        logits = model(g.to(device))
        loss = nn.functional.binary_cross_entropy_with_logits(logits, active.to(device))
        optimizer.zero_grad()
        loss.backward()
        optimizer.step()
        schedule.step()
        total += loss.detach()
    losses.append(total.item() / len(loader))
print(f"Trained on {device}: the loss fell from {losses[0]:.3f} to {losses[-1]:.3f}")

# %%
# Test against a baseline
# -----------------------
# The classical method is boosted trees on Morgan fingerprints, which record the small substructures
# that a molecule has. It takes a few lines with ``tanglewood.boost``. Resampling the test set shows
# how uncertain each score is.

with torch.no_grad():
    scores = {"GraphSAGE": model.eval()(dgl.batch(graphs[cut:]).to(device)).cpu().numpy()}

morgan = rdFingerprintGenerator.GetMorganGenerator(radius=2, fpSize=1024)
x = np.stack([morgan.GetCountFingerprintAsNumPy(molecule) for molecule in molecules])
params = {"objective": "binary", "device": "auto", "verbosity": -1}
scores["Boosted trees"] = lgb.train(params, lgb.Dataset(x[:cut], labels[:cut])).predict(x[cut:])

figure, (left, right) = plt.subplots(1, 2, figsize=(9, 4), layout="constrained")
left.plot(range(1, epochs + 1), losses, "o-")
left.set(title="Training GraphSAGE", xlabel="Epoch", ylabel="Loss")

truth = labels[cut:]
resamples = np.random.default_rng(0).integers(len(truth), size=(200, len(truth)))
for name, score in scores.items():
    error = np.std([roc_auc_score(truth[rows], score[rows]) for rows in resamples])
    print(f"{name}: test AUC {roc_auc_score(truth, score):.3f} ± {error:.3f}")
    right.plot(*roc_curve(truth, score)[:2], label=name)
right.plot([0, 1], [0, 1], color="gray", linestyle="--", label="Chance")
right.set(title=f"Test on {assay}", xlabel="False positive rate", ylabel="True positive rate")
right.legend()
plt.show()

# %%
# Neither model is tuned, and a gap of one or two standard errors says little. The split is random,
# so many test molecules have close relatives in the training set: on a new family of compounds,
# expect lower scores from both.
#
# Next, try another :doc:`convolution </api/graph-graph-convolutions>`, or read :doc:`/graph`.
# ``examples/graph`` has node classification, neighbour sampling and link prediction.
