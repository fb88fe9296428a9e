"""Judges one case on one backend, and gives one result."""
