"""From failures to findings: the one reducer, and the causes, needs, grouping and harm from it."""
