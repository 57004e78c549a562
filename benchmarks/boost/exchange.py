"""Count what one worker hands to the collectives: `python -m benchmarks.boost.exchange`."""

from collections import Counter
from typing import Any

import torch.distributed as dist

import tanglewood.boost as lgb
from benchmarks.boost.problems import problem

TREES = 20


class CountingGroup:
    """A process group that adds up the calls made of it, and their bytes."""

    def __init__(self, group: Any) -> None:
        self.group = group
        self.counts: Counter[str] = Counter()

    def __getattr__(self, name: str) -> Any:
        return getattr(self.group, name)

    def allreduce(self, tensors: list[Any]) -> Any:
        self.counts.update(calls=1, bytes=tensors[0].nbytes)
        return self.group.allreduce(tensors)

    def allgather(self, parts: list[Any], tensors: list[Any]) -> Any:
        self.counts.update(calls=1, bytes=tensors[0].nbytes)
        return self.group.allgather(parts, tensors)


def main() -> None:
    dist.init_process_group("gloo", store=dist.HashStore(), rank=0, world_size=1)
    for name, scale in ("higgs", 0.01), ("higgs", 0.1), ("year", 1.0):
        table = problem(name, scale)
        for leaves in 31, 255:
            group = CountingGroup(dist.group.WORLD)
            shard = lgb.distributed.Dataset(table.x, table.y, process_group=group)
            objective = "binary" if name == "higgs" else "regression"
            model = lgb.Booster(
                {"objective": objective, "num_leaves": leaves, "verbose": -1}, shard
            )
            setup, group.counts = group.counts, Counter()
            for _ in range(TREES):
                model.update()
            print(
                f"{name}, {len(table.y):,} x {table.width:.0f}, {leaves} leaves:",
                f"{group.counts['bytes'] / TREES / 1e6:.1f} MB",
                f"in {group.counts['calls'] / TREES:.0f} calls a tree,",
                f"after {setup['bytes'] / 1e6:.0f} MB to start",
            )


if __name__ == "__main__":
    main()
