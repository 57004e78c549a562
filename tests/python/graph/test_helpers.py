"""Small public functions: of `backend`, `utils`, `data.utils` and `multiprocessing`."""

import argparse
import hashlib

import numpy as np
import pytest
import torch
from graph_support import lists, small

import tanglewood.graph as dgl
from tanglewood.graph import backend
from tanglewood.graph.data import utils as data_utils
from tanglewood.graph.utils import check_eq_shape, expand_as_pair

X = torch.tensor([[1.0, 2], [3, 4], [5, 6]])
ROWS = torch.tensor([2, 0], dtype=torch.int32)
CALLS = {
    "as_scalar": ([X[0, 1:]], 2),
    "asnumpy": ([X.to_sparse()], X.tolist()),
    "boolean_mask": ([X, torch.tensor([0, 2, 0])], [[3, 4]]),
    "copy_to": ([X, "cpu"], X.tolist()),
    "full_1d": ([2, 7, torch.int32, "cpu"], [7, 7]),
    "gather_row": ([X, ROWS], [[5, 6], [1, 2]]),
    "narrow_row": ([X, 1, 2], [[3, 4]]),
    "ndim": ([X], 2),
    "nonzero_1d": ([ROWS], [0]),
    "replace_inf_with_zero": ([torch.tensor([-torch.inf, 1, torch.inf])], [0, 1, 0]),
    "scatter_row": ([X, ROWS, -X[:2]], [[-3, -4], [3, 4], [-1, -2]]),
    "slice_axis": ([X, 1, 1, 2], [[2], [4], [6]]),
}


@pytest.mark.parametrize("name", CALLS)
def test_a_function_of_the_backend(name):
    arguments, expected = CALLS[name]
    assert np.asarray(getattr(backend, name)(*arguments)).tolist() == expected


def test_the_backends_gradients():
    x = backend.attach_grad(X.clone())
    assert backend.is_no_grad(x)
    backend.backward(x.sum(), torch.tensor([3.0]))
    assert not backend.is_no_grad(x) and backend.grad(x).eq(3).all()
    assert backend.is_no_grad(backend.attach_grad(x))


def test_reserved_names():
    assert [dgl.is_all(value) for value in (dgl.ALL, "all", X)] == [True, False, False]
    assert [dgl.is_internal_column(name) for name in (dgl.EID, dgl.ETYPE, "x")] == [
        True,
        True,
        False,
    ]


def test_a_layers_input_as_a_pair():
    block = dgl.create_block(([0, 2], [0, 1]))
    assert lists(expand_as_pair(X, block)) == lists([X, X[:2]])
    assert lists(expand_as_pair({"_N": X}, block)[1]) == {"_N": X[:2].tolist()}
    assert (expand_as_pair(4, small()), expand_as_pair((4, 5), block)) == ((4, 4), (4, 5))
    check_eq_shape((X, X[:1]))
    with pytest.raises(dgl.DGLError, match=r"\(2,\).*\(1,\)"):
        check_eq_shape((X, X[:, :1]))


def test_a_function_applies_to_each_value():
    found = [dgl.apply_each(data, pow, 2, mod=5) for data in ({"a": 3}, (2, 4), 3)]
    assert found == [{"a": 4}, [4, 1], 4]


def test_one_process_shares_with_itself():
    made = dgl.multiprocessing.call_once_and_share(lambda: X, (3, 2), torch.int64)
    assert (made.dtype, made.tolist()) == (torch.int64, X.tolist())
    assert dgl.multiprocessing.shared_tensor((2,)).tolist() == [0, 0]


def test_masks_and_subsets():
    mask = data_utils.generate_mask_tensor(data_utils.idx2mask([0, 2], 3))
    assert (mask.dtype, mask.tolist()) == (torch.bool, [True, False, True])
    assert list(data_utils.Subset("abc", [2, 0])) == ["c", "a"]
    g = dgl.rand_graph(10, 0)
    data_utils.add_nodepred_split([g], [0.55, 0.25, 0.2])
    masks = torch.stack([g.ndata[f"{name}_mask"] for name in ("train", "val", "test")])
    assert lists([masks.sum(1), masks.sum(0)]) == [[5, 2, 3], [1] * 10]


def test_files_and_folders(tmp_path, monkeypatch):
    monkeypatch.setenv("DGL_DOWNLOAD_DIR", str(tmp_path / "sets"))
    assert data_utils.get_download_dir() == str(tmp_path / "sets") and (tmp_path / "sets").is_dir()
    data_utils.makedirs(tmp_path / "a" / "b")
    data_utils.save_info(path := tmp_path / "a" / "b" / "info", {"classes": 3})
    assert data_utils.load_info(path) == {"classes": 3}
    assert data_utils.check_sha1(path, hashlib.sha1(path.read_bytes()).hexdigest().upper())
    assert not data_utils.check_sha1(path, "0" * 40)


def test_a_data_set_of_ones_own_is_processed_once(tmp_path):
    calls = []

    class Numbers(dgl.data.DGLDataset):
        def download(self):
            calls.append("download")
            data_utils.makedirs(self.raw_path)

        def save(self):
            calls.append("save")
            data_utils.makedirs(f"{self.save_path}/{self.hash}")

        def load(self):
            calls.append("load")

        def has_cache(self):
            return (tmp_path / "saved" / "numbers" / self.hash).exists()

    folders = {"raw_dir": str(tmp_path / "raw"), "save_dir": str(tmp_path / "saved")}
    for options in {}, {}, {"hash_key": 1}, {"force_reload": True}:
        made = Numbers("numbers", **folders, **options)
    assert calls == ["download", "save", "load", "save", "save"]
    assert {"raw_dir": made.raw_dir, "save_dir": made.save_dir} == folders


def test_an_unknown_data_set_on_the_command_line_is_refused():
    dgl.data.register_data_args(parser := argparse.ArgumentParser())
    with pytest.raises(ValueError, match="no data set 'core'"):
        dgl.data.load_data(parser.parse_args(["--dataset", "core"]))
