"""Faults planted in the package fail under the limits that every graph test runs with."""

import re
import sys
from pathlib import Path

import pytest
import torch
from mps_limits import COPIERS, ON_THE_HOST, PACKAGE, MpsLimitError

pytestmark = pytest.mark.skipif(sys.platform == "win32", reason="the limits match paths by slashes")

FAULTS = {
    "ids.unique()": "32 bits",
    "ids.unique_consecutive(return_counts=True)": "million",
    "ids.int().scatter_reduce(0, ids, ids.int(), 'amin')": "macOS 15",
    "ids.nonzero()": "on the CPU",
    "x[ids > 0]": "on the CPU",
    "bool(ids.any())": "drains",
    "ids.sort()": "floating-point",
    "ids.index_add(0, ids, ids)": "floating-point",
    "x.argsort(dim=0, stable=True)": "last dimension",
    "x.index_copy(0, ids, x)": "strided",
    "ids * 2**30": "32 bits",
    "(ids + 2**30) + (ids + 2**30)": "32 bits",
    "torch.randint(2**62, (1,))": "32 bits",
    "x.double()": "float64",
    "x.detach().clone().t().uniform_()": "strided",
    "torch.nn.functional.pad(x[None, None], [1] * 8)": "padding",
    "x.erfinv()": "nobody has checked",
    "ids.tolist()": "unseen",
    "ids.to(x.device)": "unseen",
    "ids.new_tensor([1])": "unseen",
    "torch.tensor([1], device=x.device)": "unseen",
}


def run(code, file):
    names = {"torch": torch, "ids": torch.tensor([2, 0, 2]), "x": torch.rand(3, 2).requires_grad_()}
    return eval(compile(code, file, "eval"), names)


@pytest.mark.parametrize("code", FAULTS)
@pytest.mark.parametrize("folder", ["graph", "_sparse"])
def test_a_fault_is_refused_in_the_package_alone(folder, code):
    run(code, __file__)
    with pytest.raises(MpsLimitError, match=FAULTS[code]):
        run(code, f"{PACKAGE}{folder}/planted.py")


def test_a_gradient_counts_as_the_packages_if_its_forward_pass_does():
    code = "torch.cdist(x, x).sum()"
    ours, theirs = run(code, PACKAGE + "graph/planted.py"), run(code, __file__)
    theirs.backward()
    with pytest.raises(MpsLimitError, match="_cdist_backward"):
        ours.backward()


def test_every_module_of_the_graph_library_is_watched_or_exempt_by_name():
    assert [path for path in (*ON_THE_HOST, *COPIERS) if not Path(path).exists()] == []
    library = re.compile(r"^from tanglewood\.(graph|_sparse)\b", re.MULTILINE)
    files = [str(p) for p in Path(PACKAGE).rglob("*.py") if library.search(p.read_text())]
    assert PACKAGE + "_sparse/ops/spmm.py" in files
    for file in files:
        if not file.startswith((*ON_THE_HOST, PACKAGE + "_cli/")):
            with pytest.raises(MpsLimitError):
                run("ids.unique()", file)
