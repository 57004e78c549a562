"""Downloads and data set classes, against a server of our own on the loopback interface."""

import gzip
import hashlib
import importlib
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

import numpy as np
import pytest
import raw_files
import torch
from graph_support import contents, lists, pairs

import tanglewood.graph as dgl
from tanglewood.graph.data._sources import SOURCES
from tanglewood.graph.data.utils import download, extract_archive, split_dataset

PUBLISHED = dict(SOURCES)
PAPERS = raw_files.Papers()
LINKS = [tuple(pair) for pair in PAPERS.ends.T.tolist()]
BOTH_WAYS = sorted({*LINKS, *((v, u) for u, v in LINKS)})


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
        monkeypatch.setattr(dgl.data.tu._Collection, "_source", server.url + "/{}.zip")
        for row, source in SOURCES.items():
            name = source.address.strip().rpartition("/")[2].removesuffix("?dl=1")
            monkeypatch.setitem(SOURCES, row, source._replace(address=name, checksum=""))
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
    found = sorted(
        path.relative_to(tmp_path / "out").as_posix() for path in tmp_path.glob("out/**/*")
    )
    assert found == ["c.csv", "in", "in/a.zip", "in/b.tar.gz"]


@pytest.fixture
def served(server):
    """Makes a data set from an archive, and checks that its cache gives the same."""

    def make(path, files, kind, *arguments, **options):
        server.files[path] = archived(path, files) if isinstance(files, dict) else files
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


def by_file_order(g):
    """The edges and classes of `PAPERS`, whose node i has i + 1 features that are 1."""
    ids = (g.ndata["feat"].sum(1).long() - 1).tolist()
    labels = dict(zip(ids, g.ndata["label"].tolist()))
    return sorted((ids[u], ids[v]) for u, v in pairs(g)), [labels[i] for i in range(6)]


@pytest.mark.parametrize(
    "name", ["Actor", "Chameleon", "Cornell", "Squirrel", "Texas", "Wisconsin"]
)
def test_geom_gcn(served, name):
    kind, name = getattr(dgl.data, f"{name}Dataset"), name.lower()
    pages = served(f"/dataset/{name}.zip", PAPERS.geom_gcn(name), kind)
    (g,) = pages
    assert (pairs(g), pages.num_classes) == ([(v, u) for u, v in LINKS], 3)
    assert lists([g.ndata["feat"], g.ndata["label"]]) == lists([PAPERS.features, PAPERS.labels])
    assert g.ndata["val_mask"].T.tolist() == PAPERS.masks["val"].tolist()


@pytest.mark.parametrize(
    "name", ["amazon_ratings", "minesweeper", "questions", "roman_empire", "tolokers"]
)
def test_heterophilous_graphs(served, name):
    kind = getattr(dgl.data, name.title().replace("_", "") + "Dataset")
    (g,) = served(f"/dataset/{name}.npz", PAPERS.heterophilous(), kind)
    assert (pairs(g), g.ndata["label"].tolist()) == (BOTH_WAYS, [0, 1, 2] * 2)
    assert g.ndata["test_mask"].T.tolist() == PAPERS.masks["test"].tolist()


@pytest.mark.parametrize(
    ("name", "make", "classes"),
    [
        ("amazon_co_buy_computer", lambda: dgl.data.AmazonCoBuy("computers"), 10),
        ("amazon_co_buy_photo", lambda: dgl.data.AmazonCoBuy("photo"), 8),
        ("coauthor_cs", lambda: dgl.data.Coauthor("cs"), 15),
        ("coauthor_physics", lambda: dgl.data.Coauthor("physics"), 5),
        ("cora_full", dgl.data.CoraFull, 70),
    ],
)
def test_gnn_benchmarks(served, name, make, classes):
    made = served(f"/dataset/{name}.zip", PAPERS.gnn_benchmark(name), make)
    assert (by_file_order(made[0]), made.num_classes) == ((BOTH_WAYS, [0, 1, 2] * 2), classes)


