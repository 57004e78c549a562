"""A package built on DGL runs unchanged, in a process of its own that has the alias."""

import importlib.util
import subprocess
import sys

import pytest

TRAINING = """
import sys
import dgl, pandas, torch
from dgllife.data import MoleculeCSVDataset
from dgllife.model import GCNPredictor
from dgllife.utils import CanonicalAtomFeaturizer, Meter, RandomSplitter, SMILESToBigraph

table, device, molecules, width, epochs = sys.argv[1:3] + [int(word) for word in sys.argv[3:]]
torch.manual_seed(0)
to_graph = SMILESToBigraph(add_self_loop=True, node_featurizer=CanonicalAtomFeaturizer())
rows = pandas.read_csv(table).sample(molecules, random_state=0, ignore_index=True)
for load in (False, True):
    data = MoleculeCSVDataset(rows, to_graph, None, None, "smiles", "graphs.bin", load=load)
train, _, test = RandomSplitter.train_val_test_split(data, 0.8, 0, 0.2, random_state=0)
model = GCNPredictor(74, [width, width], n_tasks=12).to(device)
optimizer = torch.optim.Adam(model.parameters(), 0.001)

def predictions(part, size):
    for _, *batch in dgl.dataloading.GraphDataLoader(part, batch_size=size, shuffle=True):
        g, labels, known = (item.to(device) for item in batch)
        yield model(g, g.ndata["h"]), labels, known

for _ in range(epochs):
    for logits, labels, known in predictions(train, 64):
        optimizer.zero_grad()
        torch.nn.functional.binary_cross_entropy_with_logits(logits, labels, known).backward()
        optimizer.step()
model.eval()
meter = Meter()
for batch in predictions(test, 256):
    meter.update(*batch)
print(meter.compute_metric("roc_auc_score", "mean"))
"""


@pytest.mark.parametrize(
    ("molecules", "width", "epochs", "floor"),
    [(2000, 64, 8, 0.7), pytest.param(7831, 400, 10, 0.79, marks=pytest.mark.slow)],
)
def test_dgllifes_gcn_learns_tox21(data, device, tmp_path, molecules, width, epochs, floor):
    if not all(map(importlib.util.find_spec, ("dgllife", "rdkit"))):
        pytest.skip("could not import dgllife and rdkit")
    (tmp_path / "train.py").write_text(TRAINING)
    arguments = map(str, (data.resolve() / "tox21.csv.gz", device, molecules, width, epochs))
    command = [sys.executable, "-m", "tanglewood", "run", "train.py", *arguments]
    done = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    assert float(done.stdout.split()[-1]) > floor, done.stdout
