"""What one run was asked for, and how it runs the libraries in turn."""

import gc
import importlib
import traceback
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Any

import torch

import tanglewood
from benchmarks.report import OURS, Report

MODULES = {OURS: "tanglewood.graph", "dgl": "dgl", "pyg": "torch_geometric"}
TOLERANCE = 1e-3  # of the norm of a difference over the norm of our result


def import_libraries(names: list[str]) -> dict[str, Any]:
    modules = {}
    for name in (name for name in MODULES if name in names):
        try:
            modules[name] = importlib.import_module(MODULES[name])
        except ImportError as reason:
            print(f"{name} is left out: {reason}")
    return modules


def machine(device: torch.device) -> str:
    model = tanglewood._core.runtime.find_backend(device.type.replace("mps", "metal")).devices()[0]
    return f"{model.model}, {torch.get_num_threads()} threads"


@dataclass
class Session:
    rows: set[str]
    modules: dict[str, Any]
    cusparse: bool
    device: torch.device
    widths: list[int]
    seconds: float
    report: Report

    def wants(self, *rows: str) -> bool:
        return not self.rows.isdisjoint(rows)

    @property
    def dgl_apis(self) -> dict[str, Any]:
        """The libraries that run one and the same program."""
        return {name: module for name, module in self.modules.items() if name != "pyg"}

    def tensor(self, array: Any) -> torch.Tensor:
        return torch.from_numpy(array).to(self.device)

    def each(self, what: str, jobs: Mapping[str, Callable[[], Any]]) -> tuple[dict[str, Any], str]:
        """The results of the jobs that ran, and a note about the others."""
        results, failures = {}, []
        for name, job in jobs.items():
            try:
                results[name] = job()
            except Exception as error:
                lacks_memory = "out of memory" in str(error)
                if not lacks_memory:
                    print(f"{name}, {what}:", traceback.format_exc(limit=-2)[-600:])
                if name == OURS:
                    self.report.fault(f"{what}: {error!r:.200}")
                failures.append(f"{name} {'ran out of memory' if lacks_memory else 'failed'}")
            gc.collect(1)
            if self.device.type == "cuda" and torch.cuda.memory_reserved() > 16 << 30:
                torch.cuda.empty_cache()  # DGL allocates behind torch's back
        return results, ", ".join(failures)

    def agreement(self, what: str, values: Mapping[str, Any], tolerance: float = TOLERANCE) -> str:
        """Compare each peer's tensors with ours."""
        errors = {
            name: torch.stack([(a - b).norm() / a.norm() for a, b in zip(values[OURS], own)]).max()
            for name, own in values.items()
            if name != OURS and OURS in values
        }
        for name, error in errors.items():
            if not error <= tolerance:
                self.report.fault(f"{what}: {name} differs by {error:.1e}")
        return f"agree to {max(errors.values()):.0e}" if errors else ""
