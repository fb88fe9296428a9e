"""Writes the folder of a repro: the script, the ONNX test folder and a bug report."""

from __future__ import annotations

import shutil
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from os import PathLike
from pathlib import Path

from onnx import ModelProto

from dtypecheck_generators import Case, build_case

from ..backends import Backend, BackendSpec
from ..findings.diagnosing import with_diagnosis
from ..findings.identity import finding_id
from ..judging.diagnosis import Trigger
from ..judging.examining import result_of
from ..judging.results import Result
from ..judging.verdicts import Judgement, Verdict
from ..models.checking.check import CheckedModel
from ..runner.exporting import write_case
from ..support.defaults import DEFAULT_TIMEOUT
from ..support.errors import UsageError
from ..support.files import check_writable, replacing
from ..support.text import printable
from .bug_report import bug_report, opening_of
from .runners import without_paths
from .script import TEMPLATES, script_files
from .starting_points import smallest_fault, start_from_case, start_in_model

DEFAULT_SECONDS = 60.0


@dataclass(frozen=True)
class Repro:
    folder: Path
    judgement: Judgement
    ops: tuple[str, ...]
    nodes: tuple[str, ...]  # of a user's model: where the fault was found
    result: Result | None = None  # the same judgement, as every command has it
    passes: tuple[str, ...] = ()  # those of the optimiser that are at fault
    models: tuple[str, ...] = ()  # of a rewriter: the model before and after, as text
    needs_symbolic_shapes: bool = False
    test: Path | None = None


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
    pytest: bool = False,
) -> Repro:
    """Reduces a failure for up to `seconds`, and writes its repro into the folder.

    `target` is a case id, a model file or a test folder. `after` has the ids of the cases that came before an
    unstable one. With `pytest`, the folder also gets a test that runs the script.
    """
    spec, folder, path = BackendSpec.parse(backend), Path(folder), Path(target)
    if spec.name == "outputs":
        raise UsageError("repro has to ask the runtime itself, as with -b program,command=COMMAND.")
    source: CheckedModel | Case
    source = CheckedModel(path, inputs, dims, seed) if _is_a_path(path) else build_case(str(target), seed)
    _check_folder(folder, path)
    spec = spec.with_defaults() if isinstance(source, CheckedModel) else spec
    with Backend(spec, timeout=timeout) as worker:
        start = (
            start_in_model(source, worker, seconds)
            if isinstance(source, CheckedModel)
            else start_from_case(source, after, seed, seconds > 0)
        )
        (case, trial, diagnosis), before = smallest_fault(start, worker, seconds)
        result = with_diagnosis(result_of(case, str(spec), trial), diagnosis)
        if result.verdict is Verdict.SUITE_ERROR:
            raise RuntimeError(result.detail)
        origin = f"{target}, seed {seed}"
        if isinstance(source, CheckedModel):
            origin = f"{path.name}: {', '.join(start.nodes) or 'the whole graph'}"
        rewritten = trial.rewritten.model if trial.rewritten else None
        shown = tuple(map(opening_of, (case.model, rewritten))) if rewritten else ()
        texts = script_files(case, trial, worker, before, folder)
        report = bug_report(case, trial, result, worker, origin)
        # pytest refuses two test files of one name.
        test = folder / f"test_{finding_id(result) or 'repro'}.py" if pytest else None
        if test:
            title = printable(without_paths(f"{result.verdict}. {result.detail}", worker), 300)
            texts[test.name] = TEMPLATES.get_template("test_repro.py.j2").render(title=title)
        texts["report.md"] = without_paths(report, worker)
    try:
        _write_cases(case, before, seed, folder)
        _write_rewritten(rewritten, folder / "rewritten.onnx")
    except OSError as error:
        raise UsageError(f"Cannot write {folder}: {error.strerror}.") from error
    for name, text in texts.items():
        if (folder / name).resolve() == Path(spec.runtime.module):  # It is the copy in an earlier repro.
            continue
        with replacing(folder / name) as fresh:
            fresh.write_text(text, encoding="utf-8", newline="\n")
    symbolic = bool(diagnosis.names(Trigger.SYMBOLS))
    return Repro(
        folder, trial.judgement, case.ops, start.nodes, result, diagnosis.passes, shown, symbolic, test
    )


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


def _is_a_path(path: Path) -> bool:
    try:
        return path.exists() or path.suffix.lower() in (".onnx", ".onnxtxt")
    except OSError:  # No file can have that name.
        return False


def _check_folder(folder: Path, source: Path) -> None:
    """An earlier repro may be replaced; a model of the user's may not."""
    if (folder / "model.onnx").exists() and (
        not (folder / "case.json").exists() or folder.resolve() in (source.resolve(), source.resolve().parent)
    ):
        raise UsageError(f"{folder} holds a model.onnx that would be overwritten; give -o another folder.")
    check_writable(folder / "repro.py")
