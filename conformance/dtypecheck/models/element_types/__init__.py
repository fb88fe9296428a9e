"""Infers the element types of a model that may be invalid, and resolves their conflicts."""
