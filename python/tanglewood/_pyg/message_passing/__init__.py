"""Runs the message passing of an unedited PyG on our kernels.

- `patches`: every place where PyG is changed, and all that is imported from it.
- `layers`: whole forward passes of GCN, GraphSAGE, GAT and GATv2.
- `propagate`, `arguments`: `propagate` and `edge_updater` of any layer.
- `messages`, `recorded`: the messages that we know, and the fusion of all others.
- `groups`, `reductions`: `scatter`, `softmax` and `segment`, and PyG's gradient of a maximum.
- `structure`, `costs`, `checks`: the sorted graph, when it pays, and what we can take.

A function that stands in for one of PyG's returns `NotImplemented`, before it has had any effect,
to leave the call to PyG.
"""


def install() -> None:
    """Patch `torch_geometric`, also for layers that exist already. A second call does nothing."""
    from tanglewood._pyg.message_passing import patches

    patches.apply()
