import os
import random
import sys
from pathlib import Path

import numpy as np
import pytest
import torch

import tanglewood.graph as dgl
from tanglewood import _core

sys.path.append(str(Path(__file__).parents[2] / "metal"))
from mps_limits import MpsLimits, NoUnseenCopies


def devices():
    """TANGLEWOOD_TEST_DEVICE, or else the CPU and this machine's GPU."""
    if named := os.environ.get("TANGLEWOOD_TEST_DEVICE"):
        return [named]
    gpu = torch.accelerator.current_accelerator(check_available=True)
    return ["cpu"] if gpu is None else ["cpu", gpu.type]


@pytest.fixture(scope="session", params=devices())
def device(request):
    """The name of each device under test in turn."""
    return request.param


@pytest.fixture(params=[torch.int32, torch.int64], ids=["int32", "int64"])
def idtype(request):
    return request.param


def pytest_runtest_setup(item):
    if item.get_closest_marker("forks") and os.environ.get("TANGLEWOOD_BACKEND"):
        pytest.skip("the CPU's work goes to a GPU backend, which no fork survives")


@pytest.fixture(autouse=True)
def seeded():
    random.seed(0)
    torch.manual_seed(0)
    np.random.seed(0)
    dgl.seed(0)


@pytest.fixture(autouse=True)
def mps_limits(request, monkeypatch):
    """Holds the package to the ops that torch has on `mps`, wherever the CPU stands in for it."""
    used = request.fixturenames
    given = getattr(getattr(request.node, "callspec", None), "params", {})
    elsewhere = given.get("device", "cpu") != "cpu" or request.node.get_closest_marker("hardware")
    in_float64 = "float64" in used or given.get("dtype") is torch.float64
    # torch.compile traces nothing under a dispatch mode.
    if elsewhere or in_float64 or "compiler" in used:
        yield
    else:
        monkeypatch.setattr(_core.graph, "has_float64", lambda device: False)
        with MpsLimits(), NoUnseenCopies():
            yield


@pytest.fixture
def compiler():
    """`torch.compile`, with nothing cached."""
    torch.compiler.reset()
    return torch.compile


@pytest.fixture
def float64(device):
    """Skips the test where the device has no such type."""
    if device == "mps" or os.environ.get("TANGLEWOOD_BACKEND") == "metal-emulator":
        pytest.skip("Metal has no float64")
    return torch.float64
