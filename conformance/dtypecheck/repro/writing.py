"""The folder that `repro` writes: the script, the ONNX test folder and a bug report."""

from __future__ import annotations

import re
import shutil
import textwrap
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from os import PathLike
from pathlib import Path

from onnx import ModelProto

from dtypecheck_generators import Case, build_case
from dtypecheck_reference.errors import ModelError
from dtypecheck_reference.graphs.loading import load_model
from dtypecheck_reference.interpreter.operators import OPERATORS
from dtypecheck_reference.signatures import Signature

from ..backends import Backend, BackendSpec
from ..judging.examining import result_of
from ..judging.results import Result
from ..judging.verdicts import Judgement, Verdict
from ..models.checking.check import CheckedModel
from ..runner.exporting import write_case
from ..support.defaults import DEFAULT_TIMEOUT
from ..support.errors import UsageError
from ..support.files import check_writable, replacing
from ..support.machine import package_version
from ..support.text import listed, printable
from .culprits import passes_at_fault
from .leads import lead_from, lead_in, smallest_fault
from .own_files import name_and_version
from .runners import without_paths
from .script import TEMPLATES, requirements, script_files, text_of
from .shrinking import needs_symbolic_shapes

DEFAULT_SECONDS = 60.0

_BASES = {
    Verdict.ACCEPTED_INVALID: "The model breaks a type constraint, so it must be refused.",
    Verdict.INVALID_MODEL: "The model is valid, and what the tool makes of it cannot take its place.",
    Verdict.WRONG_DTYPE: "The schema's type constraints fix the type of each output.",
    Verdict.WRONG_SHAPE: "The operator's text fixes the shape of each output.",
    Verdict.UNSPECIFIED: "The spec does not decide this result: a hazard to portability, not a violation.",
    Verdict.IMPRECISE: "The result is past dtypecheck's budget. The spec states none, so it is no violation.",
    Verdict.WRONG_VALUE: "The operator's text defines this result, and rounding cannot account for it.",
}
_IS_VALID = "The model is valid: the schemas allow these types and attributes."


@dataclass(frozen=True)
class Repro:
    folder: Path
    judgement: Judgement
    ops: tuple[str, ...]
    nodes: tuple[str, ...]  # of a user's model: where the fault was found
    result: Result | None = None  # the same judgement, as every command has it
    passes: tuple[str, ...] = ()  # of a rewriter: those at fault
    models: tuple[str, ...] = ()  # of a rewriter: the model before and after, as text
    needs_symbolic_shapes: bool = False


def repro(
    target: str | PathLike[str],
    backend: str,
    folder: str | PathLike[str],
    *,
    inputs: Sequence[str] = (),
    dims: Mapping[str, Sequence[int]] | None = None,
    seed: int = 0,
    timeout: float = DEFAULT_TIMEOUT,
    seconds: float = DEFAULT_SECONDS,
    after: Sequence[str] = (),
) -> Repro:
    """`target` is a case id, a model file or a test folder. Shrinking takes up to `seconds`.

    `after` has the ids of the cases that came before an unstable one.
    """
    spec, folder, path = BackendSpec.parse(backend), Path(folder), Path(target)
    if spec.name == "outputs":
        raise UsageError("repro has to ask the runtime itself, as with -b program,command=COMMAND.")
    source: CheckedModel | Case
    source = CheckedModel(path, inputs, dims, seed) if _is_a_path(path) else build_case(str(target), seed)
    _check_folder(folder, path)
    with Backend(spec, timeout=timeout) as worker:
        lead = (
            lead_in(source, worker)
            if isinstance(source, CheckedModel)
            else lead_from(source, after, seed, seconds > 0)
        )
        case, trial, before = smallest_fault(lead, worker, seconds)
        case = trial.asked or case
        result = result_of(case, str(spec), trial)
        if result.verdict is Verdict.SUITE_ERROR:
            raise RuntimeError(result.detail)
        origin = f"{target}, seed {seed}"
        if isinstance(source, CheckedModel):
            origin = f"{path.name}: {', '.join(lead.nodes) or 'the whole graph'}"
        passes = passes_at_fault(case, trial.judgement, worker)
        rewritten = trial.rewritten.model if trial.rewritten else None
        shown = tuple(map(_opening, (case.model, rewritten))) if rewritten else ()
        symbolic = not before and needs_symbolic_shapes(case, trial, worker)
        texts = script_files(case, trial, worker, before, folder)
        report = _report(case, result, worker, origin, passes, rewritten, symbolic)
        texts["report.md"] = without_paths(report, worker)
    try:
        _write_cases(case, before, seed, folder)
        _write_rewritten(rewritten, folder / "rewritten.onnx")
    except OSError as error:
        raise UsageError(f"Cannot write {folder}: {error.strerror}.") from error
    for name, text in texts.items():
        if (folder / name).resolve() == Path(spec.runtime.module):  # the copy in an earlier repro
            continue
        with replacing(folder / name) as fresh:
            fresh.write_text(text, encoding="utf-8", newline="\n")
    return Repro(folder, trial.judgement, case.ops, lead.nodes, result, passes, shown, symbolic)


