"""Training data: from what users hold, by way of a `Table`, to a binned `Dataset`."""
