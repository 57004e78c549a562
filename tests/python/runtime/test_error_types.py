"""What the library throws keeps its type in Python.

libstdc++ matches types by name, so it takes a build with libc++ to fail: `make test-libcxx`.
"""

import re
import tempfile
from pathlib import Path

import numpy as np
import pytest
import torch

import tanglewood
from tanglewood import boost, graph
from tanglewood.boost._data import files

REPOSITORY = Path(__file__).parents[3]


def train(columns, **params):
    data = boost.Dataset(np.eye(4, columns), np.arange(4))
    return boost.train(
        {"verbosity": -1, "min_data_in_leaf": 1, "min_data_in_bin": 1, **params}, data, 1
    )


def too_many_leaves():
    train(1, num_leaves=131_073)


def absent_device():
    tanglewood._core.runtime.find_backend("abacus")


def absent_file():
    tanglewood._core.boost.Dataset.load(REPOSITORY / "absent", [])


def absent_categories():
    with tempfile.TemporaryDirectory() as folder:
        Path(folder, "rows").write_text("1,red\n")
        files.read_table(Path(folder, "rows"), [], {"header": False}, None, True, list, None, None)


def too_many_contributions():
    rows = np.broadcast_to(np.zeros(2**15), (2**31 - 1, 2**15))
    train(2**15).predict(rows, pred_contrib=True)


def edge_to_no_node():
    graph.graph((torch.tensor([0]), torch.tensor([5])), num_nodes=2)


# Each message is written in the library, not in the module.
ERRORS = {
    "Error": (too_many_leaves, boost.basic.LightGBMError, "131072"),
    "DeviceUnavailable": (absent_device, tanglewood.DeviceUnavailable, "has no device 'abacus'"),
    "OutOfMemory": (too_many_contributions, tanglewood.OutOfMemory, "cannot hold predictions"),
    "FileError": (absent_file, FileNotFoundError, "absent"),
    "CategoryError": (absent_categories, ValueError, "do not match"),
    "GraphError": (edge_to_no_node, graph.DGLError, "it must be at least 0 and less than 2"),
}


@pytest.mark.parametrize("name", ERRORS)
def test_an_error_keeps_its_type(name):
    cause, kind, message = ERRORS[name]
    with pytest.raises(kind, match=message) as raised:
        cause()
    assert raised.type is kind


def test_every_error_class_is_tried():
    headers = [*REPOSITORY.glob("include/**/*.h"), *REPOSITORY.glob("src/**/*.h")]
    text = "".join(header.read_text() for header in headers)
    assert set(re.findall(r"(\w+)(?: final)? : public \S*(?:[Ee]rror|exception)\b", text)) == set(
        ERRORS
    )


def test_running_out_of_memory_is_also_the_librarys_error():
    assert issubclass(tanglewood.OutOfMemory, MemoryError)
    assert issubclass(tanglewood.OutOfMemory, boost.basic.LightGBMError)
