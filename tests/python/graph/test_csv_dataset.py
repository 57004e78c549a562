"""Folders of CSV files, as programs and spreadsheets save them."""

import gzip
import sys

import numpy as np
import pytest
import torch
from graph_support import contents, lists, pairs

import tanglewood.graph as dgl

pytest.importorskip("pandas")
pytest.importorskip("yaml")
pytestmark = pytest.mark.filterwarnings("error")

META = "dataset_name: 2024\nnode_data:\n- file_name: n.csv\nedge_data:\n- file_name: e.csv\n"
NODES = 'node_id,x,ok,feat\nZoë,1.5,True,"1, 2"\nNA,-2,False,"3, 4"\n007,3e2,TRUE,"5, 6"\n'
EDGES = "src_id,dst_id,w\nZoë,007,4\nNA,NA,5\n"


@pytest.fixture
def load(tmp_path):
    def load(nodes=NODES, edges="src_id,dst_id\n", meta=META, others=(), **options):
        for name, text in {
            "n.csv": nodes,
            "e.csv": edges,
            "meta.yaml": meta,
            **dict(others),
        }.items():
            (tmp_path / name).write_bytes(text.encode() if isinstance(text, str) else text)
        return dgl.data.CSVDataset(tmp_path, force_reload=True, **options)

    return load


def column(load, *cells, **options):
    rows = "".join(f'{i},"{cell}"\n' for i, cell in enumerate(cells))
    return load("node_id,x\n" + rows, **options)[0].ndata["x"]


def parted_by(separator):
    return lambda text: text.replace(", ", "~").replace(",", separator).replace("~", ", ")


SAVED = {
    "plain": str,
    "Excel's UTF-8": lambda text: text.replace("\n", "\r\n").encode("utf-8-sig"),
    "Excel's Unicode": lambda text: parted_by("\t")(text).encode("utf-16"),
    "old Mac": lambda text: text.replace("\n", "\r").rstrip(),
    "semicolons": lambda text: "sep=;\n" + parted_by(";")(text),
    "spaces": parted_by(", "),
    "title": lambda text: f'The "best graph, so far\n\n{text}\n  \n,,\n',
    "last separator": lambda text: text.replace("\n", ",\n"),
    "last separator below the header": lambda text: text.replace("\n", ",\n").replace(
        ",\n", "\n", 1
    ),
    "names as words": lambda text: text.replace("node_id", "Node ID ").replace("src_id", "SRC_ID"),
    "loose accents": lambda text: text.replace("ë,1", "e\u0308,1"),
}


@pytest.mark.parametrize("way", SAVED)
def test_each_way_of_saving_gives_the_same_graph(load, way):
    (g,) = load(SAVED[way](NODES), SAVED[way](EDGES), META.encode("utf-8-sig"))
    nodes = {
        "x": (torch.float32, [300, -2, 1.5]),
        "ok": (torch.bool, [True, False, True]),
        "feat": (torch.int64, [[5, 6], [3, 4], [1, 2]]),
    }
    edges = {("_V", "_E", "_V"): ([(2, 0), (1, 1)], {"w": (torch.int64, [4, 5])})}
    assert contents(g) == (torch.int64, [{"_V": (3, nodes)}] * 2, edges)


def test_other_encodings_and_archives(load):
    with pytest.warns(UserWarning, match="n.csv is not Unicode.*`encoding`"):
        assert pairs(load(NODES.encode("cp1252"), EDGES)[0]) == [(2, 0), (1, 1)]
    others = {"n.csv.gz": gzip.compress("node_id   вес\n1  2\n".encode("cp1251"))}
    meta = META.replace("n.csv", "n.csv.gz") + "encoding: cp1251\nseparator: '\\s+'\n"
    assert lists(dict(load(meta=meta, others=others)[0].ndata)) == {"вес": [2]}


