"""What goes under PyTorch Geometric. `tanglewood.alias` gives the stand-ins their names.

- `pyg_lib`, `torch_scatter`, `torch_cluster`: the stand-ins. Their functions only call operators,
  so TorchScript can compile them.
- `reductions`, `products`, `splines`, `sorting`, `points`, `sampling`, `walks`: what those
  operators do.
- `message_passing`: runs PyG's own layers on our kernels.
- `registry`: makes a function an operator of `torch.ops`.
- `startup`: runs around the import of `torch_geometric`.

Importing this package alone imports neither torch nor PyG.
"""
