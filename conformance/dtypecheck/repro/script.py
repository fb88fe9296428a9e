"""Writes repro.py, which needs only numpy, onnx and the runtime.

The script exits with 0 if the result is right, with 1 for the fault, and otherwise with 125.
"""

from __future__ import annotations

import json
import re
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

import jinja2
import onnx
import onnx.parser

from dtypecheck_generators import Case
from dtypecheck_reference.allowed import Allowance
from dtypecheck_reference.errors import ModelError, Unsupported
from dtypecheck_reference.feeds import type_of
from dtypecheck_reference.graphs.loading import load_model
from dtypecheck_reference.interpreter import evaluate
from dtypecheck_reference.tensors import Value

from ..backends import Backend
from ..backends.exits import alike_exits
from ..backends.installing.environments import environment_for
from ..backends.installing.installers import pins_in
from ..backends.installing.requirements import name_in
from ..backends.outcomes import Outcome, Status
from ..backends.saved import FOLDER
from ..findings.symptoms import symptom_of
from ..judging.asking.trial import Trial, try_once
from ..judging.outputs.elements import grade
from ..judging.verdicts import Verdict
from ..support.nested import flattened
from ..support.text import markdown_code, printable
from . import literals
from .criteria import criteria_for
from .own_files import name_and_version, own_file
from .rewrites import rewrite_script
from .runners import runner_for, without_paths

_LONGEST_MODEL = 20_000
_MOST_INLINE_CASES = 4
_WORDS_OF_AN_ERROR = 8
TEMPLATES = jinja2.Environment(
    loader=jinja2.PackageLoader(__package__),
    trim_blocks=True,
    lstrip_blocks=True,
    keep_trailing_newline=True,
    undefined=jinja2.StrictUndefined,
)
TEMPLATES.filters |= {"literal": ascii, "comment": literals.comment, "code": markdown_code}
TEMPLATES.tests["matching"] = lambda text, pattern: re.search(pattern, text)


def model_text(case: Case) -> str:
    return text_of(case.model)


def text_of(model: onnx.ModelProto) -> str:
    try:
        text = onnx.printer.to_text(model)
    except (UnicodeDecodeError, RuntimeError):
        return "(onnx cannot print this model)"
    head, _, rest = text.partition(">")
    return (
        re.sub(r',? *producer_name: "[^"]*"', "", " ".join(head.split())).replace("< ", "<")
        + ">"
        + rest.rstrip()
    )


def script_files(
    case: Case, trial: Trial, backend: Backend, before: Sequence[Case] = (), folder: Path | None = None
) -> dict[str, str]:
    """Returns the texts of the script and of the files beside it, by name.

    What is too large for the script is read from those files, and from the test folders.
    """
    if not backend.info.loads_files:
        case, *before = (replace(one, external=None) for one in (case, *before))
    spec, judgement, failure = backend.spec, trial.judgement, trial.failure
    criteria = None if case.expected is None else criteria_for(case, trial)
    is_large = criteria is not None and len(criteria.allowed) > literals.MOST_ELEMENTS
    rewrite = rewrite_script(case, trial, backend)
    cases = (case, *before, *filter(None, [case.twin]))
    runner = rewrite.runner if rewrite else runner_for(backend, cases, trial.optimize, case.threads)
    own, title = (
        own_file(backend, folder),
        f"{name_and_version(backend)}: {judgement.verdict}. {judgement.detail}",
    )
    is_inline = len(before) <= _MOST_INLINE_CASES
    is_death = failure is not None and failure.status in (Status.CRASHED, Status.TIMED_OUT)
    has_raised = not is_death and judgement.verdict is not Verdict.INVALID_MODEL
    script = TEMPLATES.get_template("repro.py.j2").render(
        title=printable(without_paths(title, backend), 300),
        requirements=requirements(backend, rewrite.requirements if rewrite else ()),
        rewrite=rewrite,
        witness=judgement.witness,
        model=_exact_source(case) if before or case.external else _model_source(case, trial, backend),
        runs=_runs_source(case),
        twin=case.twin and _call_source(case.twin, "twin/"),
        before=[_call_source(one, f"before_{n}/", is_inline) for n, one in enumerate(before)],
        runtime=spec.runtime,
        runner=runner,
        own=own,
        timeout=int(backend.timeout * 2) + 5,
        is_death=is_death,
        deaths=_deaths(failure, backend) if failure and is_death else None,
        words=_words(failure, backend)
        if failure and has_raised and judgement.verdict.fails(strict=True)
        else None,
        criteria=criteria,
        is_large=is_large,
    )
    files = {"repro.py": _without_repeated_imports(script), **runner.files, **(own.files if own else {})}
    return files | ({"allowed.json": json.dumps(criteria.allowed)} if criteria and is_large else {})


