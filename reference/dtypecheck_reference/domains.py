"""Lists the covered domains. An operator is a domain and a name, and an opset a version of each domain."""

from __future__ import annotations

from collections.abc import Iterable, Mapping
from functools import cache
from typing import TypeAlias

from onnx import OperatorSetIdProto, helper

ML, PREVIEW, TRAINING = "ai.onnx.ml", "ai.onnx.preview", "ai.onnx.preview.training"
MICROSOFT = "com.microsoft"  # It holds onnxruntime's own operators.
DEFAULT_DOMAINS = ("", "ai.onnx")

# Operator versions past these may mean something new, so they count as not covered.
NEWEST = {"": 29, ML: 5, PREVIEW: 1, TRAINING: 1, MICROSOFT: 1}

LEFT_OUT = {
    (
        TRAINING,
        "Gradient",
    ): "it differentiates the graph around it, and the spec gives no operator a derivative"
}

Opsets: TypeAlias = Mapping[str, int]  # by domain, with "" for the default one

_COLUMNS = {"": 2, ML: 3, TRAINING: 4}  # in onnx's table of its releases, which leaves one domain out
_PREVIEW_OPSET = 26  # what ONNX's tests of FlexAttention import beside it
_MICROSOFT_OPSET = 16  # the last in which LayerNormalization is onnxruntime's own


def domain_of(spelling: str) -> str:
    return "" if spelling in DEFAULT_DOMAINS else spelling


def full_name(domain: str, op_type: str) -> str:
    """Spells an operator as ONNX text does: `Add`, `ai.onnx.ml.Scaler`."""
    return f"{domain}.{op_type}" if domain_of(domain) else op_type


def imported(imports: Iterable[OperatorSetIdProto]) -> dict[str, int]:
    versions: dict[str, int] = {}
    for entry in imports:
        versions.setdefault(domain_of(entry.domain), entry.version)
    return versions


def as_opsets(opset: int | Opsets) -> Opsets:
    """A number stands for the default domain alone."""
    return {"": opset} if isinstance(opset, int) else opset


def first_opset(domain: str, version: int) -> int:
    """Returns the opset of the default domain with which that version of a domain was released."""
    if domain not in (ML, TRAINING):
        return {PREVIEW: _PREVIEW_OPSET, MICROSOFT: _MICROSOFT_OPSET}.get(domain, version)
    return _first_release(domain, version)[_COLUMNS[""]]


def first_ir_version(opset: int | Opsets) -> int:
    opsets = [("", _PREVIEW_OPSET) if entry[0] == PREVIEW else entry for entry in as_opsets(opset).items()]
    return max((_first_release(*entry)[1] for entry in opsets if entry[0] in _COLUMNS), default=3)


@cache
def _first_release(domain: str, version: int) -> tuple[int, ...]:
    column, rows = _COLUMNS[domain], [(0, *row[1:]) for row in helper.VERSION_TABLE]
    return next((row for row in rows if column < len(row) and row[column] >= version), rows[-1])
