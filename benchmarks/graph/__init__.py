"""Graph networks beside DGL, PyG and cuSPARSE: `python -m benchmarks.graph --help`."""
