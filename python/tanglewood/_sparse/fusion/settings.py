"""Whether message functions are fused, and who is told of it."""

import os
from contextvars import ContextVar

enabled = os.environ.get("TANGLEWOOD_FUSE") != "0"
reports: ContextVar[list[str] | None] = ContextVar("reports", default=None)


def report(name: str, parts: list[str]) -> None:
    if (lines := reports.get()) is not None:
        lines.append(f"{name}: {'; '.join(parts) or 'nothing to fuse'}")


# Narrower features, such as positions, cost little to gather.
least_width = 16
# With fewer values on the edges, recording takes the host longer than the device saves.
least_values_on_cpu = 1 << 19
least_values_on_gpu = 1 << 25
# Where `ops.dense` was measured to be faster than torch.
slow_dense_devices = {"cuda"}
