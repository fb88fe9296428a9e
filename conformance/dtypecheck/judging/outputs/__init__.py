"""Compares the outputs of a backend with what the spec allows."""
