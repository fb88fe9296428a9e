"""The parts of `near_misses`: kinds of change, and what fits the rest of a graph to one."""