def _without_repeated_imports(script: str) -> str:
    seen = {"import onnx"}  # `import onnx.parser` covers this.
    lines = []
    for line in script.split("\n"):
        if line not in seen:
            lines.append(line)
        if re.fullmatch(r"(from [\w.]+ )?import [\w.]+( as \w+)?", line):
            seen.add(line)
    return "\n".join(lines)


def _deaths(failure: Outcome, backend: Backend) -> Sequence[int | str]:
    """Lists the ends of the script's child process that are this fault. An empty list allows any."""
    if failure.status is Status.TIMED_OUT:
        return ["hung"]
    on_windows = backend.info.platform.startswith("windows")
    return [] if failure.exit_code is None else alike_exits(failure.exit_code, on_windows=on_windows)


def _words(failure: Outcome, backend: Backend) -> list[str]:
    """Returns the last words of the message, since earlier ones tend to change with a build."""
    message = "" if failure.is_malformed else without_paths(failure.message, backend)
    message = re.sub(rf"\S*{FOLDER}\S*", "", message)  # The script has its files elsewhere.
    words = re.findall(r"\b[A-Za-z]{2,}\b", message)
    return words[-_WORDS_OF_AN_ERROR:]


def _call_source(case: Case, folder: str, is_inline: bool = True) -> str:
    """Writes the arguments of the script's `run`."""
    runs = ("{" + ", ".join(f"{n}: {v}" for n, v in run.items()) + "}" for run in _runs_source(case, folder))
    return ", ".join([_exact_source(case, folder, is_inline), *runs])


def _runs_source(case: Case, folder: str = "") -> list[dict[str, str]]:
    names = [port.name for port in case.model.graph.input if port.name in case.feeds]
    return [
        {
            ascii(name): _value_source(run.feeds[name], f"{folder}test_data_set_{number}/input_{n}.pb")
            for n, name in enumerate(names)
        }
        for number, run in enumerate(case.runs)
    ]


def _value_source(value: Value, path: str) -> str:
    kind = type_of(value)
    if (kind and kind.key) or all(tensor.size <= literals.MOST_ELEMENTS for tensor in flattened([value])):
        return literals.value_source(value)
    if isinstance(value, list):
        return f'onnx.numpy_helper.to_list(onnx.SequenceProto.FromString((HERE / "{path}").read_bytes()))'
    return f'onnx.numpy_helper.to_array(onnx.load_tensor(str(HERE / "{path}")))'


def requirements(backend: Backend, also: Sequence[str] = ()) -> list[str]:
    runtime, version = backend.spec.runtime, backend.info.version
    if not runtime.adapter:
        return ["numpy", "onnx"]
    known = backend.info.packages
    pinned = [f"{name}=={known.get(name, version)}" for name in runtime.packages]
    if (plugin := backend.spec.plugin) and plugin.package in known:
        pinned.append(f"{plugin.package}=={known[plugin.package]}")
    is_old = known.get("numpy", "2").startswith("1.") and bool(backend.spec.version)
    needs = [
        *pinned,
        *also,
        *_environment_pins(backend),
        "numpy<2" if is_old else "numpy",
        "onnx",
    ]
    return list({name_in(one): one for one in reversed(needs)}.values())[::-1]


def _environment_pins(backend: Backend) -> list[str]:
    """Pins a release's dependencies, unless the script has to add an onnx that they might hold back."""
    runtime, version = backend.spec.runtime, backend.spec.version
    pins = pins_in(environment_for(runtime, version)) if version else []
    return pins if "onnx" in map(name_in, pins) else []


def _model_source(case: Case, trial: Trial, backend: Backend) -> str:
    """Writes the model as text if that keeps the fault, and otherwise as its exact bytes.

    Text has no `raw_data`, and none of the narrowest types.
    """
    text = model_text(case) if len(case.model_bytes) <= _LONGEST_MODEL else ""
    source = text and literals.text_source(text)
    return source if source and _keeps_the_fault(text, case, trial, backend) else _exact_source(case)


def _exact_source(case: Case, folder: str = "", is_inline: bool = True) -> str:
    if case.external:
        return f'HERE / "{folder}model.onnx"'
    if len(case.model_bytes) > _LONGEST_MODEL or not is_inline:
        return f'onnx.load(str(HERE / "{folder}model.onnx"))'
    return literals.bytes_source(case.model, model_text(case))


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
    if not same_answers:
        return False
    return symptom_of(try_once(replace(case, model=parsed), backend)) == symptom_of(trial)
