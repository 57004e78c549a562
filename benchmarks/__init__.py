"""Benchmarks that run tanglewood and its peers side by side."""
