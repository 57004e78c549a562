"""Sparse operators on torch tensors, for any graph API to build on. It imports none of them.

- `relation`: the structure of a sparse matrix, which every operator takes.
- `ops`: SpMM, SDDMM, edge softmax, attention and typed products, with their gradients.
- `library`: makes a kernel an autograd function and an operator of `torch.library`.
- `points`: coordinates and batches, for neighbour search.
- `cache`: finds the structure that was built from some index tensors.
- `tracing`: tells traced code from eager code, and steps out of a trace.
- `bridge`, `mps`: which backend and stream serve a torch device.
- `transfer`: copies between the host and a device.
"""
