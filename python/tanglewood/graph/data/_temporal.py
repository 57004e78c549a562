"""Events in time. An item is the graph of all the events up to a step."""

from pathlib import Path
from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray

from tanglewood.graph.convert import graph
from tanglewood.graph.data._listed import ListedDataset
from tanglewood.graph.data._raw import read_numbers, reading, whole
from tanglewood.graph.data._stored import check_choice, described
from tanglewood.graph.data.dgl_dataset import Transform
from tanglewood.graph.heterograph import DGLGraph

__all__ = ["GDELT", "ICEWS18", "BitcoinOTC", "BitcoinOTCDataset", "GDELTDataset", "ICEWS18Dataset"]


class _Events(ListedDataset):
    """All the items together are quadratic in size, so each is made when it is asked for."""

    _is_cached = False
    _keeps_items = True  # so that a feature which is set on one stays
    _feature: str
    is_temporal = True

    def _set_events(self, events: NDArray[Any], times: NDArray[Any], steps: range) -> None:
        """`events` has rows of a source, a destination and a value."""
        self._events, self.time_index, self._steps = events, times, steps
        self._made: dict[int, DGLGraph] = {}

    def _until(self, step: int) -> DGLGraph:
        if step in self._made:
            return self._made[step]
        src, dst, values = self._events[self.time_index <= step].T
        g = graph((src, dst))
        g.edata[self._feature] = torch.tensor(values[:, None])
        if self._keeps_items:
            self._made[step] = g
        return g

    def __getitem__(self, idx: Any) -> Any:
        """Return the graph of the events up to a step, after `transform`.

        Args:
            idx: The position of the step. A slice gives a list.
        """
        if isinstance(idx, slice):
            return [self[i] for i in range(len(self))[idx]]
        return self._transformed(self._until(self._steps[idx]))

    def __len__(self) -> int:
        """Return the number of steps."""
        return len(self._steps)


@described
class BitcoinOTCDataset(_Events):
    """Traders' ratings of one another, in steps of two weeks (Kumar et al., 2016).

    An item is the graph of the ratings so far, from -10 to 10, in "h": (edges, 1).
    """

    _feature = "h"

    def __init__(
        self,
        raw_dir: str | None = None,
        force_reload: bool = False,
        verbose: bool = False,
        transform: Transform = None,
    ) -> None:
        super().__init__("bitcoinotc", raw_dir, force_reload, verbose, transform)

    def process(self) -> None:
        """Read the ratings."""
        unpacked = Path(self.raw_path, "bitcoinotc.csv")
        path = unpacked if unpacked.exists() else self._fetched()
        table = read_numbers(path, 4)
        with reading(path):
            events, seconds = whole(table[:, :3]), whole(np.trunc(table[:, 3]))
            events[:, :2] -= events[:, :2].min()
        times = np.rint((seconds - seconds.min()) / (14 * 24 * 3600)).astype(np.int64)
        self._set_events(events, times, range(times.max()))  # as in DGL, without the last step

    @property
    def graphs(self) -> list[DGLGraph]:
        """The list of graphs, without `transform`."""
        return [self._until(step) for step in self._steps]


class _Facts(_Events):
    """Lines of a subject, a relation, an object and a time."""

    _feature = "rel_type"
    _step: int

    def __init__(
        self,
        mode: str = "train",
        raw_dir: str | None = None,
        force_reload: bool = False,
        verbose: bool = False,
        transform: Transform = None,
    ) -> None:
        self.mode = mode.lower()
        check_choice("mode", self.mode, ("train", "valid", "test"))
        super().__init__(self._row, raw_dir, force_reload, verbose, transform)

    def process(self) -> None:
        """Read the events."""
        path = Path(self.raw_path, f"{self.mode}.txt")
        with reading(path):
            self.data = whole(read_numbers(path, 4))
            times = self.data[:, 3] // self._step  # -1 for one that is in every graph
            self.start_time, self.end_time = int(times[times != -1].min()), int(times.max())
        self._set_events(self.data[:, [0, 2, 1]], times, range(self.start_time, self.end_time + 1))


@described
class GDELTDataset(_Facts):
    """Events in the world's news, in steps of 15 minutes (Jin et al., 2020).

    An item is the graph of the events so far, whose kinds are in "rel_type": (edges, 1).

    Args:
        mode: "train", "valid" or "test".
    """

    _row, _step, _keeps_items = "GDELT", 15, False
    num_nodes = 23033


@described
class ICEWS18Dataset(_Facts):
    """Political events of 2018, in steps of a day (Jin et al., 2020).

    An item is the graph of the events so far, whose kinds are in "rel_type": (edges, 1).

    Args:
        mode: "train", "valid" or "test".
    """

    _row, _step = "ICEWS18", 24


BitcoinOTC, GDELT, ICEWS18 = BitcoinOTCDataset, GDELTDataset, ICEWS18Dataset
