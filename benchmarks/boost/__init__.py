"""Boosting beside LightGBM, XGBoost and Falcata: `python -m benchmarks.boost --help`."""