@pytest.mark.parametrize(
    ("ids", "edge", "order", "expected"),
    [
        ("10 9 -1", "9.0,10", [2, 1, 0], (1, 2)),
        ("010 9 007", "7,010", [2, 1, 0], (0, 2)),
        ("7 007 10", "7,007", [1, 0, 2], (1, 0)),
        ("1.10 1.1 1e1", "1.10,1e1", [1, 0, 2], (1, 2)),
        ("null 10 9 nan", "nan,9", [1, 2, 3, 0], (2, 1)),
        (f"{2**70 + 1} {2**70} 5", f"{2**70 + 1},5", [2, 1, 0], (2, 0)),
    ],
)
def test_ids_are_text_but_sort_as_numbers(load, ids, edge, order, expected):
    rows = "".join(f"{name},{i}\n" for i, name in enumerate(ids.split()))
    (g,) = load("node_id,row\n" + rows, f"src_id,dst_id\n{edge}\n")
    assert (g.ndata["row"].tolist(), pairs(g)) == (order, [expected])


@pytest.mark.parametrize(
    ("cell", "expected"),
    [
        ("[1, 2.5]", [1, 2.5]),
        ("(1, -2,)", [1, -2]),
        ("[7]", [7]),
        ("0.5 1e1", [0.5, 10]),
        ("[1.  2.\n 3.]", [1, 2, 3]),
        ("[np.float64(0.5), np.float64(1.0)]", [0.5, 1]),
        ("tensor([[1., 2.],\n [3., 4.]], dtype=torch.float64)", [[1, 2], [3, 4]]),
        ("[True, false]", [True, False]),
        (str(2**53 + 1), 2**53 + 1),
    ],
)
def test_lists(load, cell, expected):
    assert column(load, cell).tolist() == [expected]


@pytest.mark.parametrize(
    "cell",
    [
        "[1]",
        "[1,,2]",
        "[1, 2",
        "[1 ... 2]",
        "[1, 1 + 1]",
        "[1, len('')]",
        "[1_0, 2]",
        "",
        "[[1], 2]",
    ],
)
def test_a_cell_that_is_no_such_list_is_named(load, cell):
    with pytest.raises(dgl.DGLError, match="row 3 of the column 'x' of .*n.csv"):
        column(load, "[1, 2]", cell)


def test_commas_that_may_be_decimal_marks(load):
    with pytest.raises(dgl.DGLError, match="row 2 .* '12,5'.*decimal"):
        load("node_id;x\n0;12,5\n1;3,25\n")
    with pytest.warns(UserWarning, match="may be one number"):
        assert column(load, "12,5", "3,25").tolist() == [[12, 5], [3, 25]]
    assert column(load, "12,5", meta=META + "decimal: .").tolist() == [[12, 5]]
    assert column(load, "1.234,5", "-3", meta=META + "decimal: ','").tolist() == [1234.5, -3]


@pytest.mark.parametrize(
    ("nodes", "warning", "names"),
    [
        ("node_id,x,name\n0,1,Ann\n1,2,Bo\n", "'name' .* holds text.*left out", ["x"]),
        (",node_id,x\n0,0,1\n", "has no name", ["x"]),
        ("node_id,x\n0,1\n1,n/a\n", "NaN .* row 3", ["x"]),
        ("node_id,x,x\n0,1,1\n1,2,2\nTotal,3,3\n", "row 4 .* 'Total'", ["x", "x.1"]),
    ],
)
def test_what_is_doubtful_is_warned_of(load, nodes, warning, names):
    with pytest.warns(UserWarning, match=warning):
        assert list(load(nodes)[0].ndata) == names


