"""The table of published data sets: where each comes from, and what reads it."""

from collections.abc import Callable
from pathlib import Path
from typing import NamedTuple

from tanglewood.graph.data import _readers as read
from tanglewood.graph.heterograph import DGLGraph


class Source(NamedTuple):
    address: str
    """A URL, or the name of a file among DGL's own."""
    reader: Callable[[Path, str], DGLGraph] | None = None
    """Makes the one graph from a folder and a name. Other sets read their files themselves."""
    classes: int = 0
    """0 leaves them to be counted."""
    file: str = "{name}.zip"
    """The download's place in `raw_dir`. `{own}` is the set's folder, where a zip is unpacked."""
    checksum: str = ""
    """A hash function's name and its value."""


def _heterophilous(name: str) -> Source:
    address = f"https://github.com/yandex-research/heterophilous-graphs/raw/main/data/{name}.npz"
    return Source(address, read.heterophilous, file="{own}/{name}.npz")


def _dropbox(key: str, name: str, file: str = "", md5: str = "") -> Source:
    # DGL names a folder by a hash of the address, and has these spaces around this kind.
    address = "{0}https://www.dropbox.com/s/{1}/{2}?dl=1{0}".format("\n" + " " * 12, key, name)
    return Source(address, file=file or "{own}/" + name, checksum=md5 and f"md5:{md5}")


SOURCES = {
    "actor": Source("actor.zip", read.geom_gcn),
    "chameleon": Source("chameleon.zip", read.geom_gcn),
    "cornell": Source("cornell.zip", read.geom_gcn),
    "squirrel": Source("squirrel.zip", read.geom_gcn),
    "texas": Source("texas.zip", read.geom_gcn),
    "wisconsin": Source("wisconsin.zip", read.geom_gcn),
    "amazon_ratings": _heterophilous("amazon_ratings"),
    "minesweeper": _heterophilous("minesweeper"),
    "questions": _heterophilous("questions"),
    "roman_empire": _heterophilous("roman_empire"),
    "tolokers": _heterophilous("tolokers"),
    "amazon_co_buy_computer": Source("amazon_co_buy_computer.zip", read.gnn_benchmark, 10),
    "amazon_co_buy_photo": Source("amazon_co_buy_photo.zip", read.gnn_benchmark, 8),
    "coauthor_cs": Source("coauthor_cs.zip", read.gnn_benchmark, 15),
    "coauthor_physics": Source("coauthor_physics.zip", read.gnn_benchmark, 5),
    "cora_full": Source("cora_full.zip", read.gnn_benchmark, 70),
    "wiki_cs": Source("wiki_cs.zip", read.wiki_cs, 10),
    "flickr": Source("flickr.zip", read.graphsaint, 7),
    # A "yelp.zip" that DGL has left could be either of these two.
    "yelp": Source("yelp.zip", read.graphsaint, 100, "{own}.zip"),
    "yelp/fraud": Source("FraudYelp.zip", file="{own}.zip"),
    "amazon/fraud": Source("FraudAmazon.zip"),
    "gossipcop": Source("FakeNewsGOS.zip"),
    "politifact": Source("FakeNewsPOL.zip"),
    "cluster": Source("SBM_CLUSTER.zip"),
    "pattern": Source("SBM_PATTERN.zip"),
    "zinc": Source("ZINC12k.zip"),
    "cora_binary": Source("cora_binary.zip"),
    "sst": Source("sst.zip"),
    "ml-100k": Source("ml-100k.zip"),
    "ml-1m": Source("ml-1m.zip"),
    "ml-10m": Source("ml-10m.zip"),
    "GDELT": Source("gdelt.zip"),
    "ICEWS18": Source("icews18.zip"),
    "bitcoinotc": Source(
        "https://snap.stanford.edu/data/soc-sign-bitcoinotc.csv.gz",
        file="bitcoinotc.csv.gz",
        checksum="sha1:c14281f9e252de0bd0b5f1c6e2bae03123938641",
    ),
    "BA-2motifs": Source("BA-2motif.pkl", file="BA-2motifs.pkl"),
    "qm9": Source("qm9_eV.npz", file="qm9_eV.npz"),
    "qm7b": Source(
        "http://deepchem.io.s3-website-us-west-1.amazonaws.com/datasets/qm7b.mat",
        file="qm7b.mat",
        checksum="sha1:4102c744bb9d6fd7b40ac67a300e49cd87e28392",
    ),
    "Superpixel": _dropbox("y2qwa77a0fxem47", "superpixels.zip", "{own}.zip"),
    "Peptides-func": _dropbox(
        "ol2v01usvaxbsr8",
        "peptide_multi_class_dataset.csv.gz",
        md5="701eb743e899f4d793f0e13c8fa5a1b4",
    ),
    "Peptides-func/split": _dropbox(
        "j4zcnx2eipuo0xz",
        "splits_random_stratified_peptide.pickle",
        md5="5a0114bdadc80b94fc7ae974f13ef061",
    ),
    "Peptides-struc": _dropbox(
        "464u3303eu2u4zp",
        "peptide_structure_dataset.csv.gz",
        md5="9786061a34298a0684150f2e4ff13f47",
    ),
    "Peptides-struc/split": _dropbox(
        "9dfifzft1hqgow6",
        "splits_random_stratified_peptide_structure.pickle",
        md5="5a0114bdadc80b94fc7ae974f13ef061",
    ),
}
"""A key is the set's name, and after a slash whatever tells apart the sources of one name."""

EDGE_FORMATS = "edge_wt_only_coord", "edge_wt_coord_feat", "edge_wt_region_boundary"
SOURCES |= {
    f"{name}/{compactness}/{edges}": _dropbox(key, f"{stem}_superpixels_{edges}.zip", "{own}.zip")
    for name, stem, compactness, *keys in (
        ("PascalVOC-SP", "voc", 10, "rk6pfnuh7tq3t37", "2a53nmfp6llqg8y", "6pfz2mccfbkj7r3"),
        ("PascalVOC-SP", "voc", 30, "toqulkdpb1jrswk", "xywki8ysj63584d", "8x722ai272wqwl4"),
        ("COCO-SP", "coco", 10, "prqizdep8gk0ndk", "zftoyln1pkcshcg", "fhihfcyx2y978u8"),
        ("COCO-SP", "coco", 30, "hrbfkxmc5z9lsaz", "4rfa2d5ij1gfu9b", "r6ihg1f4pmyjjy0"),
    )
    for edges, key in zip(EDGE_FORMATS, keys)
}
