"""Zachary's karate club (1977)."""

from pathlib import Path

import torch

from tanglewood.graph.convert import from_networkx
from tanglewood.graph.data._raw import need
from tanglewood.graph.data._stored import Contents, StoredDataset, described
from tanglewood.graph.data.dgl_dataset import Transform

__all__ = ["KarateClub", "KarateClubDataset"]


@described
class KarateClubDataset(StoredDataset):
    """One graph of the 34 members of Zachary's karate club, from NetworkX.

    A node's "label" is 0 if the member sided with the instructor, and else 1.
    """

    _is_cached = False
    num_classes = 2

    def __init__(self, transform: Transform = None) -> None:
        super().__init__("karate_club", None, transform=transform)

    def _read(self, folder: Path) -> Contents:
        club = need("networkx").karate_club_graph()
        g = from_networkx(club)
        g.ndata["label"] = torch.tensor([int(side != "Mr. Hi") for _, side in club.nodes("club")])
        return [g], {}


KarateClub = KarateClubDataset
