"""Runs a Python message function as fused kernels.

While the function runs, the rows at the edges' ends are lazy tensors, and known calls on them are
recorded. Any other call computes its arguments just as they were written, and goes on. When the
function returns, what is still recorded is lowered to products on the nodes and fused kernels.

The results of built-in messages stay lazy between calls too: see `chain`.
"""
