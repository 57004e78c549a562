"""Uses an installed tanglewood[xpu]: check_xpu.py driverless|boosting|graphs

The last two run on SYCL's CPU device, and so need the wheel intel-opencl-rt.
"""

import os
import subprocess
import sys

import numpy as np

import tanglewood
from tanglewood import boost


def trees(device):
    X = np.random.default_rng(0).normal(size=(2000, 5))
    params = {"objective": "binary", "device": device, "verbose": -1}
    model = boost.train(params, boost.Dataset(X, X[:, 0] * X[:, 1] > 0), 5)
    return model.model_to_string().partition("end of trees")[0]


def driverless():
    """The plug-in and the runtime load, and only the driver is missing."""
    try:
        trees("xpu")
    except tanglewood.Error as error:
        assert "libze-intel-gpu1" in str(error), error
    else:
        raise AssertionError("xpu works without a driver")


def reference():
    print(trees("cpu"), end="")


def boosting():
    expected = subprocess.check_output([sys.executable, "-I", __file__, "reference"], text=True)
    os.environ["TANGLEWOOD_BACKEND"] = "sycl"
    assert trees("xpu") == expected
    ran_on_sycl("boosting")


def graphs():
    os.environ["TANGLEWOOD_BACKEND"] = "sycl"
    import torch

    from tanglewood import graph

    torch.manual_seed(0)
    src, dst = torch.randint(100, (2, 1000))
    x, weights = torch.randn(100, 8, requires_grad=True), torch.randn(100, 8)
    sums = graph.ops.copy_u_sum(graph.graph((src, dst), num_nodes=100), x)
    expected = torch.zeros(100, 8).index_add(0, dst, x[src])
    torch.testing.assert_close(sums, expected)
    torch.testing.assert_close(*(torch.autograd.grad(y, x, weights) for y in (sums, expected)))
    ran_on_sycl("graphs")


def ran_on_sycl(library):
    launches = {name: counts["launches"] for name, counts in tanglewood.counters().items()}
    assert launches["sycl"] > 0 and launches["cpu"] == 0, launches
    print(f"{library}: right, after {launches['sycl']} launches through SYCL")


if __name__ == "__main__":
    {check.__name__: check for check in (driverless, reference, boosting, graphs)}[sys.argv[1]]()
