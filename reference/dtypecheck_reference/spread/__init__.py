"""Judges a long graph by how far its outputs move when each node rounds differently."""
