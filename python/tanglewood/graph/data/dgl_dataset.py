"""The base classes of data sets."""

import hashlib
import os
import warnings
from collections.abc import Callable
from typing import Any

from tanglewood.graph.base import DGLError
from tanglewood.graph.data._download import download, extract_archive, get_download_dir
from tanglewood.graph.heterograph import DGLGraph

__all__ = ["DGLBuiltinDataset", "DGLDataset"]

Transform = Callable[[DGLGraph], DGLGraph] | None


class DGLDataset:
    """A data set that loads its cache, or else downloads, processes and saves itself, when made.

    A subclass defines `process`, `__getitem__` and `__len__`; `download` if it needs files; and
    `save`, `load` and `has_cache` to keep what it has processed. Nothing is downloaded while
    `raw_path` exists.

    Args:
        name: The name of the data set, and of its folder.
        url: Where its raw files come from.
        raw_dir: The folder for downloads; by default `get_download_dir()`.
        save_dir: The folder for caches; by default `raw_dir`.
        hash_key: A value whose text tells apart the caches of different options.
        force_reload: Whether to process the raw files even if there is a cache.
        verbose: Kept as the attribute `verbose`, for a subclass to read.
        transform: A function from a graph to a graph, kept as `_transform` for `__getitem__` to
            apply.

    Example:
        >>> import tanglewood.graph as dgl
        >>> class Stars(dgl.data.DGLDataset):
        ...     def process(self):
        ...         self.graphs = [dgl.graph(([0] * n, range(1, n + 1))) for n in (2, 3)]
        ...
        ...     def __getitem__(self, idx):
        ...         return self.graphs[idx]
        ...
        ...     def __len__(self):
        ...         return len(self.graphs)
        >>> Stars("stars", raw_dir=".")[1].num_nodes()
        4
    """

    def __init__(
        self,
        name: str,
        url: str | None = None,
        raw_dir: str | None = None,
        save_dir: str | None = None,
        hash_key: Any = (),
        force_reload: bool = False,
        verbose: bool = False,
        transform: Transform = None,
    ) -> None:
        self._name = name
        self._url = url
        self._raw_dir = get_download_dir() if raw_dir is None else raw_dir
        self._save_dir = self._raw_dir if save_dir is None else save_dir
        self._hash_key = hash_key
        self._force_reload = force_reload
        self._verbose = verbose
        self._transform = transform
        self._load()

    def download(self) -> None:
        """Put the raw files under `raw_path`."""

    def process(self) -> None:
        """Make the items from the raw files."""

    def save(self) -> None:
        """Write the items under `save_path`."""

    def load(self) -> None:
        """Read what `save` wrote."""

    def has_cache(self) -> bool:
        """Return whether there is something for `load` to read."""
        return False

    def _load(self) -> None:
        if not self._force_reload and self.has_cache():
            try:
                self.load()
                return
            except Exception as error:
                warnings.warn(
                    f"processing {self.name} anew, for its cache failed: {error}", stacklevel=2
                )
        if not os.path.exists(self.raw_path):
            os.makedirs(self.raw_dir, exist_ok=True)
            self.download()
        self.process()
        self.save()

    @property
    def name(self) -> str:
        """The name of the data set."""
        return self._name

    @property
    def url(self) -> str | None:
        """Where its raw files come from, or None."""
        return self._url

    @property
    def verbose(self) -> bool:
        """The `verbose` that it was made with."""
        return self._verbose

    @property
    def hash(self) -> str:
        """Eight hexadecimal digits that tell apart the caches of different `hash_key`s."""
        return _digest(self._hash_key)

    @property
    def raw_dir(self) -> str:
        """The folder for downloads, which data sets share."""
        return self._raw_dir

    @property
    def save_dir(self) -> str:
        """The folder for caches, which data sets share."""
        return self._save_dir

    @property
    def raw_path(self) -> str:
        """This data set's own folder in `raw_dir`."""
        return self._folder_in(self.raw_dir)

    @property
    def save_path(self) -> str:
        """This data set's own folder in `save_dir`."""
        return self._folder_in(self.save_dir)

    def _folder_in(self, parent: str) -> str:
        """DGL's name for it, so that files which DGL has fetched are found."""
        suffix = "" if self._url is None else f"_{_digest(self._url)}"
        return os.path.join(parent, self.name + suffix)

    def _transformed(self, g: DGLGraph) -> DGLGraph:
        return g if self._transform is None else self._transform(g)

    def __getitem__(self, idx: Any) -> Any:
        """Return an item. A subclass defines this.

        Args:
            idx: The position of the item.
        """
        raise NotImplementedError(f"{type(self).__name__} must define __getitem__")

    def __len__(self) -> int:
        """Return the number of items. A subclass defines this."""
        raise NotImplementedError(f"{type(self).__name__} must define __len__")

    def __repr__(self) -> str:
        return f'Dataset("{self.name}", num_graphs={len(self)}, save_path={self.save_path})'


class DGLBuiltinDataset(DGLDataset):
    """A `DGLDataset` whose raw files are one archive, and whose cache lies beside them.

    Args:
        name: The name of the data set, and of its folder.
        url: The address of a zip archive, or None if there is nothing to fetch.
        raw_dir: The folder for downloads; by default `get_download_dir()`.
        hash_key: A value whose text tells apart the caches of different options.
        force_reload: Whether to process the raw files even if there is a cache.
        verbose: Kept as the attribute `verbose`. It prints nothing.
        transform: A function from a graph to a graph, kept as `_transform` for `__getitem__` to
            apply.
    """

    _archive_suffix = ".zip"

    def __init__(
        self,
        name: str,
        url: str | None,
        raw_dir: str | None = None,
        hash_key: Any = (),
        force_reload: bool = False,
        verbose: bool = False,
        transform: Transform = None,
    ) -> None:
        super().__init__(name, url, raw_dir, None, hash_key, force_reload, verbose, transform)

    def download(self) -> None:
        """Unpack the archive into `raw_path`, after fetching it unless it lies in `raw_dir`."""
        if self.url is None:
            return
        archive, folder = self._archive(), self._unpacks_to()
        if os.path.exists(archive):
            try:
                return extract_archive(archive, folder)
            except DGLError as error:
                warnings.warn(f"{error}; downloading it again", stacklevel=2)
        extract_archive(download(self.url.strip(), archive), folder)

    def _archive(self) -> str:
        return os.path.join(self.raw_dir, self.name + self._archive_suffix)

    def _unpacks_to(self) -> str:
        return self.raw_path


def _digest(value: Any) -> str:
    return hashlib.sha1(str(value).encode()).hexdigest()[:8]
