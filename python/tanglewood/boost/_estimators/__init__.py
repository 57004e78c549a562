"""What the scikit-learn and Dask estimators are made of."""
