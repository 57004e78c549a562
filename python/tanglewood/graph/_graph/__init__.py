"""What `DGLGraph` is made of.

Below the class: `ids`, `schema`, `structure`, `batch_sizes`, `edge_lists` and `build` describe and
make a graph's structure; `message_pass` and `matrix` compute over it; `packing` sends it to other
processes; `methods` holds the class's mixins.

Above the class: `induced` makes subgraphs, `retype` changes a graph's types, `foreign` converts to
and from SciPy and NetworkX, and `pytree` takes a graph apart for torch's tracers.
"""
