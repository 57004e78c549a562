"""Graph files of version 1 and pickles, which these tests write as DGL did."""

import contextlib
import io
import pickle
import random
import struct
import sys
from types import ModuleType

import pytest
import torch
from graph_support import lists, pairs

import tanglewood.graph as dgl


def words(*numbers):
    return struct.pack(f"<{len(numbers)}Q", *numbers)


def array(*values):
    head = words(0xDD5E40F096B4A13F, 0, 1) + struct.pack("<iBBH", 1, 0, 64, 1)
    return head + words(len(values), 8 * len(values), *values)


def fields(**arrays):
    return words(len(arrays)) + b"".join(words(len(k)) + k.encode() + v for k, v in arrays.items())


@pytest.fixture
def early_file():
    """The edges 2→1, 0→2 and 0→1 by destination; and then one node alone."""
    first = array(0, 0, 2, 3) + array(2, 0, 0) + array(0, 2, 1)
    first += fields(x=array(7, 8, 9)) + fields(w=array(4, 5, 6))
    second = array(0, 0) + array() + array() + fields() + fields()
    rest = words(2, 3, 1) + words(2, 3, 0) + fields(y=array(1, 0))
    start = 4096 + 32 + len(rest)
    header = words(0xDD2E4FF046B4A13F, 1, 1).ljust(4096, b"\0")
    return header + words(2, 2, start, start + len(first)) + rest + first + second


def test_a_file_of_version_1(tmp_path, early_file):
    (path := tmp_path / "early.bin").write_bytes(early_file)
    (g, alone), labels = dgl.load_graphs(path)
    assert pairs(g) == [(2, 1), (0, 2), (0, 1)]
    assert lists([g.ndata["x"], g.edata["w"], labels["y"]]) == [[7, 8, 9], [4, 5, 6], [1, 0]]
    assert alone.num_nodes() == dgl.load_graphs(path, [1])[0][0].num_nodes() == 1


def test_a_damaged_file_of_version_1_is_an_error_or_a_sound_graph(tmp_path, early_file):
    path, draw, refused = tmp_path / "early.bin", random.Random(0), 0
    for content in early_file + b"\0", *(early_file[:n] for n in range(4090, len(early_file), 5)):
        path.write_bytes(content)
        with pytest.raises(dgl.DGLError, match="early.bin"):
            dgl.load_graphs(path)
    for _ in range(600):
        content, at = bytearray(early_file), draw.randrange(4096, len(early_file) - 8)
        patch = draw.choice([words(draw.choice([0, 1, 2**31, 2**62])), draw.randbytes(1)])
        content[at : at + len(patch)] = patch
        path.write_bytes(content)
        refused += 1
        with contextlib.suppress(dgl.DGLError):
            graphs, _ = dgl.load_graphs(path)
            refused -= 1
            assert all(0 <= v < g.num_nodes() for g in graphs for pair in pairs(g) for v in pair)
    assert 300 < refused < 600


class Instance:
    """Pickles as an object of one of DGL's classes."""

    def __init__(self, name, state):
        self.name, self.state = name, state

    def __reduce__(self):
        return named("dgl._ffi.object._new_object"), (named(self.name),), self.state


def named(path):
    module, _, name = path.rpartition(".")
    own = vars(sys.modules.setdefault(f"their_{module}".replace(".", "_"), ModuleType(module)))
    return own.setdefault(name, type(name, (), {"__module__": f"their_{module}".replace(".", "_")}))


def loaded(graph):
    """As under an alias, where DGL's module names are ours."""

    class Aliased(pickle.Unpickler):
        def find_class(self, module, name):
            if module.startswith("their_"):
                module = sys.modules[module].__name__.replace("dgl", "tanglewood.graph", 1)
            return super().find_class(module, name)

    return Aliased(io.BytesIO(pickle.dumps(graph))).load()


def frame(rows, **features):
    columns = {k: Instance("dgl.frame.Column", {"storage": v}) for k, v in features.items()}
    columns["lazy"] = dgl.LazyFeature("x")
    state = {"_columns": columns, "_num_rows": rows, "_initializers": {}}
    return Instance("dgl.frame.Frame", state | {"_default_initializer": None})


def their_graph(kind="DGLGraph", version=2, cut=None, **changes):
    """Two users and three games. One relation is stored as COO, and the other as CSR."""
    schema = bytes(32) + array(0, 0, 2) + array(0, 0) + array(0, 1) + b"\0"
    header = schema + words(2, 2, 3) + bytes(version - 1) + struct.pack("<ixxix", 1, 2)
    arrays = [torch.tensor(x).int() for x in ([0, 1], [0, 2], [0, 1, 2], [0, 1], [1, 0])]
    stored = Instance("dgl.heterograph_index.HeteroPickleStates", (version, header[:cut], arrays))
    state = {
        "_graph": Instance("dgl.heterograph_index.HeteroGraphIndex", stored),
        "_ntypes": ["user", "game"],
        "_canonical_etypes": [("user", "owns", "game"), ("user", "plays", "game")],
        "_srctypes_invmap": {"user": 0},
        "_dsttypes_invmap": {"game": 1},
        "_node_frames": [frame(2, x=torch.tensor([5, 6])), frame(3)],
        "_edge_frames": [frame(2), frame(2)],
        "label": "kept",
    }
    return Instance(f"dgl.heterograph.{kind}", state | changes)


@pytest.mark.parametrize(("kind", "version"), [("DGLHeteroGraph", 1), ("DGLBlock", 2)])
def test_a_pickle_of_dgl(kind, version):
    g = loaded(their_graph(kind, version))
    assert (pairs(g, "owns"), pairs(g, "plays")) == ([(0, 0), (1, 2)], [(1, 1), (0, 0)])
    assert (g.idtype, g.is_block, g.label) == (torch.int32, kind == "DGLBlock", "kept")
    assert pickle.loads(pickle.dumps(g)).srcdata["x"].tolist() == [5, 6]


def test_a_pickled_batch_keeps_its_members():
    nodes = {"user": torch.tensor([1, 1]), "game": torch.tensor([1, 2])}
    edges = {("user", name, "game"): torch.tensor([1, 1]) for name in ("owns", "plays")}
    g = loaded(their_graph(_batch_num_nodes=nodes, _batch_num_edges=edges))
    assert g.batch_num_nodes("game").tolist() == [1, 2]


@pytest.mark.parametrize("changes", [{"cut": -3}, {"_edge_frames": [frame(2), frame(1)]}])
def test_a_damaged_pickle(changes):
    with pytest.raises(dgl.DGLError, match="damaged"):
        loaded(their_graph(**changes))
