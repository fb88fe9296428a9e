"""Holds the formulas that are too long for a family's module, or that a few families share."""
