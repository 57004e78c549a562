"""Gradient-boosted trees, with the API and the model files of LightGBM."""
