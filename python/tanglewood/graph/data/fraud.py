"""Reviews and reviewers, some of which are fraudulent (Dou et al., 2020)."""

from pathlib import Path
from typing import ClassVar

import numpy as np
import torch

from tanglewood.graph._errors import GraphAssertionError
from tanglewood.graph.convert import heterograph
from tanglewood.graph.data._listed import ListedDataset
from tanglewood.graph.data._readers import mask
from tanglewood.graph.data._stored import Contents, check_choice, described
from tanglewood.graph.data.dgl_dataset import Transform

__all__ = ["FraudAmazonDataset", "FraudDataset", "FraudYelpDataset"]

_UNLABELLED = {"yelp": 0, "amazon": 3305}  # the nodes at the start that have no label


@described
class FraudDataset(ListedDataset):
    """One graph with three relations, whose nodes are honest or fraudulent (Dou et al., 2020).

    Its nodes have "feature", of shape (nodes, features); and "label", "train_mask", "val_mask" and
    "test_mask", each of shape (nodes,).

    Args:
        name: "yelp" or "amazon".
        random_seed: The seed of the split.
        train_size: The share of the labelled nodes to train on.
        val_size: The share to validate on. The rest are for the test.
    """

    num_classes = 2
    file_names: ClassVar = {"yelp": "YelpChi.mat", "amazon": "Amazon.mat"}
    node_name: ClassVar = {"yelp": "review", "amazon": "user"}
    relations: ClassVar = {
        "yelp": ["net_rsr", "net_rtr", "net_rur"],
        "amazon": ["net_upu", "net_usu", "net_uvu"],
    }

    def __init__(
        self,
        name: str,
        raw_dir: str | None = None,
        random_seed: int = 717,
        train_size: float = 0.7,
        val_size: float = 0.1,
        force_reload: bool = False,
        verbose: bool = True,
        transform: Transform = None,
    ) -> None:
        check_choice("name", name, self.file_names)
        if min(train_size, val_size) < 0 or train_size + val_size > 1:
            raise GraphAssertionError(
                f"train_size {train_size} and val_size {val_size} are not shares of one whole"
            )
        self.seed, self.train_size, self.val_size = key = random_seed, train_size, val_size
        super().__init__(f"{name}/fraud", raw_dir, force_reload, verbose, transform, key)
        self.graph = self._graphs[0]

    def _read(self, folder: Path) -> Contents:
        import scipy.io

        ntype, relations = self.node_name[self.name], self.relations[self.name]
        stored = scipy.io.loadmat(folder / self.file_names[self.name])
        count = stored["features"].shape[0]
        matrices = {(ntype, name, ntype): stored[name].tocoo() for name in relations}
        g = heterograph({etype: (a.row, a.col) for etype, a in matrices.items()}, {ntype: count})
        g.ndata["feature"] = torch.from_numpy(stored["features"].toarray("C")).float()
        g.ndata["label"] = torch.from_numpy(stored["label"].ravel().astype(np.int64))
        order = np.random.RandomState(self.seed).permutation(
            np.arange(_UNLABELLED[self.name], count)
        )
        cuts = int(self.train_size * len(order)), len(order) - int(self.val_size * len(order))
        for part, ids in zip(("train", "test", "val"), np.split(order, cuts)):
            g.ndata[f"{part}_mask"] = mask(ids, count)
        return [g], {}


class _OneSite(FraudDataset):
    _site: str

    def __init__(
        self,
        raw_dir: str | None = None,
        random_seed: int = 717,
        train_size: float = 0.7,
        val_size: float = 0.1,
        force_reload: bool = False,
        verbose: bool = True,
        transform: Transform = None,
    ) -> None:
        split = random_seed, train_size, val_size
        super().__init__(self._site, raw_dir, *split, force_reload, verbose, transform)


@described
class FraudYelpDataset(_OneSite):
    """Reviews of hotels and restaurants, some of which are spam, as in `FraudDataset`.

    Args:
        random_seed: The seed of the split.
        train_size: The share of the nodes to train on.
        val_size: The share to validate on. The rest are for the test.
    """

    _site = "yelp"


@described
class FraudAmazonDataset(_OneSite):
    """Reviewers of musical instruments, as in `FraudDataset`. The first 3,305 are in no mask.

    Args:
        random_seed: The seed of the split.
        train_size: The share of the labelled nodes to train on.
        val_size: The share to validate on. The rest are for the test.
    """

    _site = "amazon"
