"""Offers the suite as pytest tests; see docs/pytest.md.

This is no plugin: it acts only where it is imported.
"""

from __future__ import annotations

import gc
import sys
import warnings
from collections.abc import Callable, Iterable, Sequence
from contextlib import chdir
from functools import cache
from os import PathLike, fspath
from pathlib import Path
from types import ModuleType
from typing import Any, Literal, TypeAlias

import pytest

from dtypecheck_generators import Selection, build_case
from dtypecheck_generators.catalog import Row
from dtypecheck_generators.catalog.ids import group_of
from dtypecheck_generators.lookup import build_row, select, selected_rows
from dtypecheck_reference.errors import ModelError

from .backends import Backend, BackendSpec
from .backends.anchoring import anchored
from .baselines import Baseline, Expectations, load_baseline
from .baselines.expectations import mismatches
from .baselines.of_models import ModelAssessment, ModelRun
from .findings.diagnosing import with_cause
from .judging.examining import examine
from .judging.health import trivial_model_failure
from .judging.verdicts import Verdict
from .models.checking.check import check
from .models.comparing.compare import compare
from .reports.of_models.results import rulings, run_of_check, run_of_compare
from .reports.rulings import RulingState, account_of, ruling_on
from .runner.examiner import described
from .runner.selecting import require_cases
from .support.defaults import DEFAULT_TIMEOUT
from .support.errors import UsageError
from .support.files import FilePath
from .support.limits import checked
from .support.spawned import collect_garbage_less_often
from .support.text import printable

__all__ = ["check_test", "compare_test", "conformance_tests"]

Names: TypeAlias = str | Iterable[str]

_MOST_FAILURES = 5
_MANY_TESTS = 20_000  # With more, the garbage collector slows pytest's collection by seconds.

# By the text of its spec: the running backend, or why it cannot start.
_BACKENDS = pytest.StashKey[dict[str, Backend | str]]()


def conformance_tests(
    backend: str | PathLike[str] | ModuleType,
    *,
    ops: Names = (),
    dtypes: Names = (),
    suites: Names = (),
    opset: int | Literal["all"] | None = None,
    depth: str = "standard",
    keyword: str = "",
    shard: tuple[int, int] | None = None,
    exclude_ops: Names = (),
    exclude_dtypes: Names = (),
    exclude: Names = (),
    baseline: str | PathLike[str] | None = None,
    strict: bool = False,
    seed: int = 0,
    timeout: float = DEFAULT_TIMEOUT,
) -> Callable[..., None]:
    """Returns a test function with a parameter for each selected case.

    Give it a name that starts with `test`.

    The arguments mean what the options of `dtypecheck run` do. Paths are relative to the calling file.
    """
    folder = _callers_folder()
    try:
        label = backend.__name__ if isinstance(backend, ModuleType) else anchored(fspath(backend), folder)
        spec = BackendSpec.parse(label)
        seed, timeout = checked("seed", seed), checked("timeout", timeout)
        known = Baseline(Path()) if baseline is None else load_baseline(folder / baseline)
        selection = Selection(
            _names(ops),
            _names(dtypes),
            _names(suites),
            opset,
            keyword,
            shard,
            depth=depth,
            exclude_ops=_names(exclude_ops),
            exclude_dtypes=_names(exclude_dtypes),
            exclude=(exclude,) if isinstance(exclude, str) else tuple(exclude),
        )
        require_cases(selection)
    except (UsageError, ModelError) as error:
        raise pytest.Collector.CollectError(f"dtypecheck: {printable(str(error))}") from None
    ids = [entry.id for entry in select(selection)]
    expectations: Expectations | None = None
    if len(ids) > _MANY_TESTS and gc.get_threshold()[0]:  # A threshold of 0 means that it is off.
        collect_garbage_less_often()

    # Rows are read when their tests run: pytest is slower to collect while they are held.
    @cache
    def rows_in(group: str) -> dict[str, Row]:
        return {row.id: row for row in selected_rows(selection, group)}

    @pytest.mark.parametrize("case", ids, ids=ids)
    def test_conformance(case: str, request: pytest.FixtureRequest) -> None:
        nonlocal expectations
        running = _started(spec, timeout, request.config)
        # Entries depend on the version and platform, which are known only once the backend runs.
        if expectations is None:
            expectations = known.expectations(described(running), seed)
            for note in mismatches(known, [described(running)]):
                warnings.warn(f"dtypecheck: {note}", stacklevel=1)
        scope, row = running.info.scope, rows_in(group_of(case))[case]
        if what := scope.first_unlisted(row.entry.ops, row.entry.dtypes) or scope.first_outside(
            built := build_row(row, seed)
        ):
            pytest.skip(f"out of scope: {what}")
        result = with_cause(built, examine(built, running), running).result
        request.node.user_properties.append(("verdict", result.verdict.value))
        if result.verdict is Verdict.UNSUPPORTED:
            _fail_if_unusable(running, seed, request)
        state, message = ruling_on(result, expectations, strict)
        if state is RulingState.SKIPPED:
            pytest.skip(message)
        if state is RulingState.KNOWN:
            pytest.xfail(message)  # returns under --runxfail
        if state is not RulingState.PASSED:
            pytest.fail(f"{message}\n{account_of(result, seed)}", pytrace=False)

    return test_conformance


