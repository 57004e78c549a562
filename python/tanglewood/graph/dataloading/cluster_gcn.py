"""The batches of Cluster-GCN (Chiang, Liu, Si, Li, Bengio and Hsieh, 2019)."""

import os
import pickle
from pathlib import Path

import torch
from torch import Tensor

from tanglewood._atomic import creating
from tanglewood._sparse.ops.operands import kernels
from tanglewood._sparse.relation import Relation, edges_at
from tanglewood._sparse.transfer import moved
from tanglewood.graph._graph.ids import Device, Ids, check_range, id_tensor
from tanglewood.graph.base import DGLError
from tanglewood.graph.dataloading.base import (
    FeatureNames,
    Sampler,
    set_edge_lazy_features,
    set_node_lazy_features,
)
from tanglewood.graph.heterograph import DGLGraph
from tanglewood.graph.partition import metis_partition_assignment
from tanglewood.graph.subgraph import node_subgraph

__all__ = ["ClusterGCNSampler"]


class ClusterGCNSampler(Sampler):
    """Cuts a graph into parts with METIS, and takes a few parts as a batch (Chiang et al., 2019).

    A `DataLoader`'s indices are the numbers of the parts. Part i holds the nodes
    `partition_node_ids[partition_offset[i] : partition_offset[i + 1]]`.

    Args:
        g: A homogeneous graph.
        k: The number of parts.
        cache_path: A pickle that holds the parts. If it exists it is used in place of METIS, so it
            must be one that you trust, and that was made for this graph.
        balance_ntypes: As for `metis_partition_assignment`.
        balance_edges: The same.
        mode: The same.
        prefetch_ndata: The names of the node features to fetch early.
        prefetch_edata: The names of the edge features to fetch early.
        output_device: Where to move the subgraphs. By default they stay where the graph is.
    """

    def __init__(
        self,
        g: DGLGraph,
        k: int,
        cache_path: str | os.PathLike[str] = "cluster_gcn.pkl",
        balance_ntypes: Tensor | None = None,
        balance_edges: bool = False,
        mode: str = "k-way",
        prefetch_ndata: FeatureNames = None,
        prefetch_edata: FeatureNames = None,
        output_device: Device | None = None,
    ) -> None:
        path = Path(cache_path)
        if path.exists():
            parts = _load(path, k, g.num_nodes())
        else:
            owners = metis_partition_assignment(g, k, balance_ntypes, balance_edges, mode)
            offsets, nodes, _ = kernels.groups_of(owners, k).adjacency("dst", torch.int64)
            parts = moved(offsets, torch.device("cpu")), moved(nodes, torch.device("cpu"))
            with creating(path) as draft:
                draft.write_bytes(pickle.dumps(parts))
        self.partition_offset, self.partition_node_ids = parts
        self.prefetch_ndata = prefetch_ndata or []
        self.prefetch_edata = prefetch_edata or []
        self.output_device = output_device
        self._members: Relation | None = None

    def sample(self, g: DGLGraph, partition_ids: Ids) -> DGLGraph:
        """Return the subgraph of some parts' nodes, whose `NID` and `EID` hold ids of `g`.

        Args:
            g: The graph that was cut, on any device.
            partition_ids: The numbers of the parts.
        """
        members = self._members_on(g.device)
        parts = id_tensor(partition_ids, "partition_ids").contiguous()
        check_range(parts, members.num_dst, "partition_ids")
        nodes = edges_at(members, "dst", moved(parts, g.device))[0].ids("src", g.idtype)
        part = node_subgraph(g, nodes)
        set_node_lazy_features(part, self.prefetch_ndata)
        set_edge_lazy_features(part, self.prefetch_edata)
        return part.to(self.output_device)

    def _members_on(self, device: torch.device) -> Relation:
        """An edge from each node to its part."""
        if self._members is None or self._members.device != device:
            offsets, nodes = moved(self.partition_offset, device), self.partition_node_ids
            runs = Relation.of_segments(offsets[1:] - offsets[:-1], len(nodes))
            owners = runs.ids("dst", nodes.dtype)
            self._members = Relation(moved(nodes, device), owners, len(nodes), runs.num_dst)
        return self._members


def _load(path: Path, parts: int, nodes: int) -> tuple[Tensor, Tensor]:
    advice = "delete it, or give another cache_path"
    try:
        offsets, ids = map(torch.as_tensor, pickle.loads(path.read_bytes()))
        found = len(offsets) - 1, len(ids)
    except (pickle.UnpicklingError, EOFError, RuntimeError, TypeError, ValueError) as error:
        raise DGLError(f"{path} holds no partition: {advice}") from error
    if found != (parts, nodes):
        raise DGLError(
            f"{path} holds {found[0]} parts of {found[1]} nodes, not {parts} of {nodes}: {advice}"
        )
    return offsets, ids