def test_wiki_cs(served):
    (g,) = served("/dataset/wiki_cs.zip", PAPERS.wiki_cs(), dgl.data.WikiCSDataset)
    assert by_file_order(g) == (BOTH_WAYS, [0, 1, 2] * 2)
    assert g.ndata["label"][g.ndata["stopping_mask"][:, 0]].tolist() == [1, 1]


def test_flickr_in_either_order(served):
    (g,) = served("/dataset/flickr.zip", PAPERS.graphsaint(), dgl.data.FlickrDataset)
    (moved,) = dgl.data.FlickrDataset(reorder=True)
    assert pairs(g) == sorted(LINKS) != pairs(moved)
    assert by_file_order(g) == by_file_order(moved) == (sorted(LINKS), [0, 1, 2] * 2)
    assert moved.ndata["label"][moved.ndata["test_mask"]].tolist() == [2, 2]


def test_the_two_sets_called_yelp_stay_apart(served, server):
    (g,) = served("/dataset/yelp.zip", PAPERS.graphsaint(one_hot=True), dgl.data.YelpDataset)
    assert g.ndata["label"].tolist() == np.eye(3).tolist() * 2
    server.requests.clear()
    split = {"train_size": 0.5, "val_size": 0.2}
    (g,) = served(
        "/dataset/FraudYelp.zip", PAPERS.fraud("yelp"), dgl.data.FraudYelpDataset, **split
    )
    assert (g.ntypes, sorted(pairs(g, "net_rsr"))) == (["review"], sorted(LINKS))
    masks = torch.stack([g.ndata[f"{part}_mask"] for part in ("train", "val", "test")])
    assert lists([masks.sum(0), masks.sum(1)]) == [[1] * 6, [3, 1, 2]]


def test_unlabelled_reviewers_are_in_no_part(served):
    files = raw_files.Papers(features=np.ones((3315, 1))).fraud("amazon")
    (g,) = served("/dataset/FraudAmazon.zip", files, dgl.data.FraudAmazonDataset)
    dealt = g.ndata["train_mask"] | g.ndata["val_mask"] | g.ndata["test_mask"]
    assert dealt.nonzero()[:, 0].tolist() == list(range(3305, 3315))


def test_fake_news(served):
    kind = dgl.data.FakeNewsDataset
    news = served("/dataset/FakeNewsPOL.zip", raw_files.fake_news(), kind, "politifact", "profile")
    g, label = news[1]
    assert (sorted(pairs(g)), g.ndata[dgl.NID].tolist(), label) == ([(0, 1), (0, 2)], [2, 3, 4], 0)
    assert (news.feature.shape, kind("politifact", "spacy").feature.shape) == ((7, 2), (7, 3))
    split = dgl.data.AsGraphPredDataset(news)
    assert lists([split.train_idx, split.val_idx, split.test_idx]) == [[2], [0], [1]]


@pytest.mark.parametrize(
    ("name", "archive", "file"),
    [
        ("CLUSTER", "SBM_CLUSTER", "CLUSTER"),
        ("PATTERN", "SBM_PATTERN", "SBM_PATTERN"),
        ("ZINC", "ZINC12k", "ZincDGL"),
    ],
)
def test_sets_that_are_graph_files(served, tmp_path, name, archive, file):
    graphs = [dgl.rand_graph(4, 3), dgl.rand_graph(2, 1)]
    dgl.save_graphs(tmp_path / "made", graphs, {"g_label": torch.tensor([0.5, 1.5])})
    files = {f"{file}_valid.bin": (tmp_path / "made").read_bytes()}
    item = served(f"/dataset/{archive}.zip", files, getattr(dgl.data, f"{name}Dataset"), "valid")[1]
    g, label = item if name == "ZINC" else (item, 1.5)
    assert (pairs(g), label) == (pairs(graphs[1]), 1.5)


