"""The route that graphs take on `xpu`, with a queue and memory made outside the plug-in."""

import ctypes
import math
import sys
from ctypes import c_bool, c_size_t, c_void_p
from types import SimpleNamespace

import pytest
from sycl_support import HERE, on_sycl, run

import tanglewood
from tanglewood._core import metal, runtime


class Owner:
    """Makes CPU tensors look to tanglewood as `xpu` tensors do."""

    def __init__(self, folder):
        import torch

        from tanglewood._sparse import bridge

        runtime.find_backend("xpu").devices()  # loads libsycl
        options = ("-std=c++20", "-shared", "-fPIC", "-w", f"-I{sys.prefix}/include")
        libsycl = f"{sys.prefix}/lib/libsycl.so.9"
        run("c++", *options, HERE / "owner.cpp", libsycl, "-o", folder / "owner.so")
        self.library = ctypes.CDLL(str(folder / "owner.so"))
        self.library.make_queue.restype = self.library.allocate.restype = c_void_p
        self.use_new_queue()
        torch.empty = self.empty
        torch.xpu.current_stream = lambda _: SimpleNamespace(sycl_queue=self.queue.value)
        bridge._ROUTES["cpu"] = lambda _: bridge._xpu(torch.device("xpu", 0))

    def use_new_queue(self, in_order=True, own_context=False):
        self.queue = c_void_p(self.library.make_queue(c_bool(in_order), c_bool(own_context)))

    def empty(self, shape, dtype=None, **_):
        """Never freed, because a CPU tensor's end is not ordered with the queue."""
        import torch

        shape, dtype = [shape] if isinstance(shape, int) else shape, dtype or torch.float32
        size = max(math.prod(shape), 1) * dtype.itemsize
        memory = (ctypes.c_char * size).from_address(
            self.library.allocate(self.queue, c_size_t(size))
        )
        return torch.frombuffer(memory, dtype=dtype)[: math.prod(shape)].view(shape)

    def place(self, tensor):
        return self.empty(tensor.shape, tensor.dtype).copy_(tensor)

    def copy_behind_gate(self, to, source):
        addresses = c_void_p(to.data_ptr()), c_void_p(source.data_ptr())
        self.library.copy_behind_gate(self.queue, *addresses, c_size_t(to.nbytes))

    def open_gate(self):
        self.library.open_gate(self.queue)


@on_sycl
def test_ops_follow_the_owner_s_work_without_waiting_for_it(tmp_path):
    import torch

    from tanglewood import graph

    owner = Owner(tmp_path)
    case = next(case for case in runtime.conformance_table() if case.name == "kernel/scan")
    metal.run_through_torch(case, "cpu")

    ends = owner.place(torch.tensor([0, 1, 2])), owner.place(torch.tensor([2, 2, 0]))
    g = graph.graph(ends, num_nodes=3)
    x, later = owner.place(torch.zeros(3, 1)), owner.place(torch.tensor([[1.0], [2.0], [4.0]]))
    graph.ops.copy_u_sum(g, x)  # builds the plan
    before = tanglewood.counters()["sycl"]["waits"]
    owner.copy_behind_gate(x, later)
    sums = graph.ops.copy_u_sum(g, x)
    assert not x.any()
    owner.open_gate()
    assert sums.flatten().tolist() == [4, 0, 3]
    assert tanglewood.counters()["sycl"]["waits"] == before

    for made_with, reason in [
        ({"in_order": False}, "does not run in order"),
        ({"own_context": True}, "not the platform's default"),
    ]:
        owner.use_new_queue(**made_with)
        with pytest.raises(tanglewood.Error, match=reason):
            metal.run_through_torch(case, "cpu")
