"""Tiny made-up data sets, each as the files that its publisher offers."""

import io
import json
import pickle
from collections import defaultdict

import numpy as np
import scipy.sparse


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
