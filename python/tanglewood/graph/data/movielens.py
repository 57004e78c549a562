"""Users' ratings of films (Harper and Konstan, 2015)."""

import os
import warnings
from pathlib import Path
from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray

from tanglewood.graph._errors import GraphAssertionError
from tanglewood.graph.convert import heterograph
from tanglewood.graph.data._listed import ListedDataset
from tanglewood.graph.data._plain_pickle import read_pickle
from tanglewood.graph.data._raw import read_numbers, read_rows, reading, whole
from tanglewood.graph.data._stored import Contents, check_choice, described
from tanglewood.graph.data.dgl_dataset import Transform
from tanglewood.graph.data.utils import split_dataset

__all__ = ["MovieLensDataset"]


@described
class MovieLensDataset(ListedDataset):
    """One graph of users and the films that they rated (Harper and Konstan, 2015).

    The node types "user" and "movie" have "feat": (nodes, width). The relations "user-movie" and
    "movie-user" have "rate", "train_mask", "valid_mask" and "test_mask", each of shape (edges,).

    Args:
        name: "ml-100k", "ml-1m" or "ml-10m".
        valid_ratio: The share of the ratings to validate on; in "ml-100k", of those outside its
            test.
        test_ratio: The share to test on. "ml-100k" has a test of its own, and takes None.
        random_state: The seed of the split.
    """

    def __init__(
        self,
        name: str,
        valid_ratio: float,
        test_ratio: float | None = None,
        raw_dir: str | None = None,
        force_reload: bool | None = None,
        verbose: bool | None = None,
        transform: Transform = None,
        random_state: int = 0,
    ) -> None:
        check_choice("name", name, ("ml-100k", "ml-1m", "ml-10m"))
        if not 0 < valid_ratio < 1:
            raise GraphAssertionError(f"valid_ratio must lie between 0 and 1, not {valid_ratio}")
        if name != "ml-100k" and not 0 < (test_ratio or 0) < 1 - valid_ratio:
            raise GraphAssertionError(
                f"test_ratio must lie between 0 and 1 - valid_ratio, not {test_ratio}"
            )
        if name == "ml-100k" and test_ratio is not None:
            warnings.warn("test_ratio is ignored: ml-100k has a test of its own", stacklevel=2)
        key = valid_ratio, test_ratio, random_state
        self.valid_ratio, self.test_ratio, self.random_state = key
        super().__init__(name, raw_dir, force_reload, verbose, transform, key)
        self.graph = self._graphs[0]

    def _folder_in(self, parent: str) -> str:
        return os.path.join(parent, self.name)

    def _unpacks_to(self) -> str:
        return self.raw_dir  # the archive holds the set's folder

    def _read(self, folder: Path) -> Contents:
        ratings, parts = self._ratings(folder)
        raters, rated = whole(ratings[:, :2]).T
        users, user_features = self._users(folder, raters)
        file, separator = ("u.item", "|") if self.name == "ml-100k" else ("movies.dat", "::")
        with reading(folder / file):
            rows = read_rows(folder / file, separator, encoding="latin1")
            movies = np.array([row[0] for row in rows], np.int64)
        movies = movies[np.isin(movies, rated)]
        src, dst = _positions(raters, users, "user"), _positions(rated, movies, "film")
        g = heterograph(
            {
                ("user", "user-movie", "movie"): (src, dst),
                ("movie", "movie-user", "user"): (dst, src),
            }
        )
        g.nodes["user"].data["feat"] = torch.from_numpy(user_features).float()
        g.nodes["movie"].data["feat"] = read_pickle(folder / "movie_feat.pkl").float()
        for etype in g.etypes:
            g.edges[etype].data["rate"] = torch.tensor(ratings[:, 2], dtype=torch.float32)
            for i, part in enumerate(("train", "valid", "test")):
                g.edges[etype].data[f"{part}_mask"] = torch.from_numpy(parts == i)
        return [g], {}

    def _ratings(self, folder: Path) -> tuple[NDArray[Any], NDArray[Any]]:
        """Rows of a user, a film and a rating; and 0, 1 or 2 for the part that each is in."""
        has_test = self.name == "ml-100k"
        ratings = read_numbers(folder / ("u1.base" if has_test else "ratings.dat"), 3)[:, :3]
        tested = 0 if has_test else self.test_ratio or 0
        shares = 1 - self.valid_ratio - tested, self.valid_ratio, tested
        train, valid, test = (
            part.indices for part in split_dataset(ratings, shares, True, self.random_state)
        )
        if has_test:
            tables = ratings[train], ratings[valid], read_numbers(folder / "u1.test", 3)[:, :3]
            return np.vstack(tables), np.arange(3).repeat([len(table) for table in tables])
        parts = np.zeros(len(ratings), np.int8)
        parts[valid], parts[test] = 1, 2
        return ratings, parts

    def _users(self, folder: Path, raters: NDArray[Any]) -> tuple[NDArray[Any], NDArray[Any]]:
        """The ids of those who rated a film; and their age, sex and occupation, where known."""
        if self.name == "ml-10m":
            ids = np.unique(raters)
            return ids, np.zeros((len(ids), 1))
        small = self.name == "ml-100k"
        file, separator = ("u.user", "|") if small else ("users.dat", "::")
        with reading(folder / file):
            rows = np.array(read_rows(folder / file, separator, 5))
            rows = rows[np.isin(rows[:, 0].astype(np.int64), raters)]
            ids, age, sex, work = rows.T[[0, 1, 2, 3] if small else [0, 2, 1, 3]]
            kinds, kind = np.unique(work if small else work.astype(int), return_inverse=True)
            columns = age.astype(np.float32) / 50, sex == "F", np.eye(len(kinds))[kind]
        return ids.astype(np.int64), np.column_stack(columns)


def _positions(ids: NDArray[Any], among: NDArray[Any], kind: str) -> NDArray[Any]:
    if len(unknown := np.setdiff1d(ids, among)):
        raise ValueError(f"a rating names the {kind} {unknown[0]}, which is not listed")
    order = among.argsort()
    return order[among.searchsorted(ids, sorter=order)]
