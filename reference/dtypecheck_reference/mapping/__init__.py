"""Lets a model in memory refer to weights that stay in their files, and maps those when they are read."""
