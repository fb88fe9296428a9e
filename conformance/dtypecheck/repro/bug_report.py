"""report.md: one reduced case, with all that a maintainer needs to act on it."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Sequence

import numpy as np
from onnx import ModelProto

from dtypecheck_generators import Case
from dtypecheck_reference.dtypes import Array
from dtypecheck_reference.interpreter.operators import conventional
from dtypecheck_reference.nesting import names_in, tensors_in
from dtypecheck_reference.tensors import Value

from ..backends import Backend
from ..findings.grouping import Finding, phrase_for
from ..judging.asking.trial import Trial
from ..judging.diagnosis import Diagnosis, Trigger
from ..judging.outputs.text import element_text, type_text
from ..judging.results import Result
from ..judging.verdicts import Verdict
from ..support.machine import package_version
from ..support.text import listed, printable
from .literals import MOST_ELEMENTS
from .own_files import name_and_version
from .runners import without_paths
from .script import TEMPLATES, requirements, text_of
from .spec_basis import basis_of, citations, inferred_shapes

_MOST_LINES = 60
_LONGEST_LINE = 4000


def bug_report(case: Case, trial: Trial, result: Result, backend: Backend, origin: str) -> str:
    finding, info = Finding([result]), backend.info
    diagnosis, expected = finding.diagnosis, (trial.judged_as or case).all_expected
    needs = [phrase_for(need).replace("`", "") for need in diagnosis.needs]
    facts = {
        "Cause": result.cause,
        "Needs each of": "; ".join(needs),
        "Pass at fault": ", ".join(diagnosis.passes),
        "Only after": listed(result.before, 12),
        "With the optimiser off": {True: "right", False: "not right either", None: ""}[
            result.only_with_optimizer
        ],
        "With fixed shapes": "right" if diagnosis.names(Trigger.SYMBOLS) else "",
        "Platform": info.platform,
        "Versions": ", ".join(f"{name} {version}" for name, version in info.packages.items()),
        "Found by": f"dtypecheck {package_version('dtypecheck')} in {origin}",
    }
    values = {"Inputs": list(_inputs_of(case))}
    if trial.outputs is not None and case.expected is not None:
        values["Expected"] = list(_lines(case.all_output_names, map(conventional, expected)))
        values["Actual"] = list(_lines(case.all_output_names, trial.outputs))
    return TEMPLATES.get_template("report.md.j2").render(
        title=f"{finding.title} ({', '.join(diagnosis.dtypes)}): {result.verdict}",
        subtitle=_subtitle(diagnosis),
        backend=name_and_version(backend),
        detail=_headline(result),
        facts=facts,
        values={heading: "\n".join(lines) for heading, lines in values.items() if lines},
        log="\n".join(printable(line, 200) for line in without_paths(result.log, backend).splitlines()),
        requirements=requirements(backend),
        model=opening_of(case.model),
        rewritten=trial.rewritten and opening_of(trial.rewritten.model),
        basis=basis_of(case, result),
        inferred=inferred_shapes(case) if result.verdict is Verdict.WRONG_SHAPE else "",
        citations=citations(case, diagnosis),
    )


def _subtitle(diagnosis: Diagnosis) -> str:
    """Tells reports on the same operators apart."""
    needs = [
        phrase_for(need) for need in diagnosis.needs_beside_the_cause if need.trigger is not Trigger.CONSTANTS
    ]
    culprit = "".join(diagnosis.passes[:1])
    parts = [
        culprit,
        diagnosis.cause.text if diagnosis.cause else "",
        f"with {listed(needs, 3)}" if needs else "",
    ]
    return " ".join(filter(None, parts)).replace("`", "")


def _headline(result: Result) -> str:
    """The rule of the last node says nothing about a fault of the optimiser."""
    witness = result.witness
    is_about_an_element = witness and witness.output and result.verdict is Verdict.WRONG_VALUE
    return (
        witness.statement if witness and is_about_an_element and result.only_with_optimizer else result.detail
    )


def opening_of(model: ModelProto) -> str:
    return "\n".join(printable(line, _LONGEST_LINE) for line in text_of(model).split("\n")[:_MOST_LINES])


def _inputs_of(case: Case) -> Iterator[str]:
    """ONNX's text has the bits of narrow floats and not their values, so the constants are shown too."""
    constants = {name: value for name, value in case.operands.items() if name not in case.feeds}
    for number, run in enumerate(case.runs):
        names = [f"{name} (run {number + 1})" if number else name for name in run.feeds]
        yield from _lines(names, run.feeds.values())
    yield from _lines([f"{name} (constant)" for name in constants], constants.values())


def _lines(names: Sequence[str], values: Iterable[Value]) -> Iterator[str]:
    for name, value in zip(names, values, strict=False):
        parts = list(zip(names_in(name, value), tensors_in(value), strict=True))
        lines = [f"{label} = {type_text(tensor)} {_elements(tensor)}" for label, tensor in parts]
        yield from (printable(line, _LONGEST_LINE) for line in lines or [f"{name} = {type_text(value)}"])


def _elements(tensor: Array, index: tuple[int, ...] = ()) -> str:
    if tensor.size > MOST_ELEMENTS:
        return "(too large to show; see the test folder)"
    if len(index) == np.ndim(tensor):
        return element_text(tensor, index)
    count = tensor.shape[len(index)] if tensor.size else 0
    return f"[{', '.join(_elements(tensor, (*index, place)) for place in range(count))}]"
