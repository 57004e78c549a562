"""The base of the data sets in the table of sources."""

import hashlib
import os
from pathlib import Path
from typing import Any

from tanglewood._atomic import creating
from tanglewood.graph.base import DGLError
from tanglewood.graph.data._download import _get_dgl_url, download
from tanglewood.graph.data._sources import SOURCES
from tanglewood.graph.data._stored import StoredDataset
from tanglewood.graph.data.dgl_dataset import Transform


class ListedDataset(StoredDataset):
    """`row` is the key of its source."""

    def __init__(
        self,
        row: str,
        raw_dir: str | None,
        force_reload: bool | None,
        verbose: bool | None,
        transform: Transform,
        key: Any = (),
    ) -> None:
        self._row = row
        name = row.partition("/")[0]
        super().__init__(
            name, _url(row), raw_dir, key, bool(force_reload), bool(verbose), transform
        )

    def _place(self, row: str) -> Path:
        own = os.path.basename(self.raw_path)
        return Path(self.raw_dir, SOURCES[row].file.format(name=self.name, own=own))

    def _archive(self) -> str:
        return str(self._place(self._row))

    def _fetched(self, row: str | None = None) -> Path:
        """The path of a source that is one plain file, which is downloaded unless it is there."""
        row = row or self._row
        path = self._place(row)
        if not path.exists():
            with creating(path) as draft:
                download(_url(row).strip(), draft)
                _check(draft, row)
        return path

    def download(self) -> None:
        """Fetch the raw files, unless they lie in `raw_dir`, and unpack them if need be."""
        if self._archive().endswith(".zip"):
            super().download()
        else:
            self._fetched()


def _url(row: str) -> str:
    address = SOURCES[row].address
    return address if "://" in address else _get_dgl_url(f"dataset/{address}")


def _check(path: Path, row: str) -> None:
    kind, _, expected = SOURCES[row].checksum.partition(":")
    if kind:
        with path.open("rb") as file:
            found = hashlib.file_digest(file, kind).hexdigest()
        if found != expected:
            raise DGLError(f"the {kind} of {_url(row).strip()} is {found}, not {expected}")
