"""Compares two models, or one on two backends, and finds the nodes that make their outputs differ."""
