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
    """Loads itself from its cache, or else downloads, processes and saves itself.

    A subclass defines `process`, `__getitem__` and `__len__`; `download` if it needs files; and
    `save`, `load` and `has_cache` to keep what it has processed. Nothing is downloaded while
    `raw_path` exists.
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
        """Whether there is something for `load` to read."""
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
        return self._name

    @property
    def url(self) -> str | None:
        return self._url

    @property
    def verbose(self) -> bool:
        return self._verbose

    @property
    def hash(self) -> str:
        """Tells apart the caches of different `hash_key`s."""
        return _digest(self._hash_key)

    @property
    def raw_dir(self) -> str:
        return self._raw_dir

    @property
    def save_dir(self) -> str:
        return self._save_dir

    @property
    def raw_path(self) -> str:
        return self._folder_in(self.raw_dir)

    @property
    def save_path(self) -> str:
        return self._folder_in(self.save_dir)

    def _folder_in(self, parent: str) -> str:
        """DGL's name for it, so that files which DGL has fetched are found."""
        suffix = "" if self._url is None else f"_{_digest(self._url)}"
        return os.path.join(parent, self.name + suffix)

    def _transformed(self, g: DGLGraph) -> DGLGraph:
        return g if self._transform is None else self._transform(g)

    def __getitem__(self, idx: Any) -> Any:
        raise NotImplementedError(f"{type(self).__name__} must define __getitem__")

    def __len__(self) -> int:
        raise NotImplementedError(f"{type(self).__name__} must define __len__")

    def __repr__(self) -> str:
        return f'Dataset("{self.name}", num_graphs={len(self)}, save_path={self.save_path})'


class DGLBuiltinDataset(DGLDataset):
    """A data set whose raw files are one archive at `url`."""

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
        if self.url is None:
            return
        archive = os.path.join(self.raw_dir, self.name + self._archive_suffix)
        if os.path.exists(archive):
            try:
                return extract_archive(archive, self.raw_path)
            except DGLError as error:
                warnings.warn(f"{error}; downloading it again", stacklevel=2)
        extract_archive(download(self.url, archive), self.raw_path)


def _digest(value: Any) -> str:
    return hashlib.sha1(str(value).encode()).hexdigest()[:8]
