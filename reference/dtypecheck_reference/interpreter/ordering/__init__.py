"""Compares, ranks and chooses elements, with what NaN, zeros and ties leave open."""
