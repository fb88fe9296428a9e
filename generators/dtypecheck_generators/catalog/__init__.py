"""Says which cases exist, as data. Nothing here builds a case. See docs/catalog.md."""

from .files import EDITION
from .rows import Row
from .selection import Selection

__all__ = ["EDITION", "Row", "Selection"]
