"""Reads the coverage of the matrix off models that were really built. Invalid cases never count."""

from __future__ import annotations

import math
from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import NamedTuple

from dtypecheck_reference.graphs.loading import load_model
from dtypecheck_reference.signatures import Signature, operator_versions, signature_of

from .cases import Question
from .catalog import Selection
from .notes import Notes
from .recipes.calls import calls_of
from .suites.combinations import all_combinations, combinations, signatures_of, why_unreachable


class Cell(NamedTuple):
    op: str
    variable: str
    dtype: str  # or a map's type, such as `map.int64.float32`


@dataclass
class Coverage:
    """Holds the cells of each selected operator's newest version."""

    covered: list[Cell] = field(default_factory=list)
    unreachable: dict[Cell, str] = field(default_factory=dict)  # no valid model has it, and why
    missing: list[Cell] = field(default_factory=list)

    @property
    def total(self) -> int:
        return len(self.covered) + len(self.unreachable) + len(self.missing)


def coverage(selection: Selection) -> Coverage:
    result = Coverage()
    for op in selection.operators:
        versions = operator_versions()[op]
        newest = selection.opset if isinstance(selection.opset, int) else math.inf
        in_force = [v for v in versions if signature_of(op, v).first_opset <= newest]
        if not in_force or op in selection.exclude_ops:
            continue
        cells = [
            cell
            for cell in _cells(signature_of(op, in_force[-1]))
            if selection.has_any_dtype(dtypes := cell.dtype.split("."))
            and set(dtypes).isdisjoint(selection.exclude_dtypes)
        ]
        signatures = signatures_of(op, selection.opset)
        built = _built_cells(signatures, set(cells))
        for cell in cells:
            if cell in built:
                result.covered.append(cell)
            elif signatures and (reason := _why_no_model(signatures[-1], cell)):
                result.unreachable[cell] = reason
            else:
                result.missing.append(cell)
    return result


def _cells(signature: Signature) -> list[Cell]:
    variables = {constraint.type_param_str for constraint in signature.schema.type_constraints}
    return [
        Cell(signature.op, variable, str(kind))
        for variable, kinds in signature.constraints.items()
        for kind in kinds
        if variable in variables and (kind.is_tensor or kind.key)
    ]


def _built_cells(signatures: tuple[Signature, ...], wanted: set[Cell]) -> set[Cell]:
    built: set[Cell] = set()
    for signature in reversed(signatures):
        for op in combinations(signature).values() if wanted - built else ():
            hoped = {Cell(op.name, variable, str(kind)) for variable, kind in op.types.items()} & wanted
            for call in calls_of(op):
                if hoped <= built:
                    break
                built.update(_cells_in(call.question(next(iter(call.form.values), "ordinary"), 0, Notes())))
    return built


def _cells_in(question: Question) -> Iterator[Cell]:
    graph = load_model(question.model)
    types = {
        name: str(tensor.dtype).replace("object", "string") for name, tensor in graph.initializers.items()
    }
    types |= {port.name: str(port.type) for port in (*graph.inputs, *graph.outputs)}
    node = graph.nodes[-1]
    for names, parameter in ((node.inputs, node.signature.input), (node.outputs, node.signature.output)):
        yield from (Cell(node.op, parameter(n).variable, types[name]) for n, name in enumerate(names) if name)


def _why_no_model(signature: Signature, cell: Cell) -> str | None:
    having = (op for op in all_combinations(signature) if str(op.types.get(cell.variable)) == cell.dtype)
    reasons = [why_unreachable(op) for op in having]
    return reasons[0] if reasons and all(reasons) else None
