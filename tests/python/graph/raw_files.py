"""Tiny made-up data sets, each as the files that its publisher offers."""

import gzip
import io
import json
import pickle
from collections import defaultdict

import numpy as np
import scipy.io
import scipy.sparse
import torch


def written(save, *values, **named):
    file = io.BytesIO()
    save(file, *values, **named)
    return file.getvalue()


def citations(name, papers=520):
    """A ring, in which paper i has class i % 3 and the words 0 and 1 + i % 4."""
    words, classes = np.eye(5)[1 + np.arange(papers) % 4], np.eye(3)[np.arange(papers) % 3]
    words[:, 0], tested = 1, [papers - 1, papers - 3, papers - 2]
    parts = {"graph": defaultdict(list, {i: [(i + 1) % papers] for i in range(papers)})}
    for prefix, rows in (("", range(6)), ("all", range(papers - 3)), ("t", tested)):
        parts[f"{prefix}x"] = scipy.sparse.csr_matrix(words[rows])
        parts[f"{prefix}y"] = classes[rows]
    files = {f"ind.{name}.{part}": pickle.dumps(value, 2) for part, value in parts.items()}
    return files | {f"ind.{name}.test.index": "\n".join(map(str, tested))}


def reddit():
    matrix = scipy.sparse.coo_matrix(([1, 1, 1], ([0, 1, 2], [1, 2, 0])))
    posts = {"feature": np.eye(3), "label": [4, 5, 6], "node_types": np.array([3, 1, 2])}
    return {
        "reddit_graph.npz": written(scipy.sparse.save_npz, matrix),
        "reddit_data.npz": written(np.savez, **posts),
    }


def proteins():
    links = [{"source": u, "target": v} for u, v in ((0, 1), (1, 0), (4, 2), (2, 3), (3, 3))]
    stored = {"directed": True, "multigraph": False, "graph": {}, "links": links}
    return {
        "valid_graph.json": json.dumps(stored | {"nodes": [{"id": i} for i in range(5)]}),
        "valid_feats.npy": written(np.save, np.arange(10.0).reshape(5, 2)),
        "valid_labels.npy": written(np.save, np.eye(5)),
        "valid_graph_id.npy": written(np.save, np.array([21, 21, 22, 22, 22])),
    }


def triples():
    return {
        "entities.dict": "0\ta\n1\tb\n2\tc\n",
        "relations.dict": "0\tnear\n1\tfar\n",
        "train.txt": "a\tnear\tb\nc\tfar\ta\n",
        "valid.txt": "b\tnear\tc\n",
        "test.txt": "a\tfar\tc\n",
    }


def institute():
    def person(i):
        return f"http://www.aifb.uni-karlsruhe.de/Personen/viewPersonOWL/id{i}"

    group = "http://www.aifb.uni-karlsruhe.de/Forschungsgruppen/viewOWL/id9"
    facts = [(1, "name", '"A"'), (2, "name", '"B"'), (1, "affiliation", f"<{group}>")]
    lines = (f"<{person(i)}> <http://swrc.ontoware.org/ontology#{r}> {o} .\n" for i, r, o in facts)
    return {
        "aifb_stripped.nt": "".join(lines),
        "trainingSet.tsv": f"person\tid\tlabel\n{person(2)}\t2\tfirst\n",
        "testSet.tsv": f"person\tid\tlabel\n{person(1)}\t1\tsecond\n",
    }


def gin():
    return {"dataset/MUTAG/MUTAG.txt": "2\n2 2\n5 1 1\n3 1 0\n3 0\n3 2 1 2\n3 1 0\n4 1 0\n"}


def dortmund():
    parts = {
        "A": "1, 2\n2, 1\n3, 5\n4, 3\n",
        "graph_indicator": "1\n1\n2\n2\n2\n",
        "graph_labels": "2\n1\n",
        "node_labels": "1\n2\n2\n1\n1\n",
    }
    return {f"TINY/TINY_{part}.txt": text for part, text in parts.items()}


def qm9():
    return written(
        np.savez,
        n_node=[1, 2],
        n_edge=[0, 2],
        src=[0, 1],
        dst=[1, 0],
        node_pos=np.eye(3),
        node_attr=np.ones((3, 11)),
        edge_attr=np.ones((2, 4)),
        targets=np.arange(38.0).reshape(2, 19),
    )


def lines(rows, separator):
    return "".join(separator.join(map(str, row)) + "\n" for row in rows)


