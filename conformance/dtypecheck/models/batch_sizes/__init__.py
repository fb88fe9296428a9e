"""Finds what pins a model's batch size, and whether the rows of a batch stay apart."""
