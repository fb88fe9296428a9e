"""Shows one element of one case on the page: its inputs, what is allowed, and what each column gave."""

from __future__ import annotations

import sys
from collections.abc import Mapping, Sequence
from contextlib import suppress
from typing import Any, NamedTuple, TypeAlias

import numpy as np

from dtypecheck_generators import Case
from dtypecheck_reference.allowed import Allowance
from dtypecheck_reference.dtypes import STRING, Array, at, dtype_of
from dtypecheck_reference.graphs.loading import load_model
from dtypecheck_reference.interpreter.traits import operators_with
from dtypecheck_reference.nesting import names_in
from dtypecheck_reference.tensors import Value, bits_of
from dtypecheck_reference.traits import Trait

from ..findings.describing import node_text
from ..judging.outputs.text import allowed_text, element_text, type_text
from ..judging.verdicts import Verdict
from ..runs import Result
from ..runs.answers import rebuilt
from ..support.nested import flattened
from ..support.text import printable
from ..terminal.results import next_command
from .columns import Column

Json: TypeAlias = dict[str, Any]

MOST_INPUTS, MOST_NODES = 16, 16
MOST_ELEMENTS = 6  # of an input that is not shown whole
MOST_SHOWN_WHOLE = 128
MOST_READ = 2**16  # elements; of larger outputs the page shows the text that the run stored
_LONGEST_TEXT = 600


class OutputElement(NamedTuple):
    """Locates an element of the outputs."""

    tensor: int  # among them all, with sequences laid flat
    place: tuple[int, ...]
    name: str


def example_of(case_id: str, columns: Mapping[Column, str], rebuild: bool) -> Json:
    """Each column comes with what `-b` takes to ask it.

    `rebuild` asks for the nodes and inputs, which takes building the case again: run files hold neither.
    """
    answers = [(column, column.run.result(case_id, column.backend.label)) for column in columns]
    column, result = max(((one, found) for one, found in answers if found), key=lambda pair: _weight(pair[1]))
    case = _rebuilt(result, column.run.about.seed) if rebuild else None
    witness = result.witness
    has_element = result.verdict is Verdict.PASS or (witness and witness.output)
    is_read = case or (has_element and result.elements <= MOST_READ)
    outputs = column.run.expected(result.case) if is_read else None
    expected = flattened(outputs or ())
    spot = _shown_element(result, case, expected)
    example: Json = {"id": text(result.id), "ops": text(", ".join(result.case.ops))}
    if case:
        shape = (
            expected[spot.tensor].shape
            if spot and operators_with(Trait.ELEMENTWISE).issuperset(case.ops)
            else None
        )
        operands = [one for operand in _run_of(case, spot).operands.items() for one in _parts(*operand)]
        example["nodes"] = _nodes(case)
        example["inputs"] = [_input(*operand, spot, shape) for operand in operands[:MOST_INPUTS]]
        example["moreInputs"] = len(operands[MOST_INPUTS:])
    elif witness:
        example["inputText"] = text(witness.inputs)
    if spot:
        example["at"] = _place_text(spot.name, spot.place)
        example["allowed"] = stored = _element(expected[spot.tensor], spot.place)
        if witness and witness.output:
            example["allowed"][0] = text(witness.allowed)
        elif case:
            allowance: Allowance = flattened(case.all_expected)[spot.tensor]
            # The interpreter may have changed its answer since the run.
            if _holds(allowance.value, spot.place) and _element(allowance.value, spot.place) == stored:
                example["allowed"][0] = text(allowed_text(allowance, spot.place))
    elif witness and witness.output:
        example |= {"at": _place_text(witness.output, witness.index), "allowed": [text(witness.allowed)]}
    elif outputs is not None:
        example["allowed"] = [", ".join(map(type_text, outputs))]
    elif result.case.suite == "invalid":
        example["allowed"] = ["a refusal"]
    example["answers"] = [
        found and _answer(one, found, result, spot, expected) | _command(found, columns[one], one)
        for one, found in answers
    ]
    return example


def _weight(result: Result) -> tuple[bool, bool, int]:
    """The example is about the element that is most wrong."""
    has_element = bool(result.witness and result.witness.output)
    return has_element, result.verdict is not Verdict.UNSUPPORTED, result.verdict.severity


def _place_text(output: str, place: tuple[int, ...]) -> str:
    return text(f"{output}{list(place) if place else ''}")


def text(words: str) -> str:
    return printable(words, _LONGEST_TEXT)


def _rebuilt(result: Result, seed: int) -> Case | None:
    if result.elements <= MOST_READ:
        with suppress(Exception):  # the page can do without, whatever kept the case from being built
            return rebuilt(result.case, seed)
    return None


