"""Says which wrong results of a single node are one bug."""

from __future__ import annotations

from dtypecheck_reference.domains import ML
from dtypecheck_reference.dtypes import dtype_named
from dtypecheck_reference.interpreter.traits import family_of, has_trait
from dtypecheck_reference.signatures import NEWEST_OPSET, domain_for, signature_of
from dtypecheck_reference.traits import Trait

from ..judging.diagnosis import (
    SETTINGS,
    Deviation,
    Diagnosis,
    Mechanism,
    Trigger,
)
from ..judging.verdicts import Verdict

# The other mechanisms only describe the wrong values, which unrelated bugs can share.
_SHARED_BY_A_FAMILY = (
    Mechanism.NARROWS,
    Mechanism.CLAMPS,
    Mechanism.LOSES_ZERO_SIGN,
    Mechanism.FLUSHES,
)
_PLAIN_TYPES = ("bool", "integers", "floats")


def node_identity(diagnosis: Diagnosis) -> tuple[object, ...]:
    # Many mistakes fit a result that NaN or an infinity has spoilt.
    cause = diagnosis.cause or (None if diagnosis.needs_non_finite else diagnosis.suspect)
    types, family = diagnosis.names(Trigger.TYPE), families_of(diagnosis.ops)
    if cause and cause.mechanism is Mechanism.DEFAULTS_TO_ZERO:
        return (cause.mechanism,)
    if cause and cause.mechanism is Mechanism.READS_AS_SIGNED:  # One table maps the types.
        return cause.mechanism, cause.subject
    if defaults := diagnosis.names(Trigger.DEFAULT):
        return family, Trigger.DEFAULT, defaults
    op = (diagnosis.twin,) if diagnosis.twin else diagnosis.ops
    if diagnosis.symptom.verdict is Verdict.WRONG_DTYPE:
        return op, diagnosis.symptom
    if cause and cause.mechanism in _SHARED_BY_A_FAMILY:
        kin = "unary" if all(map(is_unary, diagnosis.ops)) else family
        return kin, cause.mechanism, cause.subject if cause.is_narrowing else ""
    rare_types = tuple(name for name in types if name not in _PLAIN_TYPES)
    if cause and cause.mechanism is Mechanism.IGNORES:
        setting = cause.subject
    elif diagnosis.names(Trigger.LATER_RUN):  # What is kept from a run may have other values or shapes.
        return op, Trigger.LATER_RUN, types
    elif diagnosis.names(Trigger.LARGE):  # Settings and values only decide whether the far elements count.
        return op, diagnosis.symptom, types, diagnosis.names(Trigger.CONSTANTS)
    elif diagnosis.needs_non_finite or set(types) - {"bool"}:  # Then any setting only makes it show.
        setting = _main_setting(diagnosis, Trigger.ATTRIBUTE) if rare_types else ""
    else:
        setting = _main_setting(diagnosis, Trigger.NEGATIVE, *SETTINGS)
    if setting:
        family = (ML,) if ML in map(domain_for, op) else family  # Classical models finish their scores alike.
        return op if setting in ("axis", "axes") else family, setting, rare_types
    # An empty tensor cannot always be filled validly, so an empty result counts too.
    is_misshapen = diagnosis.symptom.verdict is Verdict.WRONG_SHAPE
    has_no_elements = is_misshapen and diagnosis.deviation is Deviation.AT_EXTREMES
    if diagnosis.names(Trigger.EMPTY) or (has_no_elements and not diagnosis.needs):
        return family, diagnosis.symptom, Trigger.EMPTY
    return _by_its_inputs(diagnosis, op)


def depends_on_its_operator(diagnosis: Diagnosis) -> bool:
    """Tells whether a twin would change the finding, so that it is worth looking for one."""
    is_one_node = len(diagnosis.ops) == 1 and not (diagnosis.arrivals or diagnosis.passes)
    return is_one_node and node_identity(diagnosis) != node_identity(diagnosis._replace(twin="?"))


def _main_setting(diagnosis: Diagnosis, *triggers: Trigger) -> str:
    """Which others a case needs beside the setting at fault varies, so one stands for all."""
    name = next(filter(None, map(diagnosis.names, triggers)), ("",))[-1]
    # A dilated window may not fit without its automatic padding, which is then never seen to be needed.
    is_dilated = name == "auto_pad" and "dilations" in diagnosis.names(Trigger.EXTENTS)
    return "dilations" if is_dilated else name.removesuffix("_as_tensor")


def _by_its_inputs(diagnosis: Diagnosis, op: tuple[str, ...]) -> tuple[object, ...]:
    types, arrival = diagnosis.names(Trigger.TYPE), diagnosis.names(Trigger.CONSTANTS)
    # The operators of one classical model read the data alike, and only particular data meet their keys.
    is_classical = ML in map(domain_for, op)
    special = diagnosis.names(Trigger.EXTREMES, Trigger.CORNERS, *([] if is_classical else [Trigger.VALUES]))
    # What is special in one integer type is ordinary in another.
    is_of_integers = types == ("integers",) or all(dtype_named(one).is_integer for one in diagnosis.dtypes)
    if special and not is_of_integers:
        # One weak formula fails on several kinds of values, and each float has its own extremes.
        kin = families_of(op) if is_classical else op
        return kin, Trigger.VALUES, tuple(name for name in types if name != "floats"), arrival
    return op, diagnosis.symptom, types, arrival


def is_unary(op: str) -> bool:
    """Runtimes have one loop for all functions of a single element."""
    is_a_function = has_trait(op, Trait.ELEMENTWISE) and not has_trait(op, Trait.CONVERTS)
    return is_a_function and signature_of(op, NEWEST_OPSET).schema.max_input == 1


def families_of(ops: tuple[str, ...]) -> tuple[str, ...]:
    return tuple(sorted(set(map(family_of, ops))))
