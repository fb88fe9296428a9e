"""States how far a function may be off."""

from dataclasses import dataclass


@dataclass(frozen=True)
class ErrorBudget:
    """A function may be off by `ulps` units in the last place of its result, or of a larger `floor`."""

    ulps: float
    floor: float = 0.0

    def __str__(self) -> str:
        return f"{self.ulps:g} ULP" + (f" of max(|y|, {self.floor:g})" if self.floor else "")


DIVISION = ErrorBudget(2)  # covers a product with the reciprocal
ELEMENTARY = ErrorBudget(4)
ROOT = ErrorBudget(2)
