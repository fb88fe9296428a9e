"""One element of one case for the page: its inputs, what is allowed, and what each column gave, with bits."""

from __future__ import annotations

from collections.abc import Sequence
from contextlib import suppress
from typing import Any, NamedTuple, TypeAlias

import numpy as np

from dtypecheck_generators import Case, build_case
from dtypecheck_reference.allowed import Allowance
from dtypecheck_reference.dtypes import STRING, Array, at, dtype_of
from dtypecheck_reference.nesting import names_in
from dtypecheck_reference.tensors import Value, bits_of

from ..judging.describe import allowed_text, element_text, type_text
from ..judging.trial import pointwise_operators
from ..judging.verdicts import Verdict
from ..runs import Result
from ..runs.identity import explanation
from ..support.nested import flattened
from ..support.text import printable
from ..terminal.results import next_command
from .columns import Column

Json: TypeAlias = dict[str, Any]

MOST_INPUTS, MOST_ELEMENTS = 6, 6
_LONGEST_TEXT = 600


class Spot(NamedTuple):
    """An element of the outputs."""

    tensor: int  # among them all, with sequences laid flat
    place: tuple[int, ...]
    name: str


def example_of(result: Result, column: Column, columns: Sequence[Column]) -> Json:
    case = _rebuilt(result, column.run.about.seed)
    outputs = column.run.expected(result.case)
    expected = flattened(outputs or ())
    spot = _spot(result, case, expected)
    example: Json = {"id": text(result.id), "ops": text(", ".join(result.case.ops))}
    witness = result.witness
    if case:
        shape = expected[spot.tensor].shape if spot and pointwise_operators().issuperset(case.ops) else None
        operands = list(_run_of(case, spot).operands.items())
        example["inputs"] = [_input(*operand, spot, shape) for operand in operands[:MOST_INPUTS]]
        example["moreInputs"] = len(operands[MOST_INPUTS:])
    elif witness:
        example["inputText"] = text(witness.inputs)
    if spot:
        example["at"] = text(f"{spot.name}{list(spot.place) if spot.place else ''}")
        example["allowed"] = stored = _element(expected[spot.tensor], spot.place)
        if witness and witness.output:
            example["allowed"][0] = text(witness.allowed)
        elif case:
            allowance: Allowance = flattened(case.all_expected)[spot.tensor]
            # The interpreter may have changed its answer since the run.
            if _holds(allowance.value, spot.place) and _element(allowance.value, spot.place) == stored:
                example["allowed"][0] = text(allowed_text(allowance, spot.place))
    elif witness and witness.output:
        example["allowed"] = [text(witness.allowed)]
    elif outputs is not None:
        example["allowed"] = [", ".join(map(type_text, outputs))]
    elif result.case.suite == "invalid":
        example["allowed"] = ["a refusal"]
    example["answers"] = [_answer(other, result, spot, expected) for other in columns]
    return example


def text(words: str) -> str:
    return printable(words, _LONGEST_TEXT)


def _rebuilt(result: Result, seed: int) -> Case | None:
    """Run files hold no inputs. None unless this version builds the very case that was run."""
    if result.verdict is not Verdict.UNSUPPORTED and result.case.packed_expected is not None:
        with suppress(Exception):  # the page can do without, whatever kept the case from being built
            case = build_case(result.id, seed)
            return case if case.digest == result.case.digest else None
    return None


def _spot(result: Result, case: Case | None, expected: Sequence[Array]) -> Spot | None:
    """The element that decided the verdict or, where none did, the first."""
    witness = result.witness
    names = [witness.output if witness and witness.output else "output"]
    if case:
        outputs = zip(case.all_output_names, case.all_expected, strict=True)
        names = [name for output in outputs for name in names_in(*output)]
    if len(names) != len(expected):
        return None
    if not (witness and witness.output):
        filled = (n for n, tensor in enumerate(expected) if tensor.size)
        return next((Spot(n, (0,) * expected[n].ndim, names[n]) for n in filled), None)
    if witness.output not in names or result.verdict in (Verdict.WRONG_DTYPE, Verdict.WRONG_SHAPE):
        return None
    number = names.index(witness.output)
    return Spot(number, witness.index, witness.output) if _holds(expected[number], witness.index) else None


def _run_of(case: Case, spot: Spot | None) -> Case:
    owners = [run for run in case.runs for _ in flattened(run.expected or ())]
    return owners[spot.tensor] if spot else case


def _holds(tensor: Array, place: tuple[int, ...]) -> bool:
    return len(place) == tensor.ndim and all(0 <= n < end for n, end in zip(place, tensor.shape, strict=True))


def _input(name: str, value: Value, spot: Spot | None, shape: tuple[int, ...] | None) -> Json:
    """With the output's `shape`, the one element that led to the spot; otherwise the first few."""
    found: Json = {"name": text(name), "type": type_text(value), "elements": []}
    if not isinstance(value, np.ndarray):
        return found
    if spot and shape is not None:
        with suppress(ValueError):
            return found | {"elements": [_element(np.broadcast_to(value, shape), spot.place)]}
    first = np.asarray(value.flat[:MOST_ELEMENTS])
    elements = [_element(first, (position,)) for position in range(first.size)]
    return found | {"elements": elements, "more": value.size - first.size}


def _answer(column: Column, chosen: Result, spot: Spot | None, expected: Sequence[Array]) -> Json | None:
    result = column.run.result(chosen.id, column.backend.label)
    if result is None:
        return None
    answer: Json = {"verdict": result.verdict, "cause": text(result.cause), "detail": text(result.detail)}
    outputs, witness = column.run.outputs(result), result.witness
    actual = flattened(outputs or ())
    if result.case.digest != chosen.case.digest:
        answer["value"] = ["had other inputs"]
    elif spot and len(actual) == len(expected) and actual[spot.tensor].shape == expected[spot.tensor].shape:
        answer["value"] = _element(actual[spot.tensor], spot.place)
        if witness and (witness.output, witness.index) == (spot.name, spot.place):
            answer["detail"] = text(explanation(result))
    elif witness and witness.output:
        answer["value"] = [text(witness.actual)]
    elif outputs is not None:
        answer["value"] = [text(", ".join(map(type_text, outputs)))]
    answer["only"] = result.condition
    answer["standing"] = column.assessment.baseline and column.assessment.standing(result)
    if result.verdict is not Verdict.PASS:
        answer["command"] = next_command(result, column.run.about.seed)
    return {key: value for key, value in answer.items() if value}


def _element(tensor: Array, place: tuple[int, ...]) -> list[str]:
    """Its text, its dtype and its bits in hex; a complex number has two patterns, a string none."""
    dtype, element = dtype_of(tensor), np.asarray(tensor[at(*place, ...)])
    parts = (
        [] if dtype is STRING else [element.real, element.imag] if element.dtype.kind == "c" else [element]
    )
    return [text(element_text(tensor, place)), dtype.name, *(f"{int(bits_of(part)):x}" for part in parts)]
