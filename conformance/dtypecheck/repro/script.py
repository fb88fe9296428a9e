"""repro.py: needs only numpy, onnx and the runtime; exits 1 while the fault is there, and 0 after."""

from __future__ import annotations

import re
from dataclasses import dataclass, replace
from typing import Any

import jinja2
import numpy as np
import onnx
import onnx.parser

from dtypecheck_generators import Case
from dtypecheck_reference.allowed import Allowance, Tier
from dtypecheck_reference.dtypes import Array, dtype_named, dtype_of
from dtypecheck_reference.errors import ModelError, Unsupported
from dtypecheck_reference.interpreter import evaluate
from dtypecheck_reference.model import load_model

from ..backends import Backend
from ..judging.elements import Grade, grade, inside
from ..judging.trial import Trial, try_case
from ..judging.verdicts import Verdict
from ..support.nested import flattened
from ..support.text import markdown_code, printable
from . import literals
from .shrinking import same_fault

_LONGEST_MODEL = 20_000
_MOST_CHECKED = 16
TEMPLATES = jinja2.Environment(
    loader=jinja2.PackageLoader(__package__),
    trim_blocks=True,
    lstrip_blocks=True,
    keep_trailing_newline=True,
    undefined=jinja2.StrictUndefined,
)
TEMPLATES.filters |= {"literal": ascii, "comment": literals.comment, "code": markdown_code}
TEMPLATES.tests["matching"] = lambda text, pattern: re.search(pattern, text)


@dataclass(frozen=True)
class Probe:
    """What the script compares: one of the flattened outputs, and in it the elements at `places`."""

    position: int
    dtype: str
    shape: tuple[int, ...]
    places: list[int]
    want: str
    low: str = ""
    high: str = ""
    read_as: str = ""  # text is compared as the number that it spells


def model_text(case: Case) -> str:
    try:
        text = onnx.printer.to_text(case.model)
    except (UnicodeDecodeError, RuntimeError):
        return "(onnx cannot print this model)"
    head, _, rest = text.partition(">")
    return (
        re.sub(r',? *producer_name: "[^"]*"', "", " ".join(head.split())).replace("< ", "<")
        + ">"
        + rest.rstrip()
    )


def script_for(case: Case, trial: Trial, backend: Backend) -> str:
    spec, judgement = backend.spec, trial.judgement
    is_large = any(tensor.size > literals.MOST_ELEMENTS for tensor in flattened(case.feeds.values()))
    outputs = flattened(case.expected or ())
    tensors = [*flattened(case.feeds.values()), *(allowance.value for allowance in outputs)]
    ports = [*load_model(case.model).outputs]
    dtypes = {*map(dtype_of, tensors), *(port.type.dtype for port in ports if port.type)}
    return TEMPLATES.get_template("repro.py.j2").render(
        title=printable(f"{spec.name} {backend.info.version}: {judgement.verdict}. {judgement.detail}", 300),
        requirements=requirements(backend),
        model=_model_source(case, trial, backend),
        feeds=None
        if is_large
        else {name: literals.value_source(value) for name, value in case.feeds.items()},
        feed_names=[port.name for port in case.model.graph.input if port.name in case.feeds],
        runtime=spec.runtime,
        options={key: value for key, value in spec.options if key not in ("python", "memory")},
        narrow=any(map(literals.is_narrow, dtypes)),
        is_invalid=case.expected is None,
        may_die=judgement.verdict in (Verdict.CRASH, Verdict.TIMEOUT, Verdict.UNSPECIFIED)
        and trial.outputs is None,
        timeout=int(backend.timeout) + 30,
        count=len(outputs),
        probe=_probe(outputs, trial),
    )


def requirements(backend: Backend) -> list[str]:
    runtime, version = backend.spec.runtime, backend.info.version
    if runtime.node_script:
        return ["numpy", "onnx"]
    known = backend.info.packages
    pinned = [f"{name}=={known.get(name, version)}" for name in runtime.packages]
    is_old = known.get("numpy", "2").startswith("1.") and bool(backend.spec.version)
    needs = [
        *pinned,
        *(one for one in runtime.also_needs if "==" in one),
        "numpy<2" if is_old else "numpy",
        "onnx",
    ]
    return list({re.split("[=<]", one)[0]: one for one in reversed(needs)}.values())[::-1]


def _model_source(case: Case, trial: Trial, backend: Backend) -> str:
    """Text where that keeps the fault: it has no `raw_data`, and none of the narrowest types."""
    if len(case.model_bytes) > _LONGEST_MODEL:
        return 'model = onnx.load(Path(__file__).with_name("model.onnx"))'
    text = model_text(case)
    source = literals.text_source(text)
    if source and _keeps_the_fault(text, case, trial, backend):
        return f"model = {source}"
    return f"{literals.comment(text)}\nmodel = {literals.bytes_source(case.model)}"


def _keeps_the_fault(text: str, case: Case, trial: Trial, backend: Backend) -> bool:
    try:
        parsed = onnx.parser.parse_model(text)
        answers = flattened(evaluate(load_model(parsed), case.feeds)) if case.expected is not None else []
    except (onnx.parser.ParseError, ModelError, Unsupported, ValueError, RuntimeError, IndexError):
        return False
    pairs = zip(flattened(case.expected or ()), answers, strict=False)
    same_answers = all(
        (a.dtype, a.shape) == (b.dtype, b.shape) and not grade(Allowance(a.value), b.value).any()
        for a, b in pairs
    )
    return same_answers and same_fault(
        trial.judgement, try_case(replace(case, model=parsed), backend, confirm=False).judgement
    )


def _probe(expected: list[Allowance], trial: Trial) -> Probe | None:
    """Of the output that is furthest off. With no outputs to go by, of the first."""
    if not expected:
        return None
    grades = [_grades(*pair) for pair in zip(expected, flattened(trial.outputs or ()), strict=False)]
    position = max(range(len(grades)), key=lambda n: grades[n].max(initial=0), default=0)
    allowance = expected[position]
    actual: Any = flattened(trial.outputs or ())[position] if grades else None
    if grades and grades[position].shape == allowance.shape and grades[position].any():
        chosen = grades[position] == grades[position].max()
    else:
        chosen, actual = np.ones(allowance.shape, np.bool_), None
        chosen = chosen if allowance.open_codes is None else allowance.open_codes == 0
    places = np.flatnonzero(chosen)[:_MOST_CHECKED]
    number = allowance.number or allowance
    probe = Probe(
        position, str(allowance.value.dtype), allowance.shape, places.tolist(), _at(number.value, places)
    )
    if allowance.number is not None:
        probe = replace(
            probe,
            read_as=literals.dtype_source(dtype_named("float64") if number.dtype.is_float else number.dtype),
        )
    if number.bands is None:
        return probe
    # Once it is fixed a result may still be imprecise, unless that is the fault or hides it.
    band = number.bands[Tier.IMPRECISE]
    if actual is not None and number is allowance and inside(actual, band).reshape(-1)[places].any():
        band = number.bands[Tier.PASS]
    low, high = (_at(np.broadcast_to(end, number.shape), places) for end in band)
    return replace(probe, low=low, high=high)


def _grades(allowance: Allowance, actual: Array) -> Array:
    if (dtype_of(actual), actual.shape) != (allowance.dtype, allowance.shape):
        return np.full((1,) * (actual.ndim + allowance.value.ndim + 1), Grade.WRONG + 1)
    return grade(allowance, actual)


def _at(tensor: Array, places: Array) -> str:
    return literals.array_source(tensor.reshape(-1)[places])
