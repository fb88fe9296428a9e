"""What to ask: cases built from the ONNX schemas, byte for byte the same on every platform."""

from .cases import Case, Entry
from .cells import Coverage, coverage
from .matrix import build_case, groups, select
from .selection import Selection

__all__ = ["Case", "Coverage", "Entry", "Selection", "build_case", "coverage", "groups", "select"]
