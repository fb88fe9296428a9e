"""The words of the spec that decide a reduced case, taken from the schemas of the installed onnx.

For a vendor's operator they are those of its definition.
"""

from __future__ import annotations

import re
import textwrap
from collections.abc import Iterator
from copy import deepcopy
from typing import NamedTuple

from dtypecheck_generators import Case
from dtypecheck_generators.editing.extents import inferred_extents
from dtypecheck_reference.errors import ModelError, Unsupported
from dtypecheck_reference.graphs.loading import Node, load_model
from dtypecheck_reference.signatures import Signature, vendor_operators

from ..judging.diagnosis import Diagnosis, Mechanism, Need, Trigger
from ..judging.results import Result
from ..judging.verdicts import Verdict

_MOST_NODES, _MOST_SENTENCES, _LONGEST_QUOTE = 12, 3, 500
_BASES = {
    Verdict.INVALID_MODEL: "The model is valid, and what the tool makes of it cannot take its place.",
    Verdict.WRONG_DTYPE: "The schema's type constraints fix the type of each output.",
    Verdict.WRONG_SHAPE: "The operator's definition fixes the shape of each output.",
    Verdict.UNSPECIFIED: "The spec does not decide this result: a hazard to portability, not a violation.",
    Verdict.IMPRECISE: "The result is past dtypecheck's budget. The spec states none, so it is no violation.",
    Verdict.WRONG_VALUE: "The operator's definition gives this result, and rounding cannot excuse another.",
}
_IS_VALID = "The model is valid: the schemas allow these types and attributes, and ONNX's checker accepts it."
_IS_DOCUMENTED = "The model is valid: the operator's documentation allows these types, shapes and attributes."
_RESTATED = "A vendor's operator is quoted as dtypecheck restates its documentation."
_VENDORS_FILES = "https://github.com/microsoft/onnxruntime/blob/main"
_OPTIMISER = (
    "A graph means what its nodes compute one by one, and the runtime gives that with its optimiser off. "
    "An optimisation must not change it."
)
_WRONG_SHAPE = (
    "The model declares a shape that its tensor does not have: a dimension's name stands for one size "
    "throughout a graph. The runtime is right without that declaration, so report this to whoever wrote or "
    "exported the model."
)
_WORDS_FOR = {
    Trigger.EMPTY: r"empty|zero[- ]siz",
    Trigger.SCALAR: r"scalar|rank (0|zero)",
    Trigger.CORNERS: r"-0\b|subnormal|sign of zero",
}
_OUTPUT_SHAPE = r"output\w*(shape|dim|size)\w*(\[\w+\])? =|[Oo]utput( tensor)? (shape|has|will have)"
_WORDS_FOR_VALUES = {"NaN": r"\bnan\b", "infinities": r"\binf", "": r"out of range|overflow|saturat"}


class Citation(NamedTuple):
    operator: str
    url: str
    quotes: list[str]


def basis_of(case: Case, result: Result) -> str:
    if case.expected is None:
        return "The model breaks a type constraint, so it must be refused."
    if (cause := result.diagnosis and result.diagnosis.cause) and cause.mechanism is Mechanism.TRUSTS_A_SHAPE:
        return _WRONG_SHAPE
    is_vendors = not set(case.ops).isdisjoint(vendor_operators())
    is_valid = _IS_DOCUMENTED if is_vendors else _IS_VALID
    if result.only_with_optimizer and result.verdict.fails():
        basis = f"{is_valid} {_OPTIMISER}"
    else:
        basis = _BASES.get(result.verdict, is_valid)
    return f"{basis} {_RESTATED}" if is_vendors else basis


def citations(case: Case, diagnosis: Diagnosis) -> list[Citation]:
    """Quotes what each schema says of the failure's needs or, failing that, one node's definition."""
    try:
        nodes = {node.signature: node for node in load_model(case.model).walk() if node.op in diagnosis.ops}
    except (ModelError, Unsupported):
        return []
    found = []
    for signature, node in list(nodes.items())[:_MOST_NODES]:
        quotes = dict.fromkeys(map(_as_markdown, _quotes(node, diagnosis, is_alone=len(nodes) == 1)))
        found.append(Citation(str(signature), _url_of(signature), list(quotes)))
    return found


def inferred_shapes(case: Case) -> str:
    """It is a second opinion on a shape, which a maintainer will ask for whether or not it agrees."""
    model = deepcopy(case.model)
    model.graph.ClearField("output")
    shapes = {name: shape for name, shape in inferred_extents(model).items() if name in case.output_names}
    known = (name for name, shape in shapes.items() if all(isinstance(extent, int) for extent in shape))
    return ", ".join(f"{name}: {list(shapes[name])}" for name in known)


