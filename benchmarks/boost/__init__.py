"""Boosting beside LightGBM and XGBoost: `python -m benchmarks.boost --help`."""