def test_ratings_in_steps_of_two_weeks(served):
    path = "/dataset/soc-sign-bitcoinotc.csv.gz"
    steps = served(path, raw_files.ratings_in_time(), dgl.data.BitcoinOTC)
    assert [g.num_edges() for g in steps.graphs] == [2, 3, 4]
    assert (pairs(steps[0]), steps[0].edata["h"].tolist()) == ([(0, 1), (1, 2)], [[-2], [-1]])
    steps[0].ndata["seen"] = torch.ones(3)
    assert "seen" in steps[0].ndata


@pytest.mark.parametrize(("name", "step"), [("GDELT", 15), ("ICEWS18", 24)])
def test_events(served, name, step):
    path, kind = f"/dataset/{name.lower()}.zip", getattr(dgl.data, name)
    steps = served(path, raw_files.events(step), kind, "valid")
    assert [g.num_edges() for g in steps] == [2, 3, 3, 4]
    assert (pairs(steps[0]), steps[0].edata["rel_type"].tolist()) == (
        [(0, 1), (1, 2)],
        [[10], [11]],
    )


def test_molecules_by_their_atoms(served):
    kind = dgl.data.QM9Dataset
    g, labels = served("/dataset/qm9_eV.npz", raw_files.atoms(), kind, ["gap", "mu"], 3.0)[-1]
    assert (pairs(g), labels.tolist()) == ([(0, 1), (1, 0), (1, 2), (2, 1)], [3, 1.5])
    assert kind(["mu"], cutoff=1.0)[1][0].ndata["Z"].tolist() == [6, 8, 1]
    with pytest.raises(dgl.DGLError, match="'mu', 'gap'.*'heat'"):
        kind(["heat"])


def test_coulomb_matrices(served):
    g, labels = served("/dataset/qm7b.mat", raw_files.coulomb_matrices(), dgl.data.QM7b)[0]
    assert lists([g.edata["h"], labels]) == [[[5], [1], [1], [7]], list(range(14))]


def test_a_download_with_another_checksum_is_not_kept(server, tmp_path, monkeypatch):
    server.files["/dataset/qm7b.mat"] = content = raw_files.coulomb_matrices()
    monkeypatch.setitem(SOURCES, "qm7b", SOURCES["qm7b"]._replace(checksum="md5:0"))
    with pytest.raises(dgl.DGLError, match=f"md5 of .* is {hashlib.md5(content).hexdigest()}"):
        dgl.data.QM7bDataset()
    assert os.listdir(tmp_path) == []


def test_two_motifs(served):
    g, label = served("/dataset/BA-2motif.pkl", raw_files.two_motifs(), dgl.data.BA2MotifDataset)[0]
    assert (pairs(g), label.tolist()) == ([(0, 2), (1, 1), (2, 0)], [1, 0])


@pytest.mark.parametrize(
    ("name", "stem", "colours", "side"),
    [("MNIST", "mnist_75sp", 1, 28), ("CIFAR10", "cifar10_150sp", 3, 32)],
)
def test_superpixels_are_joined_to_the_eight_most_alike(served, name, stem, colours, side):
    files, kind = (
        raw_files.superpixels(stem, colours),
        getattr(dgl.data, f"{name}SuperPixelDataset"),
    )
    images = served("/dataset/superpixels.zip", files, kind, split="test", use_feature=True)
    (small, _), (g, label) = images[torch.tensor([0, 1])]
    colour, place, _ = pickle.loads(*files.values())[1][1]
    exponent = 0
    for x in torch.tensor(colour), torch.tensor(place) / side:
        distances = (x[:, None] - x).norm(dim=2)
        exponent -= (distances / (distances.sort().values[:, :9].sum(1, True) / 8)) ** 2
    likeness = (exponent.exp() + exponent.exp().T).fill_diagonal_(0) / 2
    assert (small.num_edges(), label, g.ndata["feat"].shape) == (6, 5, (12, colours + 2))
    assert g.edges()[1].view(12, 8).tolist() == likeness.topk(8).indices.sort().values.tolist()
    assert torch.allclose(g.edata["feat"][:, 0], likeness[g.edges()], atol=1e-6)


