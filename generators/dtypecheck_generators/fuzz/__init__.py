"""Cases made from a run of choices. Hypothesis makes those for `strategies`, and a seed for `fuzz`."""

from .space import Space

__all__ = ["Space"]
