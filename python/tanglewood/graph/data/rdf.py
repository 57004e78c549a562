"""Entity classification on RDF data (Ristoski, de Vries and Paulheim, 2016). It needs rdflib."""

import re
from collections.abc import Iterator
from pathlib import Path
from typing import Any, ClassVar

import torch

from tanglewood.graph._graph.ids import mask_of
from tanglewood.graph.convert import heterograph
from tanglewood.graph.data._download import _get_dgl_url
from tanglewood.graph.data._raw import read_text
from tanglewood.graph.data._stored import Contents, StoredDataset
from tanglewood.graph.data.dgl_dataset import Transform

__all__ = ["AIFBDataset", "AMDataset", "BGSDataset", "MUTAGDataset"]

Entity = tuple[str, str]  # node type and name
Fact = tuple[Entity, str, Entity]

# torch refuses a module called "type".
_RENAMED = {"type": "rdftype"}


class _RDFDataset(StoredDataset):
    """One graph, whose nodes of `predict_category` have "label", "train_mask", "test_mask"."""

    predict_category: ClassVar[str]
    _short_name: ClassVar[str]
    _answers: ClassVar[tuple[str, ...]]  # relations that would give the labels away
    _id_column = 0  # in the tables of labels

    def __init__(
        self,
        print_every: int = 10000,
        insert_reverse: bool = True,
        raw_dir: str | None = None,
        force_reload: bool = False,
        verbose: bool = True,
        transform: Transform = None,
    ) -> None:
        self._insert_reverse = insert_reverse
        name = f"{self._short_name}-hetero"
        url = _get_dgl_url(f"dataset/rdf/{name}.zip")
        super().__init__(name, url, raw_dir, insert_reverse, force_reload, verbose, transform)

    @property
    def num_classes(self) -> int:
        """The number of classes."""
        return int(self._facts["classes"])

    def _entity(self, kind: str, text: str) -> Entity | None:
        """The node for a "URIRef", "Literal" or "BNode", if there is to be one."""
        raise NotImplementedError

    def _relation(self, address: str) -> str | None:
        raise NotImplementedError

    def _fact(self, subject: Any, address: str, target: Any) -> Fact | None:
        head, tail = (self._entity(type(term).__name__, str(term)) for term in (subject, target))
        relation = None if address in self._answers else self._relation(address)
        return (head, relation, tail) if head and relation and tail else None

    def _facts_in(self, folder: Path) -> Iterator[Fact]:
        import rdflib

        triples: list[Any] = []
        for path in folder.iterdir():
            if path.suffix in (".nt", ".n3"):
                triples.extend(rdflib.Graph().parse(path, format=path.suffix[1:]))
        return filter(None, (self._fact(s, str(p), o) for s, p, o in sorted(triples)))

    def _read(self, folder: Path) -> Contents:
        nodes: dict[str, dict[str, int]] = {}
        edges: dict[tuple[str, str, str], list[tuple[int, int]]] = {}

        def number(ntype: str, name: str) -> int:
            known = nodes.setdefault(ntype, {})
            return known.setdefault(name, len(known))

        for head, relation, tail in self._facts_in(folder):
            key = head[0], _RENAMED.get(relation, relation), tail[0]
            edges.setdefault(key, []).append((number(*head), number(*tail)))
        if self._insert_reverse:
            edges |= {
                (t, f"rev-{r}", h): [e[::-1] for e in all] for (h, r, t), all in edges.items()
            }
        g = heterograph(edges, {ntype: len(names) for ntype, names in nodes.items()})

        targets, data = nodes[self.predict_category], g.nodes[self.predict_category].data
        labels = data["label"] = data["labels"] = torch.full((len(targets),), -1)
        classes: dict[str, int] = {}
        for mask, table in (("train_mask", "trainingSet.tsv"), ("test_mask", "testSet.tsv")):
            ids = []
            for line in filter(str.strip, read_text(folder / table).split("\n")[1:]):
                row = [cell.strip() for cell in line.strip().split("\t")]
                entity = self._entity("URIRef", row[self._id_column])
                if entity and entity[1] in targets:  # some take part in no fact
                    ids.append(targets[entity[1]])
                    labels[ids[-1]] = classes.setdefault(row[2], len(classes))
            if not ids:
                raise ValueError(f"{table} names no {self.predict_category}, in columns with tabs")
            data[mask] = mask_of(torch.tensor(ids), len(targets))
        return [g], {"classes": torch.tensor([len(classes)])}


