"""Gathers what the script for a rewriter's fault needs: the tool's call, and a runtime for its result."""

from __future__ import annotations

from dataclasses import dataclass, replace

from dtypecheck_generators import Case

from ..backends import Backend
from ..backends.outcomes import Misdeclared, Status
from ..backends.rewriting.validity import checker_message, interface_changes
from ..backends.runtimes import COMMON_OPTIONS, REWRITERS_PACKAGE
from ..judging.asking.history import execute_case
from ..judging.asking.trial import Trial, trial_of
from ..judging.verdicts import Verdict
from ..support.errors import UsageError
from .excerpts import excerpt
from .runners import ScriptRunner, runner_for

# The script is independent evidence only with the first two, so ours is the last resort.
_RUNTIMES = ("onnx-reference", "onnxruntime,optimize=off")
_LAST_RESORT = "interpreter"


@dataclass(frozen=True)
class RewriteScript:
    source: str  # defines `rewrite`; empty for a user's module, which is imported
    keywords: dict[str, int | str]
    skipped: list[str]
    runner: ScriptRunner  # runs the result
    requirements: list[str]
    is_invalid: bool
    misdeclared: Misdeclared | None  # if that is the fault
    only_annotates: bool


def rewrite_script(case: Case, trial: Trial, backend: Backend) -> RewriteScript | None:
    """Returns None for a backend that is no rewriter."""
    if backend.rewriter is None:
        return None
    options = {key: value for key, value in backend.spec.options if key not in COMMON_OPTIONS}
    skipped = list(filter(None, options.pop("skip", "").split("+")))
    misdeclared, witness = trial.rewritten and trial.rewritten.misdeclared, trial.judgement.witness
    if trial.judgement.verdict is Verdict.WRONG_VALUE or not witness or witness.inputs:
        misdeclared = None
    runner, needs = _runner(case, trial, is_about_values=not misdeclared)
    known = backend.info.packages
    return RewriteScript(
        _source(backend.spec.runtime.module, is_whole=bool(skipped)),
        {key: int(text) if text.isdecimal() else text for key, text in options.items()},
        skipped,
        runner,
        [*(f"{name}=={known[name]}" for name in ("onnx", "onnxruntime") if name in known), *needs],
        trial.judgement.verdict is Verdict.INVALID_MODEL,
        misdeclared or None,
        backend.rewriter.only_annotates,
    )


def _source(module: str, is_whole: bool) -> str:
    """Returns the function of a named rewriter that the script calls, with what it uses."""
    package, _, name = module.rpartition(".")
    function = "rewrite_without" if is_whole else "rewrite"
    return excerpt(f"rewriters.{name}", [function]) if package == REWRITERS_PACKAGE else ""


def _runner(case: Case, trial: Trial, is_about_values: bool) -> tuple[ScriptRunner, list[str]]:
    """Picks a runtime that shows the fault in the result and, if possible, gets the original right."""
    case = trial.judged_as or case
    candidates = []
    for name in _RUNTIMES:
        try:
            with Backend(name) as runtime:
                if not is_about_values or _shows(case, trial, runtime):
                    needs = ["onnxruntime"] if runtime.spec.name == "onnxruntime" else []
                    candidates.append((runner_for(runtime, [case]), needs))
                    if trial_of(case, execute_case(case, runtime)).judgement.verdict in (
                        Verdict.PASS,
                        Verdict.IMPRECISE,
                    ):
                        return candidates[-1]
        except UsageError:  # It is not installed.
            continue
    if candidates:
        return candidates[0]
    with Backend(_LAST_RESORT) as runtime:
        return runner_for(runtime, [case]), ["dtypecheck"]


def _shows(case: Case, trial: Trial, runtime: Backend) -> bool:
    if trial.rewritten is None:
        return True  # The tool itself fails.
    after, verdict = trial.rewritten.model, trial.judgement.verdict
    if verdict is Verdict.INVALID_MODEL and (
        any(interface_changes(case.model, after)) or checker_message(after, infer=True)
    ):
        return True
    taken, names = {port.name for port in after.graph.input}, [port.name for port in after.graph.output]
    runs = [{name: value for name, value in run.feeds.items() if name in taken} for run in case.runs]
    outcome = runtime.execute_runs(after.SerializeToString(), runs)
    if verdict is Verdict.INVALID_MODEL:
        return outcome.status is Status.RAISED
    if len(outcome.outputs) != len(runs) * len(names):
        return False
    places = (run * len(names) + names.index(name) for run in range(len(runs)) for name in case.output_names)
    outcome = replace(outcome, outputs=tuple(outcome.outputs[place] for place in places))
    return trial_of(case, outcome).judgement.verdict is verdict
