"""Holds the parts of `near_misses`: the kinds of change, and the rules that fit a graph to one."""