class AIFBDataset(_RDFDataset):
    """One heterograph, in which to predict the research group of each person at an institute.

    The nodes of the type `predict_category` have "label", "train_mask" and "test_mask".

    Args:
        print_every: Ignored.
        insert_reverse: Whether each relation also has a reverse, named "rev-<name>".
        raw_dir: The folder for downloads; by default `get_download_dir()`.
        force_reload: Whether to process the raw files even if there is a cache.
        verbose: Kept as the attribute `verbose`. It prints nothing.
        transform: A function from a graph to a graph, applied each time an item is read.
    """

    predict_category, _short_name = "Personen", "aifb"
    _answers = tuple(f"http://swrc.ontoware.org/ontology#{r}" for r in ("employs", "affiliation"))

    def _entity(self, kind: str, text: str) -> Entity | None:
        if kind == "Literal":
            return "_Literal", text
        parts = text.split("/")
        return (
            (parts[3], parts[5]) if text.startswith("http://www.aifb.uni-karlsruhe.de/") else None
        )

    def _relation(self, address: str) -> str:
        return address.split("/")[3 if address.startswith("http://swrc.ontoware.org/") else -1]


class MUTAGDataset(_RDFDataset):
    """One heterograph, in which to predict whether each molecule is mutagenic.

    The nodes of the type `predict_category` have "label", "train_mask" and "test_mask".

    Args:
        print_every: Ignored.
        insert_reverse: Whether each relation also has a reverse, named "rev-<name>".
        raw_dir: The folder for downloads; by default `get_download_dir()`.
        force_reload: Whether to process the raw files even if there is a cache.
        verbose: Kept as the attribute `verbose`. It prints nothing.
        transform: A function from a graph to a graph, applied each time an item is read.
    """

    predict_category, _short_name = "d", "mutag"
    _PREFIX = "http://dl-learner.org/carcinogenesis#"
    _answers = (f"{_PREFIX}isMutagenic",)

    def _entity(self, kind: str, text: str) -> Entity | None:
        if kind == "Literal":
            return "_Literal", text
        name = text.removeprefix(self._PREFIX)
        numbered = re.match(r"(d|bond)\d", name)
        return None if name == text else (numbered[1] if numbered else "", name)

    def _relation(self, address: str) -> str:
        return address.removeprefix(self._PREFIX).split("/")[-1]

    def _fact(self, subject: Any, address: str, target: Any) -> Fact | None:
        if (fact := super()._fact(subject, address, target)) is None:
            return None
        (head_type, head), relation, (tail_type, tail) = fact
        tail_type = (tail_type or relation) if address.startswith(self._PREFIX) else "SCHEMA"
        return (head_type or "SCHEMA", head), relation, (tail_type, tail)


class BGSDataset(_RDFDataset):
    """One heterograph, in which to predict how each named unit of rock was formed.

    The nodes of the type `predict_category` have "label", "train_mask" and "test_mask".

    Args:
        print_every: Ignored.
        insert_reverse: Whether each relation also has a reverse, named "rev-<name>".
        raw_dir: The folder for downloads; by default `get_download_dir()`.
        force_reload: Whether to process the raw files even if there is a cache.
        verbose: Kept as the attribute `verbose`. It prints nothing.
        transform: A function from a graph to a graph, applied each time an item is read.
    """

    predict_category, _short_name, _id_column = "Lexicon/NamedRockUnit", "bgs", 1
    _answers = ("http://data.bgs.ac.uk/ref/Lexicon/hasLithogenesis",)

    def _entity(self, kind: str, text: str) -> Entity | None:
        parts = text.split("/")
        wanted = kind == "URIRef" and text.startswith("http://data.bgs.ac.uk/") and len(parts) == 7
        if not wanted or text.startswith("http://data.bgs.ac.uk/ref/CurrentStatus"):
            return None
        return "/".join(parts[4:6]), parts[6]

    def _relation(self, address: str) -> str | None:
        if not address.startswith("http://data.bgs.ac.uk/ref"):
            return address.replace(".", "_")
        parts = address.split("/")
        return "/".join(parts[4:]) if len(parts) == 6 else None


class AMDataset(_RDFDataset):
    """One heterograph, in which to predict the category of each object in the Amsterdam Museum.

    The nodes of the type `predict_category` have "label", "train_mask" and "test_mask".

    Args:
        print_every: Ignored.
        insert_reverse: Whether each relation also has a reverse, named "rev-<name>".
        raw_dir: The folder for downloads; by default `get_download_dir()`.
        force_reload: Whether to process the raw files even if there is a cache.
        verbose: Kept as the attribute `verbose`. It prints nothing.
        transform: A function from a graph to a graph, applied each time an item is read.
    """

    predict_category, _short_name = "proxy", "am"
    _PREFIX = "http://purl.org/collections/nl/am/"
    _answers = (f"{_PREFIX}objectCategory", f"{_PREFIX}material")

    def _entity(self, kind: str, text: str) -> Entity | None:
        if kind == "BNode":
            return "_BNode", text
        if kind == "Literal" or not text.startswith(self._PREFIX):
            return None
        name = text.removeprefix(self._PREFIX)
        parts = name.split("-")
        return (parts[0], parts[1]) if len(parts) == 2 else ("TYPE", name)

    def _relation(self, address: str) -> str:
        return address.removeprefix(self._PREFIX).replace(".", "_")
