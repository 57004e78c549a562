"""Downloads and data set classes, against a server of our own on the loopback interface."""

import gzip
import hashlib
import io
import os
import pickle
import random
import tarfile
import threading
import zipfile
from argparse import Namespace
from http.server import BaseHTTPRequestHandler, HTTPServer
from pathlib import Path

import pytest
import raw_files
from graph_support import contents, lists, pairs

import tanglewood.graph as dgl
from tanglewood.graph.data.utils import download, extract_archive, split_dataset


class Handler(BaseHTTPRequestHandler):
    def do_GET(self):
        self.server.requests.append(self.path)
        if self.path not in self.server.files:
            return self.send_error(404)
        content = self.server.files[self.path]
        self.send_response(200)
        self.send_header("Content-Length", str(len(content)))
        self.end_headers()
        broken = len(self.server.requests) <= self.server.breaks
        self.wfile.write(content[: len(content) // 2] if broken else content)

    def log_message(self, *_):
        pass


@pytest.fixture(autouse=True)
def server(tmp_path, monkeypatch):
    """Serves `files` by path, and cuts its first `breaks` replies short."""
    with HTTPServer(("127.0.0.1", 0), Handler) as server:
        server.files, server.requests, server.breaks = {}, [], 0
        server.url = f"http://127.0.0.1:{server.server_port}"
        monkeypatch.setenv("no_proxy", "127.0.0.1")
        monkeypatch.setenv("DGL_REPO", server.url)
        monkeypatch.setenv("DGL_DOWNLOAD_DIR", str(tmp_path))
        monkeypatch.setattr(dgl.data.GINDataset, "_source", f"{server.url}/gin.zip")
        monkeypatch.setattr(dgl.data.LegacyTUDataset, "_source", server.url + "/{}.zip")
        threading.Thread(target=server.serve_forever, args=[0.01]).start()
        yield server
        server.shutdown()


def archived(name, files):
    packed = io.BytesIO()
    files = {path: text.encode() if isinstance(text, str) else text for path, text in files.items()}
    if name.endswith(".zip"):
        with zipfile.ZipFile(packed, "w") as archive:
            for path, content in files.items():
                archive.writestr(path, content)
        return packed.getvalue()
    with tarfile.open(fileobj=packed, mode="w:gz") as archive:
        for path, content in files.items():
            member = tarfile.TarInfo(path)
            if isinstance(content, Path):
                member.type, member.linkname, content = tarfile.SYMTYPE, str(content), b""
            member.size = len(content)
            archive.addfile(member, io.BytesIO(content))
    return packed.getvalue()


def test_a_download_is_retried_checked_and_shown(server, tmp_path, capsys):
    server.files["/a.txt"], server.breaks = b"x" * 5000, 2
    checksum = hashlib.sha1(b"x" * 5000).hexdigest()
    for _ in range(2):
        path = download(f"{server.url}/a.txt", tmp_path, overwrite=False, sha1_hash=checksum)
    assert (Path(path).read_bytes(), len(server.requests)) == (b"x" * 5000, 3)
    assert "a.txt: 100%" in capsys.readouterr().err


@pytest.mark.parametrize(
    ("name", "breaks", "cause"),
    [("absent", 0, "404"), ("a", 9, "only 2 of its 4 bytes"), ("a", 0, "SHA-1")],
)
def test_a_failed_download_leaves_the_old_file(server, tmp_path, name, breaks, cause):
    server.files["/a"], server.breaks = b"next", breaks
    (tmp_path / "kept").write_bytes(b"old")
    with pytest.raises(dgl.DGLError, match=cause):
        download(f"{server.url}/{name}", tmp_path / "kept", sha1_hash="0" * 40, retries=2)
    assert [path.read_bytes() for path in tmp_path.iterdir()] == [b"old"]


@pytest.mark.parametrize(
    ("name", "member"),
    [
        ("a.zip", {"../outside": "x"}),
        ("a.tgz", {"../outside": "x"}),
        ("a.tgz", {"link": Path("..")}),
        ("a.zip", None),
        ("a.tgz", None),
    ],
)
def test_an_archive_that_is_cut_short_or_leaves_its_folder_gives_nothing(tmp_path, name, member):
    content = archived(name, {"first": random.randbytes(20_000), **(member or {})})
    (tmp_path / name).write_bytes(content if member else content[:10_000])
    with pytest.raises(dgl.DGLError, match=name):
        extract_archive(tmp_path / name, tmp_path / "folder")
    assert os.listdir(tmp_path) == [name]


def test_archives_unpack_beside_what_a_folder_has(tmp_path):
    archives = {name: archived(name, {f"in/{name}": "x"}) for name in ("a.zip", "b.tar.gz")}
    for name, content in (archives | {"c.csv.gz": gzip.compress(b"x")}).items():
        (tmp_path / name).write_bytes(content)
        extract_archive(tmp_path / name, tmp_path / "out")
    found = sorted(str(path.relative_to(tmp_path / "out")) for path in tmp_path.glob("out/**/*"))
    assert found == ["c.csv", "in", "in/a.zip", "in/b.tar.gz"]


@pytest.fixture
def served(server):
    """Makes a data set from an archive, and checks that its cache gives the same."""

    def make(path, files, kind, *arguments, **options):
        server.files[path] = archived(path, files)
        sets = [kind(*arguments, **options) for _ in range(2)]
        first, cached = ([contents(g[0] if type(g) is tuple else g) for g in s] for s in sets)
        assert (first, server.requests) == (cached, [path])
        return sets[1]

    return make


def test_citations(served):
    cora = served("/dataset/cora_v2.zip", raw_files.citations("cora_v2"), dgl.data.CoraGraphDataset)
    g = cora[0]
    assert (cora.num_classes, g.num_edges(), g.successors(5).tolist()) == (3, 1040, [4, 6])
    assert g.ndata["label"].tolist() == [i % 3 for i in range(520)]
    assert g.ndata["feat"][517].tolist() == [0.5, 0, 0.5, 0, 0]
    split = dgl.data.AsNodePredDataset(cora)
    expected = [[*range(6)], [*range(6, 506)], [517, 518, 519]]
    assert lists([split.train_idx, split.val_idx, split.test_idx]) == expected
    assert dgl.data.CoraGraphDataset(transform=dgl.AddSelfLoop())[0].num_edges() == 1560


def test_citations_by_name(served):
    files = raw_files.citations("pubmed")
    papers = served("/dataset/pubmed.zip", files, dgl.data.CitationGraphDataset, "Pubmed")
    assert papers[0].num_edges() == 1040
    with pytest.raises(dgl.DGLError, match="'arxiv'"):
        dgl.data.CitationGraphDataset("arxiv")


def test_a_users_data_set_gets_its_archive_unpacked(server):
    class Words(dgl.data.dgl_dataset.DGLBuiltinDataset):
        __getitem__ = __len__ = None

        def process(self):
            self.words = Path(self.raw_path, "words.txt").read_text().split()

    server.files["/words.zip"] = archived("words.zip", {"words.txt": "oak ash"})
    assert Words("words", server.url + "/words.zip").words == ["oak", "ash"]


def test_a_damaged_cache_is_made_again_from_the_files_in_place(served, server):
    reddit = served("/dataset/reddit.zip", raw_files.reddit(), dgl.data.RedditDataset)
    (cache,) = Path(reddit.save_path).glob("*.bin")
    cache.write_bytes(cache.read_bytes()[:-1])
    with pytest.warns(UserWarning, match="anew"):
        g = dgl.data.RedditDataset()[0]
    assert (pairs(g), len(server.requests)) == ([(0, 1), (1, 2), (2, 0)], 1)
    assert g.ndata["label"][g.ndata["train_mask"]].tolist() == [5]


def test_a_downloaded_pickle_holds_only_plain_data(served):
    files = raw_files.citations("pubmed") | {"ind.pubmed.graph": pickle.dumps(os.getpid)}
    with pytest.raises(dgl.DGLError, match="getpid, which is not plain data"):
        served("/dataset/pubmed.zip", files, dgl.data.PubmedGraphDataset)


def test_proteins(served):
    tissues = served("/dataset/ppi.zip", raw_files.proteins(), dgl.data.PPIDataset, "valid")
    assert [pairs(g) for g in tissues] == [[(0, 1), (1, 0)], [(0, 1), (1, 1), (2, 0)]]
    assert tissues[1].ndata["feat"][:, 0].tolist() == [4, 6, 8]


def test_triples(served):
    facts = served("/dataset/FB15k-237.tgz", raw_files.triples(), dgl.data.FB15k237Dataset)
    g = facts[0]
    assert (facts.num_rels, pairs(g)[:4]) == (2, [(0, 1), (1, 2), (2, 0), (0, 2)])
    assert g.edata["etype"][g.edata["train_mask"]].tolist() == [0, 1, 2, 3]
    assert g.edata["etype"][g.edata["test_edge_mask"]].tolist() == [1]


def test_rdf_leaves_out_the_answers(served):
    pytest.importorskip("rdflib")
    g = served("/dataset/rdf/aifb-hetero.zip", raw_files.institute(), dgl.data.AIFBDataset)[0]
    assert g.etypes == ["ontology#name", "rev-ontology#name"]
    people = g.nodes["Personen"].data
    assert lists([people["label"], people["train_mask"]]) == [[1, 0], [False, True]]


MUTAG, BGS = "http://dl-learner.org/carcinogenesis#", "http://data.bgs.ac.uk/"
AM = "http://purl.org/collections/nl/am/"
# The start of a labelled entity's address, a relation to keep, and one that holds the answer.
RDF = {
    "MUTAG": (f"{MUTAG}d", f"{MUTAG}like", f"{MUTAG}isMutagenic"),
    "BGS": (
        f"{BGS}id/Lexicon/NamedRockUnit/",
        f"{BGS}ref/Lexicon/like",
        f"{BGS}ref/Lexicon/hasLithogenesis",
    ),
    "AM": (f"{AM}proxy-", f"{AM}like", f"{AM}objectCategory"),
}


@pytest.mark.parametrize("name", RDF)
def test_the_other_rdf_sets(served, name):
    pytest.importorskip("rdflib")
    start, *relations = RDF[name]
    files = {"facts.nt": "".join(f"<{start}1> <{r}> <{start}2> .\n" for r in relations)}
    for table, i in ("trainingSet.tsv", 2), ("testSet.tsv", 1):
        files[table] = f"\n{start}{i}\t{start}{i}\tclass{i}\n"
    kind = getattr(dgl.data, f"{name}Dataset")
    entities = served(f"/dataset/rdf/{name.lower()}-hetero.zip", files, kind, insert_reverse=False)
    g = entities[0]
    assert (g.ntypes, pairs(g), entities.num_classes) == ([kind.predict_category], [(0, 1)], 2)
    assert lists([g.ndata["label"], g.ndata["test_mask"]]) == [[1, 0], [True, False]]


@pytest.mark.parametrize(("name", "kind"), [("FB15k", "FB15kDataset"), ("wn18", "WN18Dataset")])
def test_triples_without_reverses(served, name, kind):
    facts = served(f"/dataset/{name}.tgz", raw_files.triples(), getattr(dgl.data, kind), False)
    assert facts[0].edata["etype"].tolist() == [0, 0, 1, 1]
    assert dgl.data.knowledge_graph.load_data(name)[0].num_edges() == 8


def test_citations_one_way_and_by_the_command_line(served):
    files, kind = raw_files.citations("citeseer"), dgl.data.CiteseerGraphDataset
    papers = served("/dataset/citeseer.zip", files, kind, reverse_edge=False)
    assert (papers[0].num_edges(), papers.num_labels, papers.has_cache()) == (520, 3, True)
    assert dgl.data.load_data(Namespace(dataset="citeseer"))[0].num_edges() == 1040


def test_gin(served):
    graphs = served("/gin.zip", raw_files.gin(), dgl.data.GINDataset, "MUTAG", self_loop=True)
    assert (graphs.labels.tolist(), graphs.dim_nfeats) == ([0, 1], 3)
    assert pairs(graphs[0][0]) == [(0, 1), (0, 0), (1, 0), (1, 1)]


def test_dortmund(served):
    graphs = served("/TINY.zip", raw_files.dortmund(), dgl.data.LegacyTUDataset, "TINY")
    g, label = graphs[1]
    assert (pairs(g), label, graphs.statistics()) == ([(0, 2), (1, 0)], 0, (2, 2, 3))


def test_qm9(server):
    server.files["/dataset/qm9_edge.npz"] = raw_files.qm9()
    g, labels = dgl.data.QM9EdgeDataset(["gap", "mu"])[1]
    assert (pairs(g), labels.tolist()) == ([(0, 1), (1, 0)], [23, 19])
    assert g.ndata["pos"].tolist() == [[0, 1, 0], [0, 0, 1]]


def test_a_split_holds_each_item_once():
    parts = split_dataset(range(25), shuffle=True, random_state=1)
    assert [len(part) for part in parts] == [20, 2, 3]
    assert sorted(item for part in parts for item in part) == list(range(25))
