"""Reductions along one axis of a tensor, over the groups that an index or offsets give.

- `groups`: turns those into a relation, and tensors into its rows.
- `folds`: sums, products and extremes of the groups.
- `scatter`, `composite`: the operators, with their rules for `out`.
- `operators`: registers them.
"""
