"""Graph neural networks with the API of DGL."""
