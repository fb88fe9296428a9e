"""Each suite has a function `plans(group, types)`, which leads from an id to a plan for building its case."""
