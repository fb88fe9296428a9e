"""Measures the spread of a whole graph: how far its outputs move when each node rounds differently."""
