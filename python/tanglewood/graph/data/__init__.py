"""Data sets. Those built in download once, to `DGL_DOWNLOAD_DIR` or else `~/.dgl`."""

import sys
from argparse import ArgumentParser, Namespace

from tanglewood.graph._compat._missing import not_provided
from tanglewood.graph.data import _graph_files, _node_sets, _temporal
from tanglewood.graph.data import citation_graph as citegrh
from tanglewood.graph.data._graph_files import *  # noqa: F403
from tanglewood.graph.data._node_sets import *  # noqa: F403
from tanglewood.graph.data._temporal import *  # noqa: F403
from tanglewood.graph.data.adapter import *  # noqa: F403
from tanglewood.graph.data.citation_graph import *  # noqa: F403
from tanglewood.graph.data.csv_dataset import *  # noqa: F403
from tanglewood.graph.data.dgl_dataset import *  # noqa: F403
from tanglewood.graph.data.dgl_dataset import DGLDataset
from tanglewood.graph.data.fakenews import *  # noqa: F403
from tanglewood.graph.data.fraud import *  # noqa: F403
from tanglewood.graph.data.gindt import *  # noqa: F403
from tanglewood.graph.data.karate import *  # noqa: F403
from tanglewood.graph.data.knowledge_graph import *  # noqa: F403
from tanglewood.graph.data.lrgb import *  # noqa: F403
from tanglewood.graph.data.minigc import *  # noqa: F403
from tanglewood.graph.data.movielens import *  # noqa: F403
from tanglewood.graph.data.ppi import *  # noqa: F403
from tanglewood.graph.data.qm7b import *  # noqa: F403
from tanglewood.graph.data.qm9 import *  # noqa: F403
from tanglewood.graph.data.qm9_edge import *  # noqa: F403
from tanglewood.graph.data.rdf import *  # noqa: F403
from tanglewood.graph.data.reddit import RedditDataset as RedditDataset
from tanglewood.graph.data.sbm import *  # noqa: F403
from tanglewood.graph.data.superpixel import *  # noqa: F403
from tanglewood.graph.data.synthetic import *  # noqa: F403
from tanglewood.graph.data.tree import *  # noqa: F403
from tanglewood.graph.data.tu import *  # noqa: F403
from tanglewood.graph.data.utils import *  # noqa: F403

__getattr__ = not_provided(__name__)

# DGL has a module for each of these families, and programs import from them.
cluster = pattern = zinc = _graph_files
actor = flickr = geom_gcn = gnn_benchmark = heterophilous_graphs = wikics = yelp = _node_sets
bitcoinotc = gdelt = icews18 = _temporal
sys.modules.update(
    {
        f"{__name__}.{name}": module
        for name, module in globals().items()
        if any(module is shared for shared in (_graph_files, _node_sets, _temporal))
    }
)


def register_data_args(parser: ArgumentParser) -> None:
    """Add the option `--dataset`, which `load_data` reads.

    Args:
        parser: The program's `argparse` parser.
    """
    parser.add_argument("--dataset", help="cora, citeseer, pubmed, reddit or reddit-self-loop")


def load_data(args: Namespace) -> DGLDataset:
    """Return the data set that a command line names.

    Args:
        args: Parsed arguments, whose `dataset` is "cora", "citeseer", "pubmed", "reddit" or
            "reddit-self-loop".
    """
    if args.dataset in ("cora", "citeseer", "pubmed"):
        return citegrh.CitationGraphDataset(args.dataset)
    if args.dataset in ("reddit", "reddit-self-loop"):
        return RedditDataset(self_loop=args.dataset != "reddit")
    raise ValueError(f"there is no data set {args.dataset!r}")
