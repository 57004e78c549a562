"""Sparse operators on torch tensors, for any graph API to build on. It imports none of them.

- `relation`: the structure of a sparse matrix, which every operator takes.
- `ops`: SpMM, SDDMM, edge softmax, attention and typed products, with their gradients.
- `bridge`, `mps`: which backend and stream serve a torch device.
- `transfer`: copies between the host and a device.
"""