def check_test(
    model: FilePath,
    backends: Sequence[str] | None = None,
    *,
    baseline: FilePath | None = None,
    strict: bool = False,
    seed: int = 0,
    **options: Any,
) -> Callable[[], None]:
    """Returns a test function that runs `dtypecheck.check`, which takes the other options."""

    def run() -> ModelRun:
        return run_of_check(check(model, backends, seed=seed, **options), Path(model), seed, strict)

    return _model_test(run, _callers_folder(), baseline)


def compare_test(
    first: FilePath,
    second: FilePath | None = None,
    backends: Sequence[str] = (),
    *,
    baseline: FilePath | None = None,
    seed: int = 0,
    **options: Any,
) -> Callable[[], None]:
    """Returns a test function that runs `dtypecheck.compare`, which takes the other options."""

    def run() -> ModelRun:
        return run_of_compare(
            compare(first, second, backends, seed=seed, **options), Path(second or first), seed
        )

    return _model_test(run, _callers_folder(), baseline)


def _model_test(run: Callable[[], ModelRun], folder: Path, baseline: FilePath | None) -> Callable[[], None]:
    def test_model() -> None:
        try:
            with chdir(folder):  # Models, inputs and backends are all named from the test's file.
                known = None if baseline is None else load_baseline(baseline)
                assessment = ModelAssessment(run(), known)
        except (UsageError, ModelError) as error:
            raise pytest.fail.Exception(f"dtypecheck: {printable(str(error))}", pytrace=False) from None
        ending = assessment.conclusion
        failures = [
            f"{printable(f'{one.name} on {backend}')}: {ruling.message}\n{one.account}".rstrip()
            for backend in assessment.run.backends
            for one, ruling in rulings(assessment, backend)
            if ruling.fails
        ]
        if ending.exit_status:
            pytest.fail("\n".join([printable(ending.summary), *failures[:_MOST_FAILURES]]), pytrace=False)
        if any(one.fails for one in assessment.run.results):
            pytest.xfail(printable(ending.summary))

    return test_model


def _callers_folder() -> Path:
    return Path(sys._getframe(2).f_globals.get("__file__") or "-").resolve().parent


def _fail_if_unusable(backend: Backend, seed: int, request: pytest.FixtureRequest) -> None:
    """The first selected test answers for all, since under xdist no process sees every result."""
    tests = (
        item
        for item in request.session.items
        if isinstance(item, pytest.Function)
        and item.function is request.function
        and not item.get_closest_marker("skip")
    )
    if next(tests, None) is not request.node or not (words := trivial_model_failure(backend)):
        return
    for test in tests:
        case = build_case(str(test.callspec.params["case"]), seed)
        if examine(case, backend, confirm=False).result.verdict is not Verdict.UNSUPPORTED:
            return
    message = f"{backend.spec} declines every selected case, and runs no trivial float32 model either"
    pytest.fail(printable(f"{message}: {words}", 600), pytrace=False)


def _names(given: Names) -> tuple[str, ...]:
    return tuple(given.replace(",", " ").split() if isinstance(given, str) else given)


def _started(spec: BackendSpec, timeout: float, config: pytest.Config) -> Backend:
    """Returns the backend's one worker in this process.

    Its first test starts it, and pytest's end closes it.
    """
    backends = config.stash.setdefault(_BACKENDS, {})
    if spec.text not in backends:
        fresh = Backend(spec, timeout=timeout)
        config.add_cleanup(fresh.close)
        try:
            described(fresh)
            backends[spec.text] = fresh
        except UsageError as error:  # remembered, or each of thousands of tests would wait to learn it
            backends[spec.text] = printable(str(error))
    backend = backends[spec.text]
    if isinstance(backend, str):
        pytest.fail(backend, pytrace=False)
    if backend.timeout != timeout:
        backend.timeout = timeout
        backend.close()
    return backend
