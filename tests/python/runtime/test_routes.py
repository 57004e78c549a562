"""Devices that torch has and tanglewood does not serve are refused by name."""

import pytest
import torch

from tanglewood import DeviceUnavailable
from tanglewood.graph import _bridge


def test_rocm_is_refused_though_it_calls_itself_cuda(monkeypatch):
    monkeypatch.setattr(torch.version, "hip", "7.1")
    with pytest.raises(DeviceUnavailable, match="AMD GPUs through ROCm"):
        _bridge.route(torch.device("cuda", 0))


def test_an_unknown_kind_of_device_is_named():
    with pytest.raises(DeviceUnavailable, match="not on 'xla'"):
        _bridge.route(torch.device("xla", 0))
