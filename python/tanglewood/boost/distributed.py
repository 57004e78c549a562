"""Training across workers."""
