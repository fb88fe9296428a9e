"""Reads a worker's reply to the start frame."""

from __future__ import annotations

from dtypecheck_reference.errors import InvalidInput
from dtypecheck_reference.interpreter.declarations import DECLARATIONS

from ...worker.frames import Header
from ..launch import how_to_install
from ..outcomes import RewriterInfo, Status
from ..requests import BackendInfo
from ..runtimes import COMMON_OPTIONS
from ..scope import Scope, as_declarations
from ..spec import BackendSpec
from .process import WorkerLost


def info_from(reply: Header, spec: BackendSpec) -> BackendInfo:
    """Raises WorkerLost if the worker says that it cannot work."""
    if reply.get("missing") and spec.runtime.packages and spec.version is None:
        raise WorkerLost(Status.CRASHED, f"{reply['missing']} is not installed; {how_to_install(spec)}")
    if reply.get("status") != "ok":
        raise WorkerLost(Status.CRASHED, str(reply.get("message")))
    float32 = dict(spec.options).get("float32") or str(reply.get("float32", "float32"))
    if float32 not in (types := COMMON_OPTIONS["float32"].split("|")):
        words = f"it says that it computes float32 in {float32!r}, not one of {', '.join(types)}"
        raise WorkerLost(Status.CRASHED, words)
    named = dict(spec.options).get("declared-accuracy")
    accuracy = tuple(dict.fromkeys([*_names(reply.get("accuracy")), *filter(None, [named])]))
    if unknown := [name for name in accuracy if name not in DECLARATIONS]:
        words = f"it declares the accuracy {unknown[0]!r}, not one of {', '.join(DECLARATIONS)}"
        raise WorkerLost(Status.CRASHED, words)
    packages, tool = reply.get("packages"), reply.get("rewriter")
    rewriter = None
    if isinstance(tool, dict):
        rewriter = RewriterInfo(_names(tool.get("own_operators")), bool(tool.get("only_annotates")))
    return BackendInfo(
        spec.name,
        str(reply.get("version", "unknown")),
        str(reply.get("platform", "unknown")),
        {name: str(version) for name, version in packages.items()} if isinstance(packages, dict) else {},
        bool(reply.get("has_optimizer")),
        _names((tool if isinstance(tool, dict) else reply).get("passes")),
        _names(reply.get("cpu")),
        float32,
        reply.get("script", {}) if spec.runtime.adapter else {},
        rewriter,
        _setup(str(reply.get("setup", "")), spec),
        reply.get("files") is True,
        accuracy,
        is_narrow_by_default=spec.has_defaults
        and float32 != "float32"
        and "float32" not in dict(spec.options),
        display_name=str(reply.get("display_name") or ""),
        scope=_scope(reply.get("supports") or {}),
    )


def _scope(table: object) -> Scope:
    if not isinstance(table, dict):
        raise WorkerLost(Status.CRASHED, "its `supports` is no dict")
    try:
        return Scope.of(as_declarations(table))
    except InvalidInput as error:
        raise WorkerLost(Status.CRASHED, f"in its `supports`: {error}") from None


def _setup(words: str, spec: BackendSpec) -> str:
    if not (words and "settings" in (spec.runtime.options or {})):
        return words
    return f"{'default' if spec.has_defaults else 'exact'} settings: {words}"


def _names(items: object) -> tuple[str, ...]:
    return tuple(map(str, items)) if isinstance(items, list) else ()
