"""Where older programs import the error type from."""
