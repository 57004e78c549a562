"""Answers for names that are not here: those of DGL that are left out, and those that moved."""
