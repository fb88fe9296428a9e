"""Describes a failure once it has been reduced. `findings` works this out, and a result keeps it."""

from __future__ import annotations

import enum
from typing import NamedTuple

from ..backends.outcomes import NO_SITE, ErrorSite
from .verdicts import Verdict, Witness

# These are the ways in which a tensor arrives. Run files store the words.
INPUTS, INITIALIZERS, CONSTANT_NODES = "inputs", "initializers", "Constant"


class Symptom(NamedTuple):
    """Says how a backend fails, without what differs from case to case."""

    verdict: Verdict
    message: str = ""
    site: ErrorSite = NO_SITE


class Trigger(enum.StrEnum):
    """Names a kind of thing that a failure can need. Run files store these words."""

    ATTRIBUTE = "attribute"
    EXTENTS = "extents"  # The attribute holds axes, strides or the like.
    DEFAULT = "default"  # The attribute is left out, and the case passes with its default written out.
    INPUT = "input"
    TYPE = "type"
    EXTREMES = "extremes"
    CORNERS = "corners"
    VALUES = (
        "values"  # No value is extreme, but other ordinary ones pass: it takes a tie, a zero or the like.
    )
    EMPTY = "empty"
    SCALAR = "scalar"
    LARGE = "large"
    CONSTANTS = "constants"
    NEGATIVE = "negative"  # A constant of one element is below zero.
    RANK = "rank"  # A constant of one element is no scalar.
    TYPED_FIELD = "typed-field"
    SYMBOLS = "symbols"
    LATER_RUN = "later-run"
    THREADS = "threads"
    FUNCTION = "function"  # The nodes work once they are inlined.
    EXTERNAL = "external"  # The model is opened from a path, with tensors in files beside it.
    DECLARED = "declared"  # Inner values have a `value_info`.
    STALE = "stale"  # A `value_info` names no value.
    IMPORTS = "imports"  # No node uses one of the opsets.
    IR_VERSION = "ir-version"  # It is later than the model needs.
    NAMES = "names"  # Nodes have names, or those of values are no identifiers.
    OVERRIDDEN = "overridden"  # An input that is fed also has an initializer.
    BLANKS = "blanks"  # A node's last inputs or outputs are named "".
    UNUSED = "unused"  # No output depends on some input, initializer or node.


SETTINGS = (Trigger.ATTRIBUTE, Trigger.EXTENTS, Trigger.INPUT)  # A node has these, and could do without.


class Need(NamedTuple):
    """Names something that the reduced case has, and without which it passes."""

    trigger: Trigger
    name: str = ""  # This names the attribute, the input or the class of types.
    value: str = ""  # For a constant of a pattern, this is the operator that reads it.


class Mechanism(enum.StrEnum):
    """Names a mistake behind a failure. Run files store these words, in which `{}` is the subject."""

    NARROWS = "went through {}"
    CLAMPS = "saturated to {}"
    READS_AS_SIGNED = "read {} as signed"
    READS_BITS = "read bits as numbers"
    LOSES_ZERO_SIGN = "lost the sign of zero"
    FLUSHES = "flushed subnormals to zero"
    SATURATES = "saturated"
    OVERFLOWS = "did not saturate"
    TRUNCATES = "truncated where it should round"
    IGNORES = "ignores {}"
    DROPS = "drops the {}"
    SWAPS = "swaps the operands of {}"
    MISTAKES_AXIS = "takes the axis as {}"
    ASSUMES = "takes the constant {}"
    DEFAULTS_TO_ZERO = "takes the default of {} as 0"
    TRUSTS_A_SHAPE = "trusts a wrong shape in the model: {}"


class Cause(NamedTuple):
    mechanism: Mechanism
    subject: str = ""
    op: str = ""  # A node of this operator is misread.

    @property
    def text(self) -> str:
        return self.mechanism.format(self.subject)

    @property
    def is_narrowing(self) -> bool:
        return self.mechanism in (Mechanism.NARROWS, Mechanism.CLAMPS)


class Deviation(enum.StrEnum):
    """Says how far the wrong elements are off. Run files store these words."""

    FAR = "far"
    SLIGHT = "slight"
    AT_EXTREMES = "at-extremes"  # Only results that should be infinite, NaN, huge or empty are wrong.


class ReducedCase(NamedTuple):
    """Describes the reduced case in words."""

    nodes: str
    detail: str
    witness: Witness | None


class Diagnosis(NamedTuple):
    """Every field describes the same reduced case. Without experiments, that is the case itself."""

    symptom: Symptom
    ops: tuple[str, ...]
    dtypes: tuple[str, ...]
    is_reduced: bool = False
    cause: Cause | None = None
    needs: tuple[Need, ...] = ()
    deviation: Deviation = Deviation.FAR
    passes: tuple[str, ...] = ()  # The fault is gone if the optimiser skips these.
    arrivals: tuple[str, ...] = ()  # Whatever operator reads it, a tensor that arrives so has the fault.
    narrowed: str = ""  # The backend narrows these types in unrelated operators too.
    example: ReducedCase | None = None
    has_bystanders: bool = False  # Beside `ops`, it needs nodes whose operator does not matter.
    data_types: tuple[tuple[str, str], ...] = ()  # Each pairs a node's operator with its data's dtype.
    suspect: Cause | None = None  # It fits, but fresh inputs cannot test it, so it is not shown.
    twin: str = ""  # This operator fails alike in the place of the single node.
    is_general: bool = False  # The model does not load, and the error speaks of none of its operators.
    is_borrowed: bool = False  # It was made from another case that fails alike.

    @property
    def needs_beside_the_cause(self) -> list[Need]:
        """Leaves out a setting of which the cause already says that it is ignored."""
        return [need for need in self.needs if self.cause != Cause(Mechanism.IGNORES, need.name)]

    @property
    def needs_non_finite(self) -> bool:
        """Other extreme values are a need without a value."""
        return any(need.trigger is Trigger.EXTREMES and need.value for need in self.needs)

    def names(self, *triggers: Trigger) -> tuple[str, ...]:
        """Gives the names of its needs of these kinds."""
        needs = (need for need in self.needs if need.trigger in triggers)
        return tuple(sorted({need.name or need.trigger.value for need in needs}))
