"""Devices that torch has and tanglewood does not serve are refused by name."""

import ctypes

import numpy as np
import pytest
import torch

from tanglewood import DeviceUnavailable, _core
from tanglewood._sparse import bridge


def test_rocm_is_refused_though_it_calls_itself_cuda(monkeypatch):
    monkeypatch.setattr(torch.version, "hip", "7.1")
    with pytest.raises(DeviceUnavailable, match="AMD GPUs through ROCm"):
        bridge.route(torch.device("cuda", 0))


def test_boosting_refuses_an_array_on_rocm():
    class OnRocm:
        """A host array, whose DLPack description says that it is on an AMD GPU."""

        def __dlpack__(self, **_):
            capsule = np.zeros((2, 2)).__dlpack__()
            pointer_of = ctypes.PYFUNCTYPE(ctypes.c_void_p, ctypes.py_object, ctypes.c_char_p)
            tensor = pointer_of(("PyCapsule_GetPointer", ctypes.pythonapi))(capsule, b"dltensor")
            ctypes.c_int32.from_address(tensor + 8).value = 10  # device_type = kDLROCM
            return capsule

    with pytest.raises(DeviceUnavailable, match="ROCm"):
        _core.boost.Matrix.dense(OnRocm())


def test_an_unknown_kind_of_device_is_named():
    with pytest.raises(DeviceUnavailable, match="not on 'xla'"):
        bridge.route(torch.device("xla", 0))
