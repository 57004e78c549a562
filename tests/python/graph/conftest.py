import os

import numpy as np
import pytest
import torch

import tanglewood.graph as dgl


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
    torch.manual_seed(0)
    np.random.seed(0)
    dgl.seed(0)


@pytest.fixture
def float64(device):
    """Skips the test where the device has no such type."""
    if device == "mps" or os.environ.get("TANGLEWOOD_BACKEND") == "metal-emulator":
        pytest.skip("Metal has no float64")
    return torch.float64
