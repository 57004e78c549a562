"""The options that the examples share, and the data that they learn from.

A data set is read from the folder that TANGLEWOOD_DATA names, or else downloaded.
"""

import argparse
import os
from pathlib import Path

import numpy as np
import torch

import tanglewood.graph as dgl


def best_device():
    return torch.accelerator.current_accelerator(check_available=True) or torch.device("cpu")


def make_parser(description, epochs):
    parser = argparse.ArgumentParser(
        description=description, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("--device", type=torch.device, default=best_device())
    parser.add_argument("--epochs", type=int, default=epochs)
    parser.add_argument("--seeds", type=int, default=1, help="how many times to train")
    return parser


def seeds(count):
    for seed in range(count):
        torch.manual_seed(seed)
        dgl.seed(seed)
        np.random.seed(seed)  # which orders the batches of a DataLoader
        yield seed


def stored(name):
    """The arrays of a data set as tensors, or None without a folder of data."""
    folder = os.environ.get("TANGLEWOOD_DATA")
    if not folder:
        return None
    with np.load(Path(folder, f"{name}.npz")) as file:
        numeric = {key: array for key, array in file.items() if array.dtype.kind in "biuf"}
    return {key: torch.from_numpy(array.astype(np.int64)) for key, array in numeric.items()}


def load_cora():
    """Papers and their citations (Sen et al., 2008), and the ids to train and to test on."""
    if (arrays := stored("cora")) is None:
        g = dgl.data.CoraGraphDataset(verbose=False)[0]
        return g, *(g.ndata[f"{part}_mask"].nonzero().flatten() for part in ("train", "test"))
    g = dgl.graph((arrays["src"], arrays["dst"]), num_nodes=int(arrays["num_nodes"]))
    g.ndata["feat"] = arrays["feat"] / arrays["feat"].sum(1, keepdim=True)
    g.ndata["label"] = arrays["label"]
    return g, arrays["train_idx"], arrays["test_idx"]


def load_triples():
    """Rows of head, relation and tail: to train, to validate and to test.

    The folder of data has UMLS (US National Library of Medicine; Kok and Domingos, 2007), and the
    download is FB15k-237 (Toutanova and Chen, 2015).
    """
    if (arrays := stored("umls")) is not None:
        return arrays["train"], arrays["valid"], arrays["test"]
    g = dgl.data.FB15k237Dataset(reverse=False, verbose=False)[0]
    heads, tails = g.edges()
    triples = torch.stack([heads, g.edata["etype"], tails], 1)
    return tuple(triples[g.edata[f"{part}_mask"]] for part in ("train", "val", "test"))