@pytest.mark.parametrize(("name", "expected"), [("VOC", [11, 20, 13]), ("COCO", [11, 19, 12])])
def test_scenes(served, name, expected):
    stem, kind = name.lower(), getattr(dgl.data, f"{name}SuperpixelsDataset")
    files = raw_files.scenes(stem, "edge_wt_coord_feat", [11, 20, 13])
    path = f"/dataset/{stem}_superpixels_edge_wt_coord_feat.zip"
    g = served(path, files, kind, None, "val", "edge_wt_coord_feat", 10)[1]
    assert (pairs(g), g.ndata["label"].tolist()) == ([(0, 1), (1, 0)], expected)
    assert lists([g.ndata["feat"][1, :3], g.edata["feat"]]) == [[1, 4, 7], [[1, 1], [1, 1]]]


def test_a_pickled_tensor_holds_only_plain_data(served):
    class Tensor:
        def __reduce__(self):
            return torch.storage._load_from_bytes, (pickle.dumps(os.getpid),)

    with pytest.raises(dgl.DGLError, match="getpid, which is not plain data"):
        served("/dataset/BA-2motif.pkl", pickle.dumps(Tensor()), dgl.data.BA2MotifDataset)


def test_peptides(server):
    def chain(smiles):
        count = sum(map(str.isalpha, smiles))
        ends = np.stack([np.arange(count - 1), np.arange(1, count)])
        features = {"node_feat": np.ones((count, 9)), "edge_feat": np.ones((count - 1, 3))}
        return {"num_nodes": count, "edge_index": ends, **features}

    table, split = raw_files.peptides()
    for row in (row for row in SOURCES if row.startswith("Peptides")):
        server.files[f"/dataset/{SOURCES[row].address}"] = split if "/" in row else table
    functions = dgl.data.PeptidesFunctionalDataset(smiles2graph=chain)
    assert [g.num_nodes() for g, _ in functions] == [6, 5, 1]
    assert functions.labels.tolist() == np.eye(3, 10).tolist()
    shapes = dgl.data.AsGraphPredDataset(dgl.data.PeptidesStructuralDataset(smiles2graph=chain))
    assert [label.tolist() for _, label in shapes] == [[-1] * 11, [0] * 11, [1] * 11]
    assert lists([shapes.train_idx, shapes.val_idx, shapes.test_idx]) == [[1], [2], [0]]
    assert (shapes.node_feat_size, shapes.edge_feat_size) == (9, 3)


@pytest.mark.parametrize(
    ("name", "test_ratio", "sizes", "first_user"),
    [
        ("ml-100k", None, [6, 2, 4], [0.2, 1, 1]),
        ("ml-1m", 0.25, [6, 3, 3], [0.2, 1, 1, 0, 0]),
        ("ml-10m", 0.5, [3, 3, 6], [0]),
    ],
)
def test_films(served, name, test_ratio, sizes, first_user):
    kind = dgl.data.MovieLensDataset
    (g,) = served(f"/dataset/{name}.zip", raw_files.films(name), kind, name, 0.25, test_ratio)
    data, ratings = g.edges["movie-user"].data, pairs(g, "movie-user")
    expected = [([1, 3, 4][user] + [1, 2, 3, 5][film]) % 5 + 1 for film, user in ratings]
    assert (data["rate"].tolist(), len(set(ratings))) == (expected, 12)
    assert [data[f"{part}_mask"].sum() for part in ("train", "valid", "test")] == sizes
    assert g.nodes["user"].data["feat"][0].tolist() == pytest.approx(first_user)


def test_sentiment_trees(served, tmp_path):
    (tmp_path / "glove").write_text("Fine 1 2\nother 3 4\na b 5 6\n")
    glove = {"glove_embed_file": tmp_path / "glove"}
    trees = served("/dataset/sst.zip", raw_files.sentiments(), dgl.data.SSTDataset, **glove)
    assert pairs(trees[0]) == [(1, 0), (2, 0), (3, 2), (4, 2)]
    expected = {"x": [-1, 0, -1, 2, 1], "y": [3, 2, 4, 3, 2], "mask": [0, 1, 0, 1, 1]}
    assert (lists(dict(trees[0].ndata)), trees[1].ndata["x"].tolist()) == (expected, [-1, 3, -1])
    assert trees.pretrained_emb[2].tolist() == [1, 2]
    assert trees.pretrained_emb[[0, 1, 3]].abs().max() <= 0.05