def _write_cases(case: Case, before: Sequence[Case], seed: int, folder: Path) -> None:
    for old in [*folder.glob("before_*/case.json"), *folder.glob("twin/case.json")]:
        shutil.rmtree(old.parent)
    write_case(case, seed, folder)
    for number, earlier in enumerate(before):
        write_case(earlier, seed, folder / f"before_{number}")
    if case.twin:
        write_case(case.twin, seed, folder / "twin")


def _write_rewritten(model: ModelProto | None, path: Path) -> None:
    if model is not None:
        path.write_bytes(model.SerializeToString(deterministic=True))
    else:
        path.unlink(missing_ok=True)


def _opening(model: ModelProto) -> str:
    return "\n".join(printable(line, 200) for line in text_of(model).split("\n")[:40])


def _is_a_path(path: Path) -> bool:
    try:
        return path.exists() or path.suffix.lower() in (".onnx", ".onnxtxt")
    except OSError:  # a name that no file can have
        return False


def _check_folder(folder: Path, source: Path) -> None:
    """An earlier repro may be replaced; a model of the user's may not."""
    if (folder / "model.onnx").exists() and (
        not (folder / "case.json").exists() or folder.resolve() in (source.resolve(), source.resolve().parent)
    ):
        raise UsageError(f"{folder} holds a model.onnx that would be overwritten; give -o another folder.")
    check_writable(folder / "repro.py")


def _report(
    case: Case,
    result: Result,
    backend: Backend,
    origin: str,
    passes: Sequence[str],
    rewritten: ModelProto | None,
    symbolic: bool,
) -> str:
    witness, info = result.witness, backend.info
    facts = {
        "Input": witness and witness.inputs,
        "Allowed": witness and witness.allowed,
        "Actual": witness and witness.actual,
        "Likely cause": result.cause,
        "Pass at fault": ", ".join(passes),
        "Only after": listed(result.before, 12),
        "With the optimiser off": {True: "right", False: "the same", None: ""}[result.only_with_optimizer],
        "With fixed shapes": "right" * symbolic,
        "Platform": info.platform,
        "Versions": ", ".join(f"{name} {version}" for name, version in info.packages.items()),
        "Found by": f"dtypecheck {package_version('dtypecheck')} in {origin}",
    }
    return TEMPLATES.get_template("report.md.j2").render(
        title=f"{'+'.join(case.ops)} ({', '.join(case.dtypes)}): {result.verdict}",
        backend=name_and_version(backend),
        detail=result.detail,
        facts=facts,
        log="\n".join(printable(line, 200) for line in without_paths(result.log, backend).splitlines()),
        requirements=requirements(backend),
        model=_opening(case.model),
        rewritten=rewritten and _opening(rewritten),
        basis=_BASES.get(
            result.verdict, _IS_VALID if case.expected is not None else _BASES[Verdict.ACCEPTED_INVALID]
        ),
        operators=[_citation(signature) for signature in _signatures(case)],
    )


def _signatures(case: Case) -> list[Signature]:
    try:
        return list(dict.fromkeys(node.signature for node in load_model(case.model).walk()))[:12]
    except ModelError:
        return []


def _citation(signature: Signature) -> tuple[str, str, str]:
    url = f"https://onnx.ai/onnx/operators/onnx__{signature.op}.html#{str(signature).lower()}"
    opening = textwrap.shorten(re.sub("[*`]", "", signature.schema.doc or ""), 240, placeholder=" ...")
    opening = re.sub(r"\w*<\w[^<>]*>+", r"`\g<0>`", opening)  # or Markdown would take it for a tag
    return str(signature), url, f'"{opening}" Floats: {OPERATORS.find(signature).accuracy}.'
