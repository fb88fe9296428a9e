"""Where a failure comes from, as experiments on the backend have shown it."""

from __future__ import annotations

import enum
import re
from typing import NamedTuple

from .verdicts import Verdict

WRONG_RESULTS = (Verdict.WRONG_VALUE, Verdict.WRONG_SHAPE, Verdict.WRONG_DTYPE)
# What differs between two reports of one fault: quoted names, shapes, types and numbers.
_PARTICULARS = re.compile(
    r"""'[^']*'|"[^"]*"|\[[^\]]*\]|\([^()]*\)|\b(bool|string|float|double|nan|inf)\b|-?[\w.]*\d[\w.,+-]*"""
)


class Trigger(enum.StrEnum):
    """A kind of thing that a failure can need. Run files store these words."""

    IGNORED = "ignored"  # an attribute or optional input, without which the backend's result would be right
    ATTRIBUTE = "attribute"
    EXTENTS = "extents"  # an attribute that has axes, strides or the like
    INPUT = "input"
    TYPE = "type"
    EXTREMES = "extremes"
    CORNERS = "corners"
    EMPTY = "empty"
    SCALAR = "scalar"
    LARGE = "large"
    CONSTANTS = "constants"
    SYMBOLS = "symbols"
    LATER_RUN = "later-run"
    THREADS = "threads"
    FUNCTION = "function"  # the nodes work once they are inlined


class Need(NamedTuple):
    """The case passes without this."""

    trigger: Trigger
    name: str = ""  # of the attribute, input or class of types
    value: str = ""


class Blame(NamedTuple):
    """Of the fewest nodes of a case that fail by themselves, on the plainest inputs that show it."""

    ops: tuple[str, ...] = ()  # none if the backend was not asked
    dtypes: tuple[str, ...] = ()
    verdict: Verdict | None = None
    message: str = ""  # of an error or a crash, without its particulars
    cause: str = ""
    needs: tuple[Need, ...] = ()
    is_slight: bool = False  # the wrong elements are within a hundredth, or one whole step
    is_everywhere: bool = False  # an Identity node has the same fault
    edits: int = 0  # how many things could be taken out of the case

    def names(self, *triggers: Trigger) -> tuple[str, ...]:
        """Of its needs of these kinds."""
        return tuple(
            sorted({need.name or need.trigger.value for need in self.needs if need.trigger in triggers})
        )


NO_BLAME = Blame()


def without_particulars(message: str) -> str:
    return _PARTICULARS.sub("", message[:400])[:200]