def _shown_element(result: Result, case: Case | None, expected: Sequence[Array]) -> OutputElement | None:
    """Finds the element that decided the verdict or, of a pass, the first."""
    witness = result.witness
    names = [witness.output if witness and witness.output else "output"]
    if case:
        outputs = zip(case.all_output_names, case.all_expected, strict=True)
        names = [name for output in outputs for name in names_in(*output)]
    if len(names) != len(expected):
        return None
    if not (witness and witness.output):
        if result.verdict is not Verdict.PASS:
            return None
        filled = (n for n, tensor in enumerate(expected) if tensor.size)
        return next((OutputElement(n, (0,) * expected[n].ndim, names[n]) for n in filled), None)
    if witness.output not in names or result.verdict in (Verdict.WRONG_DTYPE, Verdict.WRONG_SHAPE):
        return None
    number = names.index(witness.output)
    return (
        OutputElement(number, witness.index, witness.output)
        if _holds(expected[number], witness.index)
        else None
    )


def _run_of(case: Case, spot: OutputElement | None) -> Case:
    owners = [run for run in case.runs for _ in flattened(run.expected or ())]
    return owners[spot.tensor] if spot else case


def _holds(tensor: Array, place: tuple[int, ...]) -> bool:
    return len(place) == tensor.ndim and all(0 <= n < end for n, end in zip(place, tensor.shape, strict=True))


def _nodes(case: Case) -> list[str]:
    """Lists the nodes with their attributes, except those that only store an input."""
    operands = case.operands.keys()
    nodes = [node for node in load_model(case.model).nodes if operands.isdisjoint(node.outputs)]
    rest = [f"and {len(nodes) - MOST_NODES:,} more"] if len(nodes) > MOST_NODES else []
    return [*(text(node_text(node)) for node in nodes[:MOST_NODES]), *rest]


def _parts(name: str, value: Value) -> list[tuple[str, Value]]:
    """Lays a sequence or a map flat. An empty one stays as it is, so that it is shown."""
    return list(zip(names_in(name, value), flattened([value]), strict=True)) or [(name, value)]


def _input(name: str, value: Value, spot: OutputElement | None, shape: tuple[int, ...] | None) -> Json:
    """Shows a small input whole, and the start of a large one.

    With the output's `shape`, it gives the bits of the element behind `spot`.
    """
    found: Json = {"name": text(name), "type": type_text(value), "elements": []}
    if not isinstance(value, np.ndarray):
        return found
    if value.ndim and 0 < value.size <= MOST_SHOWN_WHOLE:
        found["lines"] = _lines(value)
    if spot and shape is not None:
        with suppress(ValueError):
            return found | {"elements": [_element(np.broadcast_to(value, shape), spot.place)]}
    if "lines" in found:
        return found
    first = np.asarray(value.flat[:MOST_ELEMENTS])
    elements = [_element(first, (position,)) for position in range(first.size)]
    return found | {"elements": elements, "more": value.size - first.size}


def _lines(tensor: Array) -> list[str]:
    flat = tensor.reshape(-1)
    words = [printable(element_text(flat, (position,))) for position in range(flat.size)]
    whole = np.array2string(
        np.arange(flat.size).reshape(tensor.shape),
        max_line_width=sys.maxsize,
        separator=", ",
        formatter={"int": lambda position: words[position]},
        threshold=MOST_SHOWN_WHOLE,
    )
    return list(filter(None, whole.splitlines()))


def _answer(
    column: Column, result: Result, chosen: Result, spot: OutputElement | None, expected: Sequence[Array]
) -> Json:
    """A value stands beside a verdict other than a pass only if it is the value that earned it."""
    answer: Json = {"verdict": result.verdict, "cause": text(result.cause), "detail": text(result.detail)}
    witness = result.witness
    if result.case.digest != chosen.case.digest:
        answer["value"] = ["had other inputs"]
    elif result.verdict is Verdict.PASS:
        answer["value"] = spot and _given(column, result, spot, expected)
    elif witness and witness.output and _subject(result) == _subject(chosen):
        answer["value"] = (spot and _given(column, result, spot, expected)) or [text(witness.actual)]
        answer["detail"] = text(result.explanation)
    answer["only"] = result.condition
    answer["standing"] = column.assessment.baseline and column.assessment.standing(result)
    return {key: value for key, value in answer.items() if value}


def _command(result: Result, backend: str, column: Column) -> Json:
    if result.verdict is Verdict.PASS:
        return {}
    return {"command": next_command(result._replace(backend=backend), column.run.about.seed)}


def _subject(result: Result) -> object:
    """Returns the element that the result's witness is about, with what is allowed for it."""
    witness = result.witness
    return witness and (witness.output, witness.index, witness.allowed)


def _given(
    column: Column, result: Result, spot: OutputElement, expected: Sequence[Array]
) -> list[str] | None:
    actual = flattened(column.run.outputs(result) or ())
    if len(actual) != len(expected) or actual[spot.tensor].shape != expected[spot.tensor].shape:
        return None
    return _element(actual[spot.tensor], spot.place)


def _element(tensor: Array, place: tuple[int, ...]) -> list[str]:
    """Returns an element's text, dtype and bits in hex. A complex number has two patterns, a string none."""
    dtype, element = dtype_of(tensor), np.asarray(tensor[at(*place, ...)])
    parts = (
        [] if dtype is STRING else [element.real, element.imag] if element.dtype.kind == "c" else [element]
    )
    return [text(element_text(tensor, place)), dtype.name, *(f"{int(bits_of(part)):x}" for part in parts)]
