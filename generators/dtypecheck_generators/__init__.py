"""What to ask: cases built from the ONNX schemas, byte for byte the same on every platform."""

from .cases import Case, Entry
from .suites.cells import Coverage, coverage
from .suites.matrix import build_case, groups, select
from .suites.selection import Selection

__all__ = ["Case", "Coverage", "Entry", "Selection", "build_case", "coverage", "groups", "select"]
