"""Why a value is wrong: hypotheses about a backend's arithmetic, tested against what it returned."""

from .hypotheses import explain

__all__ = ["explain"]
