"""Boosting across processes: `torchrun --nproc-per-node 4 examples/boost/workers.py`.

The model is the same for any number of them.
"""

import os

import numpy as np
import torch
import torch.distributed as dist

import tanglewood.boost as lgb

PARTS, ROWS_IN_A_PART = 16, 5_000


def read_part(number: int) -> np.ndarray:
    """Stands for reading one of the files that hold the table."""
    return np.random.default_rng(number).normal(size=(ROWS_IN_A_PART, 20))


def main() -> None:
    device = "cpu"
    if torch.cuda.device_count() >= int(os.environ["LOCAL_WORLD_SIZE"]):
        device = f"cuda:{os.environ['LOCAL_RANK']}"
        torch.cuda.set_device(device)
    dist.init_process_group("gloo" if device == "cpu" else "nccl")

    own_parts = np.array_split(range(PARTS), dist.get_world_size())[dist.get_rank()]
    x = np.vstack([np.empty((0, 20)), *map(read_part, own_parts)])
    shard = lgb.distributed.Dataset(x, x[:, 0] * x[:, 1] + x[:, 2] > 0)
    model = lgb.train({"objective": "binary", "device": device}, shard, 20)
    if dist.get_rank() == 0:
        model.save_model("model.txt")
    dist.destroy_process_group()


if __name__ == "__main__":
    main()
