"""From an id to a plan for building its case. Each suite has a function `plans(group, types)`."""
