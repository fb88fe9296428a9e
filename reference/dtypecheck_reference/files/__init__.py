"""Reads and writes model files of any size, and leaves large weights on the disk."""
