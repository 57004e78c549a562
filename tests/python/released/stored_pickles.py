"""An archive of a release's pickles, with what a use of each gave in that release.

To write one, run `python stored_pickles.py FOLDER/pickles.zip` with the release's sources and
tests/python/graph on the path. A case that is in an archive must keep its name and its use.
"""

import contextlib
import io
import json
import pickle
import pkgutil
import sys
import tempfile
import zipfile
from collections.abc import Mapping

import pytest

import tanglewood

# What only the pickles of other set-ups name, such as loaders with workers or under DDP.
OTHER_NAMES = [
    "boost._estimator_support:LabelsFirst",
    "graph._missing:NotProvided",
    "graph.data.knowledge_graph:KnowledgeGraphDataset",
    "graph.dataloading._epochs:SharedSchedule",
    "graph.dataloading._graph_loader:_collate_and_pack",
    "graph.dataloading._graph_loader:_start_worker",
]


def plain(value):
    """Return arrays, tensors and containers as what JSON holds."""
    if hasattr(value, "tolist"):
        return value.tolist()
    if isinstance(value, Mapping):
        return {str(key): plain(item) for key, item in value.items()}
    return [plain(item) for item in value] if isinstance(value, list | tuple) else value


def assert_same(found, expected):
    if isinstance(expected, dict):
        assert found.keys() == expected.keys()
        found, expected = [found[key] for key in expected], list(expected.values())
    if isinstance(expected, list):
        for pair in zip(found, expected, strict=True):
            assert_same(*pair)
    elif isinstance(expected, float):
        assert found == pytest.approx(expected, rel=1e-4, abs=1e-6)
    else:
        assert found == expected


def check(archive, member, cases):
    """Open one pickle, use it, and compare with what the release gave."""
    with zipfile.ZipFile(archive) as files:
        stored, expected = files.read(member), json.loads(files.read("results.json"))[member]
    name, _, suffix = member.partition("/")[2].rpartition(".")
    if suffix == "pt":
        import torch

        value = torch.load(io.BytesIO(stored), weights_only=False)
    else:
        value = pickle.loads(stored)
    assert_same(plain(cases[name][1](value)), expected)


def write(archive):
    import boost_pickles
    import graph_pickles
    import public_api
    import torch

    results = {}

    def add(member, make, use, dump=pickle.dump):
        dump(value := make(), stored := io.BytesIO())
        files.writestr(member, stored.getvalue())
        results[member] = plain(use(value))

    files = zipfile.ZipFile(archive, "w", zipfile.ZIP_DEFLATED)
    with files, tempfile.TemporaryDirectory() as folder, contextlib.chdir(folder):
        # A function or a class is pickled as the name of the module that defines it.
        files.writestr("references.pkl", pickle.dumps(public_api.definitions("tanglewood")))
        others = [pkgutil.resolve_name(f"tanglewood.{name}") for name in OTHER_NAMES]
        files.writestr("other_names.pkl", pickle.dumps(others))
        for name, case in graph_pickles.CASES.items():
            add(f"graph/{name}.pkl", *case)
        for name in ("graph", "batch", "block", "GATConv"):
            add(f"graph/{name}.pt", *graph_pickles.CASES[name], torch.save)
        for name, case in boost_pickles.CASES.items():
            add(f"boost/{name}.pkl", *case)
        tanglewood.alias()
        for name in boost_pickles.RENAMED:
            add(f"alias/{name}.pkl", *boost_pickles.CASES[name])
        files.writestr("results.json", json.dumps(results))


if __name__ == "__main__":
    write(sys.argv[1])