class Papers:
    """One graph in each format. Node i has class i % 3, and lies in part (i + s) % 3 of split s."""

    def __init__(self, ends=None, features=None, labels=None):
        self.ends = np.array([[0, 1, 1, 3, 4, 2], [1, 0, 2, 3, 2, 5]]) if ends is None else ends
        self.features = np.tri(6, dtype=np.float32) if features is None else features
        self.count = len(self.features)
        self.labels = np.arange(self.count) % 3 if labels is None else labels
        parts = (np.arange(self.count) + np.arange(10)[:, None]) % 3
        self.masks = {name: parts == i for i, name in enumerate(("train", "val", "test"))}
        entries = np.ones(self.ends.shape[1]), tuple(self.ends)
        self.matrix = scipy.sparse.csr_matrix(entries, shape=(self.count, self.count))

    def geom_gcn(self, name):
        values = [x.nonzero()[0] if name == "actor" else x for x in self.features]
        nodes = [(i, ",".join(map(str, x)), y) for i, (x, y) in enumerate(zip(values, self.labels))]
        nodes = nodes[::-1] if name == "actor" else nodes
        files = {
            "out1_node_feature_label.txt": lines([("node_id", "feature", "label"), *nodes], "\t"),
            "out1_graph_edges.txt": lines([("node_id", "node_id"), *self.ends.T], "\t"),
        }
        for i in range(10):
            masks = {f"{part}_mask": x[i].astype(np.uint8) for part, x in self.masks.items()}
            files[f"{name}_split_0.6_0.2_{i}.npz"] = written(np.savez, **masks)
        return files

    def heterophilous(self):
        masks = {f"{part}_masks": x for part, x in self.masks.items()}
        nodes = {"node_features": self.features, "node_labels": self.labels}
        return written(np.savez, edges=self.ends.T, **nodes, **masks)

    def gnn_benchmark(self, name):
        arrays = {"labels": self.labels.astype(np.int32), "idx_to_class": np.array({0: "a"})}
        for prefix, x in ("adj", self.matrix), ("attr", scipy.sparse.csr_matrix(self.features)):
            for part in ("data", "indices", "indptr", "shape"):
                arrays[f"{prefix}_{part}"] = getattr(x, part)
        return {f"{name}.npz": written(np.savez, **arrays)}

    def graphsaint(self, one_hot=False):
        labels = np.eye(self.labels.max() + 1, dtype=int)[self.labels] if one_hot else self.labels
        roles = {part[:2]: x[0].nonzero()[0].tolist() for part, x in self.masks.items()}
        return {
            "adj_full.npz": written(scipy.sparse.save_npz, self.matrix),
            "feats.npy": written(np.save, self.features.astype(np.float64)),
            "class_map.json": json.dumps(dict(reversed([*enumerate(labels.tolist())]))),
            "role.json": json.dumps(roles),
        }

    def wiki_cs(self):
        train, val, test = (x.tolist() for x in self.masks.values())
        stored = {"features": self.features.tolist(), "labels": self.labels.tolist()}
        stored |= {"train_masks": train, "val_masks": val, "stopping_masks": val}
        stored |= {"test_mask": test[0], "links": self.matrix.tolil().rows.tolist()}
        return {"data.json": json.dumps(stored)}

    def fraud(self, name):
        relations = ("rsr", "rtr", "rur") if name == "yelp" else ("upu", "usu", "uvu")
        matrices = self.matrix, self.matrix.T, self.matrix + self.matrix.T
        stored = {f"net_{r}": matrix.tocsc() for r, matrix in zip(relations, matrices)}
        stored["features"] = scipy.sparse.csc_matrix(self.features.astype(np.float64))
        stored["label"] = (self.labels[None] % 2).astype(np.float64)
        return {
            "YelpChi.mat" if name == "yelp" else "Amazon.mat": written(scipy.io.savemat, stored)
        }


def fake_news():
    arrays = {"graph_labels": [1, 0, 1], "node_graph_id": [0, 0, 1, 1, 1, 2, 2]}
    arrays |= {"train_idx": [2], "val_idx": [0], "test_idx": [1]}
    files = {f"{name}.npy": written(np.save, values) for name, values in arrays.items()}
    for name, width in ("profile", 2), ("spacy", 3):
        matrix = scipy.sparse.csr_matrix(np.tri(7, width))
        files[f"new_{name}_feature.npz"] = written(scipy.sparse.save_npz, matrix)
    return files | {"A.txt": "0, 1\n2, 4\n2, 3\n5, 6\n"}


def ratings_in_time():
    days = 0, 3, 15, 29, 43
    rows = [(i + 1, i + 2, i - 2, 1289241911.5 + day * 86400) for i, day in enumerate(days)]
    return gzip.compress(lines(rows, ",").encode(), mtime=0)


