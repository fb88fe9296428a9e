"""Makes cases from a run of choices. Hypothesis makes those for `strategies`, and a seed for `fuzz`."""

from .space import AllExcluded, Space

__all__ = ["AllExcluded", "Space"]
