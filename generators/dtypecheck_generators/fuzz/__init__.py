"""Makes cases from a run of choices. Hypothesis makes those for `strategies`, and a seed for `fuzz`."""

from .space import AllExcluded, CaseSpace

__all__ = ["AllExcluded", "CaseSpace"]
