"""A trained model: the `Booster`, its predictions, and reports on its trees."""
