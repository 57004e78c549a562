"""Triples of head, relation and tail, for link prediction."""

from pathlib import Path

import torch

from tanglewood.graph.convert import graph
from tanglewood.graph.data._download import _get_dgl_url
from tanglewood.graph.data._raw import read_rows
from tanglewood.graph.data._stored import Contents, StoredDataset
from tanglewood.graph.data.dgl_dataset import Transform

__all__ = ["FB15k237Dataset", "FB15kDataset", "WN18Dataset"]


class KnowledgeGraphDataset(StoredDataset):
    """One graph with an edge for each triple, for link prediction.

    Its edges have "etype", "train_mask", "val_mask" and "test_mask", each of shape (edges,).
    "train_edge_mask", "valid_edge_mask" and "test_edge_mask" leave the reverses out.

    Args:
        name: "FB15k-237", "FB15k" or "wn18".
        reverse: Whether the triples are followed by their reverses, whose types start at
            `num_rels`.
        raw_dir: The folder for downloads; by default `get_download_dir()`.
        force_reload: Whether to process the raw files even if there is a cache.
        verbose: Kept as the attribute `verbose`. It prints nothing.
        transform: A function from a graph to a graph, applied each time an item is read.
    """

    _archive_suffix = ".tgz"

    def __init__(
        self,
        name: str,
        reverse: bool = True,
        raw_dir: str | None = None,
        force_reload: bool = False,
        verbose: bool = True,
        transform: Transform = None,
    ) -> None:
        self.reverse = reverse
        url = _get_dgl_url(f"dataset/{name}.tgz")
        super().__init__(name, url, raw_dir, reverse, force_reload, verbose, transform)

    @property
    def num_nodes(self) -> int:
        """The number of entities."""
        return self._graphs[0].num_nodes()

    @property
    def num_rels(self) -> int:
        """The number of relations, without their reverses."""
        return int(self._facts["relations"])

    def _read(self, folder: Path) -> Contents:
        def table(name: str) -> list[list[str]]:
            return read_rows(folder / name, columns=2 if name.endswith(".dict") else 3)

        entities = {name: int(number) for number, name in table("entities.dict")}
        relations = {name: int(number) for number, name in table("relations.dict")}
        by_relation: dict[str, list[tuple[int, ...]]] = {}
        for part, name in enumerate(("train", "valid", "test")):
            for head, relation, tail in table(f"{name}.txt"):
                row = entities[head], relations[relation], entities[tail], part
                by_relation.setdefault(relation, []).append(row)
        src, types, dst, parts = torch.tensor([r for rows in by_relation.values() for r in rows]).T
        if self.reverse:
            src, dst, parts = torch.cat([src, dst]), torch.cat([dst, src]), parts.repeat(2)
            types = torch.cat([types, types + len(relations)])

        g = graph((src, dst), num_nodes=len(entities))
        g.ndata["ntype"] = torch.zeros(len(entities), dtype=torch.int64)
        g.edata["etype"] = types
        for part, (short, long) in enumerate((("train",) * 2, ("val", "valid"), ("test",) * 2)):
            g.edata[f"{short}_mask"] = parts == part
            g.edata[f"{long}_edge_mask"] = (parts == part) & (types < len(relations))
        return [g], {"relations": torch.tensor([len(relations)])}


class FB15k237Dataset(KnowledgeGraphDataset):
    """14,541 entities of Freebase and 237 relations (Toutanova and Chen, 2015).

    It is one graph, whose edges have "etype", "train_mask", "val_mask" and "test_mask".

    Args:
        reverse: Whether the triples are followed by their reverses, whose types start at
            `num_rels`.
        raw_dir: The folder for downloads; by default `get_download_dir()`.
        force_reload: Whether to process the raw files even if there is a cache.
        verbose: Kept as the attribute `verbose`. It prints nothing.
        transform: A function from a graph to a graph, applied each time an item is read.
    """

    def __init__(
        self,
        reverse: bool = True,
        raw_dir: str | None = None,
        force_reload: bool = False,
        verbose: bool = True,
        transform: Transform = None,
    ) -> None:
        super().__init__("FB15k-237", reverse, raw_dir, force_reload, verbose, transform)


class FB15kDataset(KnowledgeGraphDataset):
    """14,951 entities of Freebase and 1,345 relations (Bordes et al., 2013).

    It is one graph, whose edges have "etype", "train_mask", "val_mask" and "test_mask".

    Args:
        reverse: Whether the triples are followed by their reverses, whose types start at
            `num_rels`.
        raw_dir: The folder for downloads; by default `get_download_dir()`.
        force_reload: Whether to process the raw files even if there is a cache.
        verbose: Kept as the attribute `verbose`. It prints nothing.
        transform: A function from a graph to a graph, applied each time an item is read.
    """

    def __init__(
        self,
        reverse: bool = True,
        raw_dir: str | None = None,
        force_reload: bool = False,
        verbose: bool = True,
        transform: Transform = None,
    ) -> None:
        super().__init__("FB15k", reverse, raw_dir, force_reload, verbose, transform)


class WN18Dataset(KnowledgeGraphDataset):
    """40,943 entities of WordNet and 18 relations (Bordes et al., 2013).

    It is one graph, whose edges have "etype", "train_mask", "val_mask" and "test_mask".

    Args:
        reverse: Whether the triples are followed by their reverses, whose types start at
            `num_rels`.
        raw_dir: The folder for downloads; by default `get_download_dir()`.
        force_reload: Whether to process the raw files even if there is a cache.
        verbose: Kept as the attribute `verbose`. It prints nothing.
        transform: A function from a graph to a graph, applied each time an item is read.
    """

    def __init__(
        self,
        reverse: bool = True,
        raw_dir: str | None = None,
        force_reload: bool = False,
        verbose: bool = True,
        transform: Transform = None,
    ) -> None:
        super().__init__("wn18", reverse, raw_dir, force_reload, verbose, transform)


def load_data(dataset: str) -> KnowledgeGraphDataset:
    """Return a knowledge graph by its name.

    Args:
        dataset: "FB15k-237", "FB15k" or "wn18".
    """
    return KnowledgeGraphDataset(dataset)
