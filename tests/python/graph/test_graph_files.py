import contextlib
import random
import struct

import pytest
import torch
from graph_support import EDGES, contents, lists, pairs, small, social

import tanglewood.graph as dgl
from tanglewood.graph.data.utils import load_labels, load_tensors, save_tensors

HEADER = 4096


@pytest.fixture
def path(tmp_path):
    return tmp_path / "graphs.bin"


@pytest.mark.everywhere
@pytest.mark.parametrize("formats", [None, "csr", "csc", ["coo", "csr", "csc"]])
def test_graphs_come_back_as_saved(device, idtype, path, formats):
    graphs = [small(device, idtype), social(device, idtype), dgl.graph(([], []))]
    dgl.save_graphs(path, graphs, {"y": torch.arange(3, device=device)}, formats)
    loaded, labels = dgl.load_graphs(path)
    assert [contents(g) for g in loaded] == [contents(g) for g in graphs]
    assert lists(labels) == lists(load_labels(path)) == {"y": [0, 1, 2]}
    assert [g.num_nodes() for g in dgl.load_graphs(path, [2, 0])[0]] == [0, 6]


def test_tensors_of_each_type_and_layout(path):
    names = "int8 uint8 int16 int32 int64 float16 bfloat16 float32 float64"
    saved = {name: torch.arange(6).view(2, 3).T.to(getattr(torch, name)) for name in names.split()}
    saved |= {"none": torch.empty(0, 3), "é": torch.tensor(2.5, requires_grad=True)}
    save_tensors(path, saved | {"mask": torch.tensor([True, False])})
    expected = saved | {"mask": torch.tensor([1, 0], dtype=torch.uint8)}
    torch.testing.assert_close(load_tensors(path), expected, rtol=0, atol=0)


def test_files_that_dgl_wrote(data, path):
    def load(name):
        return dgl.load_graphs(data / "dgl_bin" / f"{name}.bin")

    ((wide,), _), ((narrow,), _) = load("homogeneous"), load("int32_csc")
    assert pairs(wide) == pairs(narrow) == EDGES[:6]
    assert (narrow.idtype, narrow.formats()["created"]) == (torch.int32, ["csc"])
    assert narrow.ndata["mask"].tolist() == [1, 0, 1, 0, 1]
    (typed,), _ = load("heterogeneous")
    assert (typed.num_edges("needs"), pairs(typed, "plays")) == (0, [(2, 0), (0, 1), (1, 1)])
    assert lists(typed.ndata["y"]) == {"game": [0.5, 1.5]}
    graphs, labels = load("batch_labels")
    assert ([g.num_nodes() for g in graphs], labels["y"].tolist()) == ([3, 1, 2, 6], [1, 0, 1, 2])
    dgl.save_graphs(path, wide)
    assert path.read_bytes() == (data / "dgl_bin" / "homogeneous.bin").read_bytes()


def test_a_failed_save_leaves_the_old_file(path):
    dgl.save_graphs(path, small())
    with pytest.raises(dgl.DGLError, match="block"):
        dgl.save_graphs(path, [social(), dgl.to_block(small())])
    assert contents(dgl.load_graphs(path)[0][0]) == contents(small())
    assert list(path.parent.iterdir()) == [path]


@pytest.fixture
def whole(path):
    graphs = [small(idtype=torch.int32).formats("csc"), social()]
    dgl.save_graphs(path, graphs, {"y": torch.ones(2)})
    return path.read_bytes()


def test_a_file_that_is_cut_short_or_extended_is_an_error(path, whole):
    for content in (whole + b"\0", *(whole[:n] for n in (0, 7, 40, *range(HEADER, len(whole), 3)))):
        path.write_bytes(content)
        with pytest.raises(dgl.DGLError, match="graphs.bin"):
            dgl.load_graphs(path)


def test_a_damaged_file_is_an_error_or_a_sound_graph(path, whole):
    """The format has no checksum, so a changed value or a changed but valid id goes unseen."""
    draw, refused = random.Random(0), 0
    for _ in range(1500):
        content, at = bytearray(whole), draw.choice([*range(8, 32, 8), *range(HEADER, len(whole))])
        word = draw.choice([0, 1, 2**31 - 1, 2**31, 2**40, 2**62, 2**64 - 1])
        patch = draw.choice([struct.pack("<Q", word), draw.randbytes(1)])
        content[at : at + len(patch)] = patch
        path.write_bytes(content)
        refused += 1
        with contextlib.suppress(dgl.DGLError):
            graphs, _ = dgl.load_graphs(path)
            refused -= 1
            for g, etype in ((each, t) for each in graphs for t in each.canonical_etypes):
                sources, targets = g.num_nodes(etype[0]), g.num_nodes(etype[2])
                assert all(0 <= u < sources and 0 <= v < targets for u, v in pairs(g, etype))
    assert 1000 < refused < 1500


def test_other_files_are_named_for_what_they_are(path, whole):
    with pytest.raises(dgl.DGLError, match="2 graphs, and none is number 2"):
        dgl.load_graphs(path, [2])
    with pytest.raises(dgl.DGLError, match="not a file of save_tensors"):
        load_tensors(path)
    path.write_bytes(whole[:8] + struct.pack("<Q", 3) + whole[16:])
    with pytest.raises(dgl.DGLError, match="version 3"):
        dgl.load_graphs(path)
    with pytest.raises(dgl.DGLError, match="no file"):
        dgl.load_graphs(path.with_name("absent"))