def _url_of(signature: Signature) -> str:
    if signature.definition is None:
        page = f"onnx_{signature.domain.replace('.', '')}_{signature.schema.name}"
        return f"https://onnx.ai/onnx/operators/{page}.html#{str(signature).lower()}"
    if signature.definition.in_default_domain:  # Only their schemas document these.
        return f"{_VENDORS_FILES}/onnxruntime/core/graph/contrib_ops/contrib_defs.cc"
    return f"{_VENDORS_FILES}/docs/ContribOperators.md#{signature.full_name}"


def _quotes(node: Node, diagnosis: Diagnosis, is_alone: bool) -> list[str]:
    if node.signature.definition:  # Its text is short, and its inputs and attributes have none of their own.
        return re.split(r"\n\s*\n", node.signature.schema.doc or "")
    quotes = [quote for need in diagnosis.needs for quote in _about(need, node)]
    if is_alone and diagnosis.symptom.verdict is Verdict.WRONG_SHAPE:
        quotes += _on_the_shape(node) or _on_blank_inputs(node)
    return list(_definition(node)) if is_alone and not quotes else quotes


def _about(need: Need, node: Node) -> Iterator[str]:
    schema = node.signature.schema
    described = {name: one.description for name, one in schema.attributes.items()}
    described |= {one.name: one.description for one in schema.inputs}
    if need.name in described:
        yield f"{need.name}: {' '.join(_on_the_value(described[need.name], need.value))}"
        yield from _sentences_with(rf"\b{re.escape(need.name)}\b", schema.doc)
        for name, text in described.items():  # Other settings may belong to this one, or to this choice.
            is_named_after_it = name.startswith(f"{need.name.removesuffix('s')}_")
            if name != need.name and (is_named_after_it or (len(need.value) > 2 and need.value in text)):
                yield f"{name}: {text}"
    elif need.trigger is Trigger.TYPE:
        yield from _sentences_with(rf"\b{re.escape(need.value.replace('_', ''))}\b", schema.doc)
    elif (
        words := _WORDS_FOR_VALUES[need.value]
        if need.trigger is Trigger.EXTREMES
        else _WORDS_FOR.get(need.trigger)
    ):
        yield from _sentences_with(words, "\n\n".join([schema.doc or "", *described.values()]))


def _on_the_shape(node: Node) -> list[str]:
    """Where a schema has a formula for each choice of an attribute, those for this node's are taken."""
    formulas = [one for one in _sentences(node.signature.schema.doc) if re.search(_OUTPUT_SHAPE, one)]
    choices = [value for value in node.attributes.values() if isinstance(value, str)]
    chosen = [one for one in formulas if any(choice in one for choice in choices)]
    return (chosen or formulas)[:_MOST_SENTENCES]


def _on_blank_inputs(node: Node) -> list[str]:
    """Gives what the text says of the optional inputs that the node leaves out."""
    schema = node.signature.schema
    blanks = (formal.name for formal, name in zip(schema.inputs, node.inputs, strict=False) if not name)
    patterns = (rf"\b{re.escape(name)}\b.*\b(ignored|omitted)\b" for name in blanks)
    return [sentence for pattern in patterns for sentence in _sentences_with(pattern, schema.doc)]


def _on_the_value(description: str, value: str) -> list[str]:
    """A description of many choices is cut down to the sentences from the one that names this choice."""
    sentences = _sentences(description)
    named = [n for n, sentence in enumerate(sentences) if len(value) > 2 and value in sentence]
    return sentences[named[-1] :] if named else sentences


def _definition(node: Node) -> Iterator[str]:
    schema = node.signature.schema
    yield " ".join(_sentences(schema.doc)[:_MOST_SENTENCES])
    for attribute in node.proto.attribute[:_MOST_SENTENCES]:
        if attribute.name in schema.attributes:
            yield f"{attribute.name}: {schema.attributes[attribute.name].description}"


def _sentences_with(pattern: str, text: str | None) -> list[str]:
    return [one for one in _sentences(text) if re.search(pattern, one, re.IGNORECASE)][:_MOST_SENTENCES]


def _sentences(text: str | None) -> list[str]:
    """A formula in a block of code counts as one."""
    parts = re.split(r"(?<=[a-z)`]\.)\s+(?=[A-Z])|\n\s*\n|\n\s*[*-] |```", text or "")
    return [" ".join(part.split()) for part in parts if part.strip()]


def _as_markdown(quote: str) -> str:
    plain = textwrap.shorten(quote.replace("`", "").replace("<br/>", " "), _LONGEST_QUOTE, placeholder=" ...")
    # Markdown would take these for emphasis and for tags.
    return re.sub(r"\w*<\w[^<>]*>+", r"`\g<0>`", plain.replace("*", r"\*"))
