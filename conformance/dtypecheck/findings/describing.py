"""What can be read off a reduced case: its nodes in words, and how far it is off."""

from __future__ import annotations

import numpy as np

from dtypecheck_reference.dtypes import dtype_coded
from dtypecheck_reference.feeds import type_of
from dtypecheck_reference.graphs.loading import Graph, Node

from ..cells.roles import data_name
from ..judging.diagnosis import Deviation, ReducedCase
from ..judging.outputs.text import value_text
from ..judging.verdicts import WRONG_RESULTS
from ..support.nested import flattened
from .causes.evidence import evidence_in
from .operands import loaded_nodes
from .reducer import Attempt

_SLIGHT = 0.05  # This is a share of an element's size, or of the usual size in its tensor.
_MOST_NODES = 16
_LONGEST_ATTRIBUTE = 60


def in_words(attempt: Attempt) -> ReducedCase:
    nodes = loaded_nodes(attempt.editor)
    texts = [node_text(node) for node in nodes[:_MOST_NODES]]
    if len(nodes) > _MOST_NODES:
        texts.append(f"and {len(nodes) - _MOST_NODES:,} more")
    judgement = attempt.trial.judgement
    return ReducedCase("; ".join(texts), judgement.detail, judgement.witness)


def data_types_in(attempt: Attempt) -> tuple[tuple[str, str], ...]:
    """Pairs each operator of a graph with the dtypes of its data, which the graph's own types do not tell."""
    nodes = loaded_nodes(attempt.editor)
    if (
        attempt.case.by_spread or not 1 < len(nodes) <= _MOST_NODES
    ):  # A user's model may be too large to hold.
        return ()
    values = attempt.editor.values()
    kinds = ((node.op, type_of(values.get(data_name(node) or ""))) for node in nodes)
    return tuple(dict.fromkeys((op, kind.dtype.name) for op, kind in kinds if kind and kind.is_tensor))


def deviation_of(attempt: Attempt) -> Deviation:
    if (evidence := evidence_in(attempt)) is None:
        is_empty = any(not one.value.size for one in flattened(attempt.case.expected or ()))
        return Deviation.AT_EXTREMES if is_empty and attempt.verdict in WRONG_RESULTS else Deviation.FAR
    dtype = evidence.dtype
    wanted, got = (one.astype(np.float64) for one in (evidence.allowance.value, evidence.actual))
    is_ordinary = np.abs(wanted) < (np.inf if dtype.is_float else 2.0**31)
    if not is_ordinary[evidence.wrong].any():
        return Deviation.AT_EXTREMES
    if not (dtype.is_float or dtype.is_integer):
        return Deviation.FAR
    scale = np.maximum(np.abs(wanted), np.median(np.abs(wanted[is_ordinary])))
    step = 1 if dtype.is_integer and dtype.bits <= 16 else 0  # A quantised value may be one level off.
    is_near = (np.abs(got - wanted) <= np.maximum(_SLIGHT * scale, step)) & is_ordinary
    return Deviation.SLIGHT if is_near[evidence.wrong].all() else Deviation.FAR


def node_text(node: Node) -> str:
    given = [one.name for one in node.proto.attribute if one.name in node.attributes]
    attributes = ", ".join(f"{name}={_attribute_text(name, node.attributes[name])}" for name in given)
    call = f"{node.signature}<{attributes}>" if attributes else str(node.signature)
    return f"{', '.join(node.outputs)} = {call}({', '.join(node.inputs)})"


def _attribute_text(name: str, value: object) -> str:
    if name == "to" and isinstance(value, int):
        return dtype_coded(value).name
    if isinstance(value, np.ndarray):
        return value_text(value)
    if isinstance(value, tuple):
        text = f"[{', '.join(_attribute_text('', item) for item in value[:_LONGEST_ATTRIBUTE])}]"
        return text if len(text) <= _LONGEST_ATTRIBUTE else f"{text[:_LONGEST_ATTRIBUTE]}...]"
    if isinstance(value, float):
        return str(np.float32(value))
    return "graph" if isinstance(value, Graph) else " ".join(str(value).split())[:_LONGEST_ATTRIBUTE]
