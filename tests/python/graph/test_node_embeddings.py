"""Tables of embeddings and their optimisers, in one process and in two."""

import datetime

import pytest
import torch
import torch.distributed as dist
from torch.testing import assert_close

import tanglewood.graph as dgl
from tanglewood.graph.nn.pytorch import sparse_emb
from tanglewood.graph.optim import SparseAdagrad, SparseAdam

START = torch.arange(21.0).view(7, 3).sin()
# The second process looks nothing up in the last step, and row 6 is never used.
STEPS = [([0, 3, 3], [3, 4]), ([1, 0], [0, 0, 5]), ([3, 2], [])]
OPTIMIZERS = {"adagrad": SparseAdagrad, "adam": SparseAdam}


def table_on(device, name="table"):
    return dgl.nn.NodeEmbedding(7, 3, name, lambda rows: rows.fill_(1), device)


def expected(kind, steps):
    """Each row has one of torch's optimisers. Its gradient is the mean of those of its lookups."""
    rows = [row.clone().requires_grad_() for row in START]
    make = torch.optim.Adagrad if kind == "adagrad" else torch.optim.Adam
    optimizers = [make([row], 0.1) for row in rows]
    for ids in steps:
        for i in set(ids):
            factors = [place + 1 for place, other in enumerate(ids) if other == i]
            rows[i].grad = rows[i].detach().cos() * sum(factors) / len(factors)
            optimizers[i].step()
    return torch.stack(rows).detach()


def train(table, optimizer, ids, device, first=0):
    rows = table(torch.tensor(ids, dtype=torch.int32), device)
    optimizer.zero_grad()
    (rows.sin().sum(1) * (first + 1 + torch.arange(len(ids), device=device))).sum().backward()
    optimizer.step()


@pytest.mark.parametrize("kind", OPTIMIZERS)
@pytest.mark.parametrize("on_host", [False, True])
def test_each_row_takes_its_own_steps_and_resumes_from_a_saved_state(device, kind, on_host):
    steps = [first + second for first, second in STEPS]
    table = table_on("cpu" if on_host else device)
    table.all_set_embedding(START)
    optimizer = OPTIMIZERS[kind]([table], 0.1)
    for ids in steps[:2]:
        train(table, optimizer, ids, device)
    saved = optimizer.state_dict()
    optimizer = OPTIMIZERS[kind]([table], 5.0)
    optimizer.load_state_dict(saved)
    train(table, optimizer, steps[2], device)
    assert_close(table.all_get_embedding(), expected(kind, steps))
    assert table.trace == []


def test_lookups_of_any_shape_count_only_if_they_have_a_gradient(device):
    table = table_on(device)
    optimizer = SparseAdam([table], 0.5, dtype=torch.float16)
    optimizer.step()
    ids = torch.tensor([[1], [2]], device=device)
    rows, _ = table(ids, device), table([4], device)
    with torch.no_grad():
        assert not table([5]).requires_grad
    ids.fill_(0)
    rows.sum().backward()
    optimizer.step()
    assert (rows.shape, len(table.trace)) == ((2, 1, 3), 2)
    assert table.weight[:, 0].tolist() == pytest.approx([1, 0.5, 0.5, 1, 1, 1, 1], abs=1e-4)
    steps, means, _ = optimizer.state_dict()["state"]["table"]
    assert (steps.tolist(), means.dtype) == ([0, 1, 1, 0, 0, 0, 0], torch.float16)


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda table: table([7]), "must be below 7"),
        (lambda table: table(torch.tensor([0.5])), "int32 or int64"),
        (lambda table: table.all_set_embedding(START[:1]), r"shape \(7, 3\), not \(1, 3\)"),
        (lambda table: SparseAdam([table, table_on("cpu")], 1), "distinct names"),
        (lambda table: SparseAdam([table.weight], 1), "NodeEmbedding"),
        (lambda table: SparseAdam([table], 1, dtype=torch.int8), "dtype"),
        (lambda table: SparseAdam([table], 1).load_state_dict({"state": {}}), "no state"),
        (lambda table: dgl.nn.NodeEmbedding(1, 1, "x", partition=[]), "partition is not provided"),
    ],
)
def test_bad_input_is_named(call, message):
    with pytest.raises(dgl.DGLError, match=message):
        call(table_on("cpu"))


def work(rank, folder, device):
    wait, found = datetime.timedelta(minutes=5), {}
    dist.init_process_group("gloo", f"file://{folder}/meeting", wait, 2, rank)
    for layout, place in ("shared", "cpu"), ("split", device):
        if layout == "split":
            sparse_emb._SHARED_ON = ()  # so that the CPU can stand in for a GPU
        for kind, make in OPTIMIZERS.items():
            table = table_on(place)
            table.all_set_embedding(START)
            optimizer = make([table], 0.1)
            for ids in STEPS:
                train(table, optimizer, ids[rank], device, first=rank * len(ids[0]))
                saved = optimizer.state_dict()
                optimizer = make([table], 5.0)
                optimizer.load_state_dict(saved)
            found[layout, kind] = len(table.weight), table.all_get_embedding().clone(), saved
    torch.save(found, f"{folder}/{rank}")
    dist.destroy_process_group()


def test_two_processes_train_a_shared_or_a_split_table_as_one_would(tmp_path, device):
    if device not in ("cpu", "cuda"):
        pytest.skip(f"gloo does not serve {device}")
    torch.multiprocessing.spawn(work, (tmp_path, device), 2)
    for rank in range(2):
        for (layout, kind), (held, whole, saved) in torch.load(tmp_path / str(rank)).items():
            assert held == (7 if layout == "shared" else 4 - rank)
            assert_close(whole, expected(kind, [first + second for first, second in STEPS]))
            if kind == "adam":
                assert saved["state"]["table"][0].tolist() == [2, 1, 1, 2, 1, 1, 0]
