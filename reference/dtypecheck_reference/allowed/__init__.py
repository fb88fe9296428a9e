"""For each element: how far a result may be off, or why the spec leaves it open. See docs/numerics.md."""

from .allowance import Allowance, Allowed, Band, Joint, Reading, Tier, carry, monotone
from .budgets import Budget
from .number import Number
from .real import Real
from .reasons import Reason
from .whole import Whole

__all__ = [
    "Allowance",
    "Allowed",
    "Band",
    "Budget",
    "Joint",
    "Number",
    "Reading",
    "Real",
    "Reason",
    "Tier",
    "Whole",
    "carry",
    "monotone",
]
