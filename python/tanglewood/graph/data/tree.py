"""The Stanford Sentiment Treebank (Socher et al., 2013)."""

import os
import re
import warnings
from pathlib import Path

import numpy as np
import torch
from torch import Tensor

from tanglewood.graph.convert import graph
from tanglewood.graph.data._listed import ListedDataset
from tanglewood.graph.data._raw import read_text, reading
from tanglewood.graph.data._stored import Contents, check_choice, described
from tanglewood.graph.data.dgl_dataset import Transform
from tanglewood.graph.heterograph import DGLGraph

__all__ = ["SST", "SSTDataset"]

# A bracket that opens a phrase, with its class and any first word; or one that closes it.
_BRACKET = re.compile(r"\(\s*([^\s()]*)\s*([^\s()]*)[^()]*|\)")


@described
class SSTDataset(ListedDataset):
    """Sentences as trees, with one of five sentiments for each phrase (Socher et al., 2013).

    Edges lead from a phrase to the one that holds it, and node 0 is the root. Nodes have a word's
    number "x", or else -1; a class "y"; and a "mask" of 1 at the leaves. Each has shape (nodes,).

    Args:
        mode: "train", "dev", "test" or "tiny".
        glove_embed_file: The path of GloVe's vectors, which is read only for "train".
        vocab_file: The path of a file with one word on each line; by default the set's own.

    Attributes:
        vocab: A dict from each word to its number.
        pretrained_emb: None, or the words' vectors: (vocab_size, width). Those that GloVe lacks
            are small and random, by numpy's seed.
    """

    PAD_WORD = UNK_WORD = -1
    num_classes = 5

    def __init__(
        self,
        mode: str = "train",
        glove_embed_file: str | None = None,
        vocab_file: str | None = None,
        raw_dir: str | None = None,
        force_reload: bool = False,
        verbose: bool = False,
        transform: Transform = None,
    ) -> None:
        check_choice("mode", mode, ("train", "dev", "test", "tiny"))
        self.mode, self._vocab_file = mode, vocab_file
        self._glove = glove_embed_file if mode == "train" else None
        if self._glove is not None and not os.path.exists(self._glove):
            warnings.warn(f"there is no {self._glove}, so pretrained_emb is None", stacklevel=2)
            self._glove = None
        files = [(str(path), os.path.getmtime(path)) for path in (self._glove, vocab_file) if path]
        super().__init__("sst", raw_dir, force_reload, verbose, transform, (mode, files))
        self.vocab = self._words()
        self.vocab_size, self.pretrained_emb = len(self.vocab), self._facts.get("vectors")

    def _words(self) -> dict[str, int]:
        words: dict[str, int] = {}
        text = read_text(Path(self._vocab_file or Path(self.raw_path, "vocab.txt")))
        for line in text.rstrip().split("\n"):
            words[line.strip()] = len(words)
        return words

    def _read(self, folder: Path) -> Contents:
        words, path = self._words(), folder / f"{self.mode}.txt"
        trees: list[DGLGraph] = []
        nodes: list[tuple[int, int, int, int]] = []  # a word, a class, a mask and a parent
        unclosed: list[int] = []
        with reading(path):
            for bracket in _BRACKET.finditer(read_text(path)):
                label, word = bracket.groups()
                if label is not None:
                    number = words.get(word.lower(), self.UNK_WORD) if word else self.PAD_WORD
                    nodes.append((number, int(label), bool(word), unclosed[-1] if unclosed else 0))
                    unclosed.append(len(nodes) - 1)
                elif not unclosed:
                    raise ValueError(f"tree {len(trees)} closes too many brackets")
                elif unclosed.pop() == 0:
                    trees.append(_tree(torch.tensor(nodes)))
                    nodes.clear()
            if not (trees or unclosed):
                raise ValueError("it has no trees")
            if unclosed:
                raise ValueError(f"tree {len(trees) + 1} leaves a bracket open")
        return trees, {"vectors": _vectors(Path(self._glove), words)} if self._glove else {}


def _tree(nodes: Tensor) -> DGLGraph:
    *features, parents = nodes.T.contiguous()
    g = graph((torch.arange(1, len(nodes)), parents[1:]), num_nodes=len(nodes))
    g.ndata.update(dict(zip(("x", "y", "mask"), features)))
    return g


def _vectors(path: Path, words: dict[str, int]) -> Tensor:
    found, width = {}, 0
    with path.open(encoding="utf-8-sig") as lines, reading(path):  # gigabytes, so not read whole
        for line in filter(str.strip, lines):
            word, _, numbers = line.partition(" ")
            width = width or len(numbers.split())
            # A longer line is of a word with spaces in it.
            if word.lower() in words and len(values := numbers.split()) <= width:
                found[word.lower()] = np.array(values, float)
        vectors = np.random.uniform(-0.05, 0.05, (len(words), width))
        for row, word in zip(vectors, words):
            row[:] = found.get(word.lower(), row)
    return torch.from_numpy(vectors)


SST = SSTDataset
