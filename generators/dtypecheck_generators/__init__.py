"""Builds the test cases from the ONNX schemas, byte for byte the same on every platform."""

from .cases import Case, Entry
from .catalog import Selection
from .lookup import build_case, groups, select

__all__ = ["Case", "Entry", "Selection", "build_case", "groups", "select"]
