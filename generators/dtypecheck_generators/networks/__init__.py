"""Builds small whole networks with seeded weights, as exporters and quantisers write them."""
