"""Offers the suite as pytest tests; see docs/pytest.md.

This is no plugin: it acts only where it is imported.
"""

from __future__ import annotations

import re
import sys
import warnings
from collections.abc import Callable, Iterable
from os import PathLike, fspath
from pathlib import Path
from types import ModuleType
from typing import Literal, TypeAlias, cast

import pytest

from dtypecheck_generators import Entry, Selection, build_case, select
from dtypecheck_reference.errors import ModelError

from .backends import Backend, BackendSpec
from .baselines import Baseline, Expectations, load_baseline
from .baselines.expectations import mismatches
from .findings.diagnosing import with_cause
from .judging.examining import examine
from .judging.health import trivial_model_failure
from .judging.verdicts import Verdict
from .reports.rulings import RulingState, account_of, ruling_on
from .runner.examiner import described
from .runner.selecting import require_cases
from .support.defaults import DEFAULT_TIMEOUT
from .support.errors import UsageError
from .support.limits import checked
from .support.text import printable

__all__ = ["conformance_tests"]

Names: TypeAlias = str | Iterable[str]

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
    folder = Path(sys._getframe(1).f_globals.get("__file__") or "-").resolve().parent
    try:
        label = backend.__name__ if isinstance(backend, ModuleType) else _anchored(fspath(backend), folder)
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
    entries = list(select(selection))
    expectations: Expectations | None = None

    @pytest.mark.parametrize("case", entries, ids=[entry.id for entry in entries])
    def test_conformance(case: Entry, request: pytest.FixtureRequest) -> None:
        nonlocal expectations
        running = _started(spec, timeout, request.config)
        # Entries depend on the version and platform, which are known only once the backend runs.
        if expectations is None:
            expectations = known.expectations(described(running), seed)
            for note in mismatches(known, [described(running)]):
                warnings.warn(f"dtypecheck: {note}", stacklevel=1)
        built = build_case(case.id, seed)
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
        case = build_case(cast(Entry, test.callspec.params["case"]).id, seed)
        if examine(case, backend, confirm=False).result.verdict is not Verdict.UNSUPPORTED:
            return
    message = f"{backend.spec} declines every selected case, and runs no trivial float32 model either"
    pytest.fail(printable(f"{message}: {words}", 600), pytrace=False)


def _names(given: Names) -> tuple[str, ...]:
    return tuple(given.replace(",", " ").split() if isinstance(given, str) else given)


def _anchored(backend: str, folder: Path) -> str:
    """Returns a backend file's path from the working folder, where the repro command will be typed."""
    file = re.match(r"[^=]*\.py(?=,|$)", backend, re.IGNORECASE)
    if file is None:
        return backend
    path = folder / Path(file[0]).expanduser()
    return (
        f"{path.relative_to(Path.cwd()) if path.is_relative_to(Path.cwd()) else path}{backend[file.end() :]}"
    )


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