def test_parts_of_cora(served):
    parts = served("/dataset/cora_binary.zip", raw_files.two_classes(), dgl.data.CoraBinary)
    g, matrix, labels = parts.collate_fn(list(parts))
    assert (pairs(g), matrix.shape) == ([(0, 1), (1, 0), (2, 4)], (5, 3))
    assert labels.tolist() == [0, 1, 1, 1, 0]


@pytest.mark.parametrize(
    "saved",
    [
        lambda text: text,
        lambda text: text.replace("\n", "\r\n").encode("utf-8-sig"),
        lambda text: (text.replace(", ", "\t") + "\n \n").encode("utf-16"),
        lambda text: text.replace(", ", ";").replace("\n", ";\r"),
    ],
    ids=["plain", "windows", "utf-16", "semicolons"],
)
def test_dortmund_as_published(served, saved):
    files = raw_files.dortmund() | {"TINY/TINY_edge_attributes.txt": "1, 2\n3, 4\n5, 6.5\n7, 8\n"}
    files["TINY/TINY_graph_labels.txt"] = "1\n-1\n"
    files["TINY/TINY_graph_indicator.txt"] += "2\n"  # a last node without edges
    files["TINY/TINY_node_labels.txt"] += "4\n"
    files = {name: saved(text) for name, text in files.items()}
    graphs = served("/TINY.zip", files, dgl.data.TUDataset, "TINY")
    g, label = graphs[1]
    assert (pairs(g), label.tolist(), graphs.statistics()) == ([(0, 2), (1, 0)], [0], (0, 2, 4))
    assert g.ndata["node_labels"].tolist() == [[1], [0], [0], [3]]
    assert g.edata["node_labels"].tolist() == [[5, 6.5], [7, 8]]


@pytest.mark.parametrize(
    ("part", "text", "cause"),
    [
        ("A", "1, 2\n2.5, 1\n", "TINY_A.txt: 2.5 is not a whole"),
        ("A", "", "TINY_A.txt is empty"),
        ("node_labels", "1\n", "has 1 rows, not 5"),
        ("graph_labels", "1\nnan\n", "nan is not a whole"),
    ],
)
def test_a_malformed_file_is_named(served, part, text, cause):
    files = raw_files.dortmund() | {f"TINY/TINY_{part}.txt": text}
    with pytest.raises(dgl.DGLError, match=cause):
        served("/TINY.zip", files, dgl.data.TUDataset, "TINY")


def test_files_that_dgl_fetched_are_used_where_they_lie(server, tmp_path, monkeypatch):
    def refuse(url, **_):
        raise AssertionError(f"{url} was asked for")

    monkeypatch.setattr("urllib.request.urlopen", refuse)
    monkeypatch.setitem(SOURCES, (row := "COCO-SP/10/edge_wt_coord_feat"), PUBLISHED[row])
    folder = tmp_path / "COCO-SP_7396760b/slic_compactness_10/edge_wt_coord_feat"
    folder.mkdir(parents=True)
    (folder / "val.pickle").write_bytes(*raw_files.scenes("", "", [0, 1, 90]).values())
    scenes = dgl.data.COCOSuperpixelsDataset(None, "val", "edge_wt_coord_feat", 10)
    assert scenes[0].ndata["label"].tolist() == [0, 1, 80]


@pytest.mark.parametrize(
    "path", ["actor.ActorDataset", "zinc.ZINCDataset", "icews18.ICEWS18", "tree.SSTDataset"]
)
def test_dgls_modules(path):
    module, name = path.split(".")
    found = getattr(importlib.import_module(f"tanglewood.graph.data.{module}"), name)
    assert found is getattr(dgl.data, name)
