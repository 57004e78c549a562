"""What `train` and `cv` are made of."""
