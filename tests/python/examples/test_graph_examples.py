"""The graph examples learn. The slow tests train them in full, to the scores that DGL reaches."""

import importlib
import re
import subprocess
import sys
from pathlib import Path

import pytest
import torch

FOLDER = Path(__file__).parents[3] / "examples" / "graph"
SAMPLING = {"whole": "", "sampled": "--sampled"}


@pytest.fixture
def example(data, monkeypatch):
    monkeypatch.syspath_prepend(FOLDER)
    return importlib.import_module


@pytest.fixture
def run(example, device):
    return lambda name, options: example(name).main([*options.split(), "--device", device])


@pytest.mark.parametrize("model", ["gcn", "sage", "gat"])
@pytest.mark.parametrize("how", SAMPLING)
def test_citations_start_to_learn(model, how, run):
    # The commonest topic is that of 32% of the test papers.
    assert run("citations", f"--model {model} {SAMPLING[how]} --epochs 40") > 0.6


def test_a_seed_gives_its_score_again(example):
    options = ["--sampled", "--epochs=20", "--seeds=3", "--device=cpu"]
    assert example("citations").main(options) == example("citations").main(options)


@pytest.mark.slow
@pytest.mark.parametrize(("model", "score"), [("gcn", 0.809), ("sage", 0.805), ("gat", 0.821)])
@pytest.mark.parametrize("how", SAMPLING)
def test_citations_score_as_in_dgl(model, score, how, run):
    assert run("citations", f"--model {model} {SAMPLING[how]} --seeds 3") > score - 0.012


@pytest.mark.parametrize("model", ["basis", "bdd", "rgat"])
@pytest.mark.parametrize("options", ["--epochs 8", "--sampled --epochs 2"])
def test_relations_start_to_learn(model, options, run):
    # Guessing scores about 0.06.
    assert run("relations", f"--model {model} {options}") > 0.15


@pytest.mark.slow
@pytest.mark.parametrize("model", ["basis", "bdd", "rgat"])
@pytest.mark.parametrize("options", ["", "--sampled --epochs 30"])
def test_relations_are_learnt(model, options, run):
    assert run("relations", f"--model {model} {options}") > 0.75


def test_molecules_start_to_learn(example, device):
    molecules, (training, test) = example("molecules"), example("tox21").load()
    torch.manual_seed(0)
    model, _ = molecules.train(training[:3072], device, epochs=1)
    assert molecules.roc_auc(model, test, device) > 0.6


@pytest.mark.slow
def test_molecules_score_as_in_dgl(example, device):
    # In a process of its own, since it caps the memory of the GPU.
    command = [sys.executable, FOLDER / "molecules.py", "--seeds=3", f"--device={device}"]
    output = subprocess.run(command, capture_output=True, text=True, check=True).stdout
    assert float(re.search(r"mean ROC-AUC ([\d.]+)", output)[1]) > 0.815 - 0.012


@pytest.mark.slow
@pytest.mark.skipif(not importlib.util.find_spec("rdkit"), reason="RDKit reads the molecules")
def test_molecules_from_smiles_are_the_stored_ones(example, data):
    def summary(g, outcomes, measured):
        atoms = torch.cat([g.ndata["atom"], g.in_degrees().unsqueeze(1)], 1)
        return sorted(atoms.tolist()), (outcomes * measured).tolist(), measured.tolist()

    tox21 = example("tox21")
    stored = tox21.from_arrays(example("common").stored("tox21"))
    for ours, theirs in zip(tox21.from_smiles(data / "tox21.csv.gz"), stored, strict=True):
        assert summary(*ours) == summary(*theirs)


def test_two_processes_under_torchrun(data, device):
    torchrun = [sys.executable, "-m", "torch.distributed.run", "--standalone", "--nproc-per-node=2"]
    command = [*torchrun, FOLDER / "distributed.py", "--epochs=15", f"--device={device}"]
    output = subprocess.run(command, capture_output=True, text=True, check=True, timeout=300).stdout
    assert float(re.search(r"2 processes: test accuracy ([\d.]+)", output)[1]) > 0.5
