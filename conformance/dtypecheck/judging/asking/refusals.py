"""Decides whether an error that only sounds like a refusal is one.

Runtimes also say "unsupported" of their own inner state. If the plainest case of each of the model's cells
runs, no operator or type is missing, so a refusal has to name some other thing that the model asks for.
"""

from __future__ import annotations

import re
from collections.abc import Iterator
from dataclasses import replace

from onnx import AttributeProto, NodeProto

from dtypecheck_generators import Case, build_case
from dtypecheck_generators.building import recipe_entries
from dtypecheck_reference.signatures import Signature

from ...backends.outcomes import Outcome, Status
from ...support.errors import UsageError
from ..inferred_types import InferredTypes
from .history import CaseExecutor, history_of

# A runtime may be limited in each of these, whatever the operator.
_FORMS = re.compile(
    r"rank|dim|\b\d-?d\b|shape|size|ax[ie]s|batch|broadcast|empty|scalar|negative|const|initiali[sz]er|static"
    r"|dynamic|symbolic|sparse|quanti[sz]|per.channel|opset|version|subgraph|nested|external|attribute"
    r"|\b(one|single|multiple|several|second|third|\d+(th)?) (in|out)puts?\b",
    re.IGNORECASE,
)
_ABOUT_A_TYPE = re.compile(
    r"\b(d|data.?|elem\w*)?types?\b|\b(int|i|u?int|f|float)(4|8|16|64)\b", re.IGNORECASE
)
_EVERYWHERE = frozenset(("float32", "int64"))  # Nearly every model has these, for its data and its shapes.
_FILLERS = frozenset(("to", "is", "of", "and", "with", "as", "a", "in", "on"))


def with_doubt_settled(outcome: Outcome, executor: CaseExecutor) -> Outcome:
    """Turns a doubtful refusal into an error, if the evidence is against it."""
    if outcome.is_doubtful and _is_disproved(outcome.message, executor):
        return replace(outcome, status=Status.RAISED)
    return outcome


def _is_disproved(message: str, executor: CaseExecutor) -> bool:
    """Tells whether the backend has all that its message could be about. In doubt, it is believed."""
    try:
        types = InferredTypes(executor.case.model)
    except UsageError:
        return False
    nodes = [(node, signature) for node in types.nodes if (signature := types.signature(node))]
    if len(nodes) < len(types.nodes) or _names_a_form(message, executor.case, nodes):
        return False
    cells = dict.fromkeys((str(signature), types.combination(node, signature)) for node, signature in nodes)
    return all(label and _runs_plainest(op, label, executor) for op, label in cells)


def _names_a_form(message: str, case: Case, nodes: list[tuple[NodeProto, Signature]]) -> bool:
    if _FORMS.search(message) or (_ABOUT_A_TYPE.search(message) and not _EVERYWHERE.issuperset(case.dtypes)):
        return True
    words = _words(message)
    if any(words & _words(text) for node, _ in nodes for text in _attribute_texts(node)):
        return True
    # A runtime that speaks of an optional value which the model leaves out is asking for more than the spec.
    named = [
        is_given
        for node, signature in nodes
        for name, is_given in _optional_values(node, signature)
        if _words(name) and _words(name) <= words
    ]
    return bool(named) and all(named)


def _words(text: str) -> set[str]:
    """Splits `ceil_mode` and `CeilMode` alike, and drops the s of a plural."""
    words = re.findall(r"[A-Z]+(?![a-z])|[A-Za-z][a-z]*", text)
    return {word.lower().removesuffix("s") for word in words if word.lower() not in _FILLERS} - {""}


def _attribute_texts(node: NodeProto) -> Iterator[str]:
    for attribute in node.attribute:
        yield attribute.name
        if attribute.type in (AttributeProto.STRING, AttributeProto.STRINGS):
            yield from (text.decode(errors="replace") for text in (attribute.s, *attribute.strings))


def _optional_values(node: NodeProto, signature: Signature) -> Iterator[tuple[str, bool]]:
    """Yields the name of each optional input and output, and whether the node has it."""
    for names, parameters in ((node.input, signature.inputs), (node.output, signature.outputs)):
        for position, parameter in enumerate(parameters):
            if parameter.optional:
                yield parameter.name, position < len(names) and bool(names[position])


def _runs_plainest(op: str, types: str, executor: CaseExecutor) -> bool:
    known = history_of(executor.backend).runs_plainest
    if (op, types) not in known:
        entry = next(recipe_entries(op, types), None)
        known[op, types] = entry is not None and executor.ask(build_case(entry.id)).status is Status.RAN
    return known[op, types]
