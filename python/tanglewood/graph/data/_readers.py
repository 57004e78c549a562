"""Readers of the formats in which one graph, with a class for each node, is published."""

from itertools import chain
from pathlib import Path
from typing import Any

import numpy as np
import torch
from torch import Tensor

from tanglewood.graph import transforms
from tanglewood.graph.convert import from_scipy, graph
from tanglewood.graph.data._raw import read_integers, read_json, read_rows, reading, whole
from tanglewood.graph.heterograph import DGLGraph

PARTS = "train", "val", "test"


def mask(ids: Any, count: int) -> Tensor:
    marks = np.zeros(count, bool)
    marks[ids] = True
    return torch.from_numpy(marks)


def renumbered(g: DGLGraph) -> DGLGraph:
    """With neighbours' ids close together, in the order that DGL gives several of its sets."""
    return transforms.reorder_graph(g, "rcmk", "dst", store_ids=False)


def geom_gcn(folder: Path, name: str) -> DGLGraph:
    """Lines of a node's id, features and class; lines of edges; and ten files of masks."""
    path = folder / "out1_node_feature_label.txt"
    rows = read_rows(path, columns=3)
    with reading(path):
        rows = rows if rows[0][0].isdigit() else rows[1:]
        ids, labels = whole(np.array([row[::2] for row in rows], float)).T
        if not np.array_equal(np.sort(ids), np.arange(len(ids))):
            raise ValueError(f"its ids must be those from 0 to {len(ids) - 1}")
        order = ids.argsort()
        values = [rows[i][1].split(",") for i in order]
        if name == "actor":  # which lists the features that are 1
            words = np.array([*chain(*values)], np.int64)
            features = np.zeros((len(ids), words.max() + 1), np.float32)
            features[np.arange(len(ids)).repeat([len(own) for own in values]), words] = 1
        else:
            features = np.array(values, np.float32)
    dst, src = read_integers(folder / "out1_graph_edges.txt", 2, header=True).T
    g = graph((src, dst), num_nodes=len(ids))
    g.ndata.update(feat=torch.from_numpy(features), label=torch.from_numpy(labels[order]))
    splits = [dict(np.load(folder / f"{name}_split_0.6_0.2_{i}.npz")) for i in range(10)]
    for key in (f"{part}_mask" for part in PARTS):
        g.ndata[key] = torch.from_numpy(np.stack([split[key] for split in splits], 1)).bool()
    return g


def heterophilous(folder: Path, name: str) -> DGLGraph:
    """Arrays of edges, features, classes and masks."""
    with np.load(folder / f"{name}.npz") as stored:
        labels = torch.from_numpy(stored["node_labels"])
        g = transforms.to_bidirected(graph(tuple(stored["edges"].T), num_nodes=len(labels)))
        g.ndata.update(feat=torch.from_numpy(stored["node_features"]), label=labels)
        for part in PARTS:
            g.ndata[f"{part}_mask"] = torch.from_numpy(stored[f"{part}_masks"].T).contiguous()
    return g


def gnn_benchmark(folder: Path, name: str) -> DGLGraph:
    """The parts of CSR matrices. The names that lie beside them are pickles, and stay unread."""
    import scipy.sparse

    with np.load(folder / f"{name}.npz") as stored:

        def sparse(prefix: str) -> Any:
            parts = tuple(stored[f"{prefix}_{part}"] for part in ("data", "indices", "indptr"))
            return scipy.sparse.csr_matrix(parts, shape=stored[f"{prefix}_shape"])

        def dense(prefix: str, otherwise: str) -> Tensor:
            is_sparse = f"{prefix}_data" in stored
            return torch.from_numpy(sparse(prefix).toarray() if is_sparse else stored[otherwise])

        g = transforms.to_bidirected(from_scipy(sparse("adj")))
        g.ndata["feat"] = dense("attr", "attr_matrix").float()
        g.ndata["label"] = dense("labels", "labels").long()
    return renumbered(g)


def graphsaint(folder: Path, name: str) -> DGLGraph:
    """A sparse matrix, an array of features, and the classes and the split in JSON."""
    import scipy.sparse

    g = from_scipy(scipy.sparse.load_npz(folder / "adj_full.npz"))
    g.ndata["feat"] = torch.from_numpy(np.load(folder / "feats.npy")).float()
    classes, roles = read_json(folder / "class_map.json"), read_json(folder / "role.json")
    known = np.array(list(classes.values()), np.int64)
    labels = np.full((g.num_nodes(), *known.shape[1:]), -1)
    labels[np.array(list(classes), np.int64)] = known
    g.ndata["label"] = torch.from_numpy(labels)
    for part in PARTS:
        g.ndata[f"{part}_mask"] = mask(roles[part[:2]], g.num_nodes())
    return g


def wiki_cs(folder: Path, name: str) -> DGLGraph:
    """One JSON object, with a list of links for each node."""
    stored = read_json(folder / "data.json")
    links = stored["links"]
    src = np.arange(len(links)).repeat([len(own) for own in links])
    g = graph((src, np.array([*chain(*links)], np.int64)), num_nodes=len(links))
    g = transforms.to_bidirected(g)
    g.ndata["feat"] = torch.tensor(stored["features"], dtype=torch.float32)
    g.ndata["label"] = torch.tensor(stored["labels"], dtype=torch.int64)
    for part in ("train", "val", "stopping"):
        g.ndata[f"{part}_mask"] = torch.tensor(stored[f"{part}_masks"]).bool().T.contiguous()
    g.ndata["test_mask"] = torch.tensor(stored["test_mask"]).bool()
    return renumbered(g)