@pytest.mark.parametrize(
    ("files", "cause"),
    [
        ({"nodes": ""}, "n.csv needs a header with 'node_id', but it is empty"),
        ({"nodes": "id,x\n1,2\n"}, "starts with 'id,x'"),
        ({"nodes": "node_id,x\n1,[2, 3]\n"}, "row 2 .* needs quotes"),
        ({"nodes": "node_id,x\n1,2\n,3\n"}, "row 3 .* has no node_id"),
        ({"nodes": "node_id,x\n1,2\n2,(3)\n"}, "row 3 of the column 'x'"),
        ({"nodes": "node_id\n1\n1\n"}, "node 1 twice"),
        ({"edges": "src_id,dst_id\nNA,7\n"}, "e.csv names the node '7', which n.csv lacks"),
        ({"meta": META.replace("e.csv", "f.csv")}, "there is no .*f.csv"),
        ({"meta": META + "  etype: [a, b]\n"}, "an etype must be"),
        ({"meta": META + "  etype: [a, b, a]\n"}, "the type 'a'"),
        ({"meta": META + "version: 2\n"}, "version"),
        ({"meta": META + "separator: !!python/name:os.sep\n"}, "meta.yaml"),
        ({"meta": "dataset_name: a\n"}, "lacks node_data"),
    ],
)
def test_errors_name_their_cause(load, files, cause):
    with pytest.raises(dgl.DGLError, match=cause):
        load(**files)


SHOPS = {
    "meta": """
        dataset_name: shops
        node_data:
        - {file_name: n.csv, ntype: user, node_id_field: who}
        - {file_name: m.csv, ntype: no}
        edge_data:
        - {file_name: e.csv, etype: [user, buys, no], src_id_field: who}
        graph_data: {file_name: g.csv}
    """,
    "nodes": "who,graph_id,age\n5,a,50\n5,b,51\n2,a,20\n",
    "edges": "graph_id,who,dst_id\na,5,tea\na,2,ink\n",
    "others": {
        "m.csv": "graph_id,node_id,new\na,tea,true\na,ink,false\n",
        "g.csv": "graph_id,y\nb,1\nempty,2\na,3\n",
    },
}


def test_several_graphs_and_types(load):
    shops = load(**SHOPS)
    graphs, labels = zip(*shops)
    assert [g.nodes["user"].data["age"].tolist() for g in graphs] == [[51], [], [20, 50]]
    assert (pairs(graphs[2]), lists(labels)) == ([(1, 1), (0, 0)], [[1], [2], [3]])
    assert dgl.batch(graphs).nodes["no"].data["new"].tolist() == [False, True]
    assert [label.item() for _, label in shops[torch.tensor([2, 0])]] == [3, 1]
    with pytest.raises(dgl.DGLError, match="node '2', which n.csv lacks for that graph"):
        load(**SHOPS | {"edges": "graph_id,who,dst_id\nb,2,tea\n"})


def test_parsers(load):
    def ages(table):
        return {"old": torch.tensor(table["age"].to_numpy() > 30), "first": [table["age"][0]] * 3}

    def twice(table):
        return dgl.data.csv_dataset_base.DefaultDataParser()(table) | {"z": np.eye(3)}

    g, data = load(**SHOPS, ndata_parser={"user": ages}, gdata_parser=twice)[2]
    assert lists(dict(g.nodes["user"].data)) == {"old": [False, True], "first": [50, 50]}
    assert lists(data) == {"y": [3], "z": [0, 0, 1]}


def test_the_cache_follows_the_files(load, tmp_path):
    first = load(edges=EDGES)
    (tmp_path / "n.csv").rename(tmp_path / "away")
    assert contents(dgl.data.CSVDataset(tmp_path)[0]) == contents(first[0])
    (tmp_path / "away").rename(tmp_path / "n.csv")
    (tmp_path / "e.csv").write_text(EDGES + "007,NA,6\n", "utf-8")
    assert dgl.data.CSVDataset(tmp_path)[0].num_edges() == 3
    assert dgl.data.CSVDataset(tmp_path, edata_parser=lambda table: {})[0].edata == {}


@pytest.mark.parametrize(("module", "package"), [("yaml", "pyyaml"), ("pandas", "pandas")])
def test_a_package_that_is_absent_is_named(load, monkeypatch, module, package):
    monkeypatch.setitem(sys.modules, module, None)
    with pytest.raises(ImportError, match=f"pip install {package}"):
        load()
