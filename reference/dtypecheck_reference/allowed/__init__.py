"""Says for each element how far a result may be off, or why the spec leaves it open.

See docs/numerics.md.
"""

from ..reasons import Reason
from .allowance import Allowance, Allowed, Band, Joint, Reading, Tier, carry, monotone
from .budgets import ErrorBudget
from .integer import Integer
from .number import Number
from .real import Real

__all__ = [
    "Allowance",
    "Allowed",
    "Band",
    "ErrorBudget",
    "Integer",
    "Joint",
    "Number",
    "Reading",
    "Real",
    "Reason",
    "Tier",
    "carry",
    "monotone",
]