def events(step):
    rows = [(i, 10 + i, i + 1, time * step, 0) for i, time in enumerate((2, 2, 3, 5))]
    return {"valid.txt": lines(rows, "\t")}


def coulomb_matrices():
    matrices = np.zeros((2, 3, 3), np.float32)
    matrices[0, :2, :2], matrices[1] = [[5, 1], [1, 7]], 2
    return written(scipy.io.savemat, {"X": matrices, "T": np.arange(28.0).reshape(2, 14)})


def atoms():
    places = np.array([[0, 0, 0], [1, 0, 0], [0, 0, 0], [0, 3, 0], [0, 6, 0]], np.float32)
    return written(np.savez, N=[2, 3], R=places, Z=[1, 1, 6, 8, 1], mu=[0.5, 1.5], gap=[2.0, 3.0])


def two_motifs():
    matrices = np.stack([np.eye(3)[::-1], 1 - np.eye(3)]).astype(np.float32)
    return pickle.dumps((matrices, np.full((2, 3, 10), 0.1, np.float32), np.eye(2)))


def superpixels(stem, colours, sizes=(3, 12)):
    rng = np.random.RandomState(0)
    images = [
        (rng.rand(n, colours).astype("f4"), 28 * rng.rand(n, 2).astype("f4"), []) for n in sizes
    ]
    labels = np.arange(len(sizes), dtype=np.int32) + 4
    return {f"superpixels/{stem}_test.pkl": pickle.dumps((labels, images), 2)}


def scenes(stem, edges, classes):
    ends = torch.tensor([[0, 1], [1, 0]])
    features = torch.arange(42.0, dtype=torch.float64).view(14, 3).T, torch.ones(3, 2)[1:]
    images = [(*features, ends, torch.tensor(classes)) for _ in range(2)]
    return {f"{stem}_superpixels_{edges}/val.pickle": pickle.dumps(images)}


def peptides():
    """One table for both sets, and the split."""
    measures = [f"{of}_{x}" for of in ("Inertia_mass", "Inertia_valence", "length") for x in "abc"]
    rows = [("smiles", "labels", *measures, "Spherocity", "Plane_best_fit")]
    for i, smiles in enumerate(("CC(N)C(=O)O", "NCC(=O)O", "N")):
        rows.append((smiles, f'"{[int(i == j) for j in range(10)]}"', *np.arange(1.0, 12) * i))
    split = {part: np.array([i]) for i, part in enumerate(("test", "train", "val"))}
    return gzip.compress(lines(rows, ",").encode(), mtime=0), pickle.dumps(split)


def films(name):
    """Users 3, 1 and 4 rate the films 30, 10, 20 and 50, each with (user + film / 10) % 5 + 1."""
    ratings = [
        (u, m, (u + m // 10) % 5 + 1, 978300760) for u in (3, 1, 4) for m in (30, 10, 20, 50)
    ]
    files = {"movie_feat.pkl": pickle.dumps(torch.eye(4, dtype=torch.float64))}
    movies = [(m, 'Les "Misérables" (1995)', "Drama") for m in (10, 20, 30, 40, 50)]
    if name == "ml-100k":
        users = [(u, 10 * u, "MF"[u % 2], "writer", "T8H1N") for u in (1, 2, 3, 4)]
        files["u.item"] = lines([(*m, "", "", *[0] * 19) for m in movies], "|").encode("latin1")
        files["u.user"] = lines(users, "|")
        files |= {"u1.base": lines(ratings[:8], "\t"), "u1.test": lines(ratings[8:], "\t")}
    else:
        files["users.dat"] = lines(
            [(u, "MF"[u % 2], 10 * u, u, "02460") for u in (1, 2, 3, 4)], "::"
        )
        files["movies.dat"] = lines(movies, "::").encode("latin1")
        files["ratings.dat"] = lines(ratings, "::")
    return {f"{name}/{file}": content for file, content in files.items()}


def sentiments():
    trees = "(3 (2 A) (4 (3 fine) (2 café)))\n(1 (2 8\u00a01\\/2) (0 dull))\n"
    return {"train.txt": trees, "vocab.txt": "a\ncafé\nfine\n8\n"}


def two_classes():
    matrices = [scipy.sparse.coo_matrix(np.eye(2)), scipy.sparse.coo_matrix(np.ones((3, 1)))]
    return {
        "graphs.txt": "graph 0\n0 1\n1 0\ngraph 1\n0 2\n",
        "labels.txt": "graph 0\n0\n1\ngraph 1\n1\n1\n0\n",
        "pmpds.pkl": pickle.dumps(matrices, 2),
    }
