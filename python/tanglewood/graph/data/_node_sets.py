"""Data sets of one graph whose nodes are to be classified. Each is a row of `SOURCES`."""

from pathlib import Path
from typing import Any

from tanglewood.graph.data import _readers
from tanglewood.graph.data._listed import ListedDataset
from tanglewood.graph.data._sources import SOURCES
from tanglewood.graph.data._stored import Contents, check_choice, described
from tanglewood.graph.data.dgl_dataset import Transform

__all__ = [
    "ActorDataset",
    "AmazonCoBuy",
    "AmazonCoBuyComputerDataset",
    "AmazonCoBuyPhotoDataset",
    "AmazonRatingsDataset",
    "ChameleonDataset",
    "Coauthor",
    "CoauthorCSDataset",
    "CoauthorPhysicsDataset",
    "CoraFull",
    "CoraFullDataset",
    "CornellDataset",
    "FlickrDataset",
    "MinesweeperDataset",
    "QuestionsDataset",
    "RomanEmpireDataset",
    "SquirrelDataset",
    "TexasDataset",
    "TolokersDataset",
    "WikiCSDataset",
    "WisconsinDataset",
    "YelpDataset",
]


class _OneGraph(ListedDataset):
    _reorder = False
    _masks = ""

    def __init_subclass__(cls, row: str = "", **options: Any) -> None:
        super().__init_subclass__(**options)
        if row:
            cls._row = row
            cls.__doc__ = (
                f'{cls.__doc__}\n\nIt is one graph, whose nodes have "feat", of shape '
                f'(nodes, features), and "label".\n{cls._masks}'
            )
            described(cls)

    def __init__(
        self,
        raw_dir: str | None = None,
        force_reload: bool = False,
        verbose: bool = False,
        transform: Transform = None,
    ) -> None:
        super().__init__(self._row, raw_dir, force_reload, verbose, transform, self._reorder)

    def _read(self, folder: Path) -> Contents:
        reader = SOURCES[self._row].reader
        assert reader is not None
        g = reader(folder, self.name)
        return [_readers.renumbered(g) if self._reorder else g], {}

    @property
    def num_classes(self) -> int:
        """The number of classes."""
        return SOURCES[self._row].classes or int(self._graphs[0].ndata["label"].max()) + 1


class _TenSplits(_OneGraph):
    _masks = 'Their "train_mask", "val_mask" and "test_mask" hold ten splits: (nodes, 10).'

    def __init__(
        self,
        raw_dir: str | None = None,
        force_reload: bool = False,
        verbose: bool = True,
        transform: Transform = None,
    ) -> None:
        super().__init__(raw_dir, force_reload, verbose, transform)


class _OneSplit(_OneGraph):
    _masks = 'Their "train_mask", "val_mask" and "test_mask" have the shape (nodes,).'

    def __init__(
        self,
        raw_dir: str | None = None,
        force_reload: bool = False,
        verbose: bool = False,
        transform: Transform = None,
        reorder: bool = False,
    ) -> None:
        self._reorder = reorder
        super().__init__(raw_dir, force_reload, verbose, transform)


class ActorDataset(_TenSplits, row="actor"):
    """Actors who appear on one page of Wikipedia (Pei et al., 2020)."""


class ChameleonDataset(_TenSplits, row="chameleon"):
    """Wikipedia's pages on chameleons, classed by their traffic (Pei et al., 2020)."""


class SquirrelDataset(_TenSplits, row="squirrel"):
    """Wikipedia's pages on squirrels, classed by their traffic (Pei et al., 2020)."""


class CornellDataset(_TenSplits, row="cornell"):
    """Web pages of Cornell University, from WebKB (Pei et al., 2020)."""


class TexasDataset(_TenSplits, row="texas"):
    """Web pages of the University of Texas, from WebKB (Pei et al., 2020)."""


class WisconsinDataset(_TenSplits, row="wisconsin"):
    """Web pages of the University of Wisconsin, from WebKB (Pei et al., 2020)."""


class AmazonRatingsDataset(_TenSplits, row="amazon_ratings"):
    """Products that are bought together, classed by their rating (Platonov et al., 2023)."""


class MinesweeperDataset(_TenSplits, row="minesweeper"):
    """The cells of a grid, some of which are mines (Platonov et al., 2023)."""


class QuestionsDataset(_TenSplits, row="questions"):
    """Users who answered one another, classed by whether they stayed (Platonov et al., 2023)."""


class RomanEmpireDataset(_TenSplits, row="roman_empire"):
    """The words of one article, classed by their syntactic role (Platonov et al., 2023)."""


class TolokersDataset(_TenSplits, row="tolokers"):
    """Workers who shared a task, classed by whether they were banned (Platonov et al., 2023)."""


class AmazonCoBuyComputerDataset(_OneGraph, row="amazon_co_buy_computer"):
    """Computer goods that are bought together, in 10 classes (Shchur et al., 2018)."""


class AmazonCoBuyPhotoDataset(_OneGraph, row="amazon_co_buy_photo"):
    """Photographic goods that are bought together, in 8 classes (Shchur et al., 2018)."""


class CoauthorCSDataset(_OneGraph, row="coauthor_cs"):
    """Computer scientists who wrote together, in 15 fields (Shchur et al., 2018)."""


class CoauthorPhysicsDataset(_OneGraph, row="coauthor_physics"):
    """Physicists who wrote together, in 5 fields (Shchur et al., 2018)."""


class CoraFullDataset(_OneGraph, row="cora_full"):
    """All of Cora's papers and citations, in 70 classes (Bojchevski and Günnemann, 2018)."""


class WikiCSDataset(_OneGraph, row="wiki_cs"):
    """Wikipedia's articles on computer science, in 10 classes (Mernyei and Cangea, 2020)."""

    _masks = '"train_mask", "val_mask" and "stopping_mask" are (nodes, 20), "test_mask" (nodes,).'


class FlickrDataset(_OneSplit, row="flickr"):
    """Images that have a place, a gallery or a commenter in common (Zeng et al., 2020)."""


class YelpDataset(_OneSplit, row="yelp"):
    """Reviewers and their friends, each with 100 labels of 0 or 1 (Zeng et al., 2020)."""


CoraFull = CoraFullDataset


def AmazonCoBuy(name: str) -> AmazonCoBuyComputerDataset | AmazonCoBuyPhotoDataset:
    """Return one of the sets of goods that are bought together, by its older name.

    Args:
        name: "computers" or "photo".
    """
    check_choice("name", name, ("computers", "photo"))
    return AmazonCoBuyPhotoDataset() if name == "photo" else AmazonCoBuyComputerDataset()


def Coauthor(name: str) -> CoauthorCSDataset | CoauthorPhysicsDataset:
    """Return one of the sets of co-authors, by its older name.

    Args:
        name: "cs" or "physics".
    """
    check_choice("name", name, ("cs", "physics"))
    return CoauthorCSDataset() if name == "cs" else CoauthorPhysicsDataset()
