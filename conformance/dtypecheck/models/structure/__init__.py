"""Facts that follow from the structure of a graph, without evaluating it."""
