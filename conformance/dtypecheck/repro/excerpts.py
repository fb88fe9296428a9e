"""Copies functions of the worker's source, with all that they use, for a script that stands alone."""

from __future__ import annotations

import ast
import functools
import re
from collections.abc import Collection, Iterator
from importlib import resources

from .. import worker

# They guard against what a binding cannot carry, or should not give. The script's case has got past them.
_GUARDS = {"Uncarried", "MalformedValue"}
_Definition = ast.FunctionDef | ast.ClassDef


def excerpt(module: str, names: Collection[str], features: Collection[str] = ()) -> str:
    """Returns the source of these names, without annotations and comments.

    `module` is a dotted name within the worker. Code that is only for other `features` is left out.
    """
    collector = _DefinitionCollector(features)
    # Its assignments to the environment have to come before the imports that read it.
    collector.kept += [
        one for one in _statements(module) if not _bound_by(one) and isinstance(one, ast.Assign)
    ]
    for name in [*(name for one in collector.kept for name in _used_in(one)), *names]:
        collector.take(module, name)
    kept = sorted(collector.kept, key=_rank)
    texts = (("\n" if isinstance(one, _Definition) else "") + ast.unparse(one) for one in kept)
    return re.sub(r"\n+(?=\n )", "", "\n".join(dict.fromkeys(texts))).lstrip("\n")


def parameters_of(module: str, function: str) -> list[str]:
    found = next(
        one for one in _statements(module) if isinstance(one, ast.FunctionDef) and one.name == function
    )
    return [argument.arg for argument in found.args.args]


def _rank(statement: ast.stmt) -> int:
    if isinstance(statement, ast.Import | ast.ImportFrom):
        return 0 if ast.unparse(statement) in ("import os", "import sys") else 2
    return 4 if isinstance(statement, _Definition) else 3 if _bound_by(statement) else 1


class _DefinitionCollector:
    def __init__(self, features: Collection[str]) -> None:
        self.features = features
        self.kept: list[ast.stmt] = []
        self.seen: set[tuple[str, str]] = set()

    def take(self, module: str, name: str) -> None:
        module, statement = _definition(module, name)
        if statement is None or (module, name) in self.seen:
            return
        self.seen.add((module, name))
        if isinstance(statement, ast.Import | ast.ImportFrom):
            self.kept.append(_import_of(statement, name))
            return
        statement = _Trimmer(functools.partial(self.is_unwanted, module)).visit(
            ast.parse(ast.unparse(statement))
        )
        for used in _used_in(statement):
            self.take(module, used)
        self.kept += statement.body  # A constant must come after what it uses.

    def is_unwanted(self, module: str, name: str) -> bool:
        statement = _definition(module, name)[1]
        feature = _feature_of(statement) if isinstance(statement, ast.FunctionDef) else None
        return name in _GUARDS or (feature is not None and feature not in self.features)


class _Trimmer(ast.NodeTransformer):
    def __init__(self, is_unwanted: functools.partial[bool]) -> None:
        self.is_unwanted = is_unwanted

    def visit_FunctionDef(self, node: ast.FunctionDef) -> ast.AST:
        node.returns = None
        node.decorator_list = [one for one in node.decorator_list if "contextmanager" in ast.unparse(one)]
        return self.generic_visit(node)

    def visit_arg(self, node: ast.arg) -> ast.AST:
        return ast.arg(node.arg)

    def visit_AnnAssign(self, node: ast.AnnAssign) -> ast.AST | None:
        return node.value and ast.Assign([node.target], node.value, lineno=0)

    def visit_If(self, node: ast.If) -> ast.AST | list[ast.stmt]:
        self.generic_visit(node)
        return node.orelse if self._is_dead(node.body) else node

    def visit_Try(self, node: ast.Try) -> ast.AST | list[ast.stmt]:
        self.generic_visit(node)
        node.handlers = [handler for handler in node.handlers if not self._is_dead(handler.body)]
        return node if node.handlers or node.finalbody else [*node.body, *node.orelse]

    def _is_dead(self, body: list[ast.stmt]) -> bool:
        return not body or any(self.is_unwanted(name) for one in body for name in _used_in(one))


def _feature_of(function: ast.FunctionDef) -> str | None:
    calls = (one for one in function.decorator_list if isinstance(one, ast.Call))
    return next((ast.literal_eval(one.args[0]) for one in calls if ast.unparse(one.func) == "only_for"), None)


def _definition(module: str, name: str) -> tuple[str, ast.stmt | None]:
    """Finds the module and the statement that define a name, following imports within the worker.

    All the `import a.b` of one package count as one statement.
    """
    found = [one for one in _statements(module) if name in _bound_by(one)]
    if found and isinstance(first := found[0], ast.ImportFrom) and first.level:
        return _definition(".".join([*module.split(".")[: -first.level], first.module or ""]), name)
    if found and isinstance(found[0], ast.Import):
        return module, ast.Import(
            [alias for one in found if isinstance(one, ast.Import) for alias in one.names]
        )
    return module, found[0] if found else None


def _import_of(statement: ast.Import | ast.ImportFrom, name: str) -> ast.stmt:
    aliases = [alias for alias in statement.names if _name_of(alias) == name]
    return (
        ast.Import(aliases)
        if isinstance(statement, ast.Import)
        else ast.ImportFrom(statement.module, aliases, 0)
    )


@functools.cache
def _statements(module: str) -> list[ast.stmt]:
    path = resources.files(worker).joinpath(f"{module.replace('.', '/')}.py")
    return ast.parse(path.read_text("utf-8")).body


def _bound_by(statement: ast.stmt) -> set[str]:
    if isinstance(statement, ast.Import | ast.ImportFrom):
        return set(map(_name_of, statement.names))
    if isinstance(statement, ast.Assign):
        parts = (part for target in statement.targets for part in ast.walk(target))
        return {part.id for part in parts if isinstance(part, ast.Name) and isinstance(part.ctx, ast.Store)}
    return {statement.name} if isinstance(statement, _Definition) else set()


def _name_of(alias: ast.alias) -> str:
    return (alias.asname or alias.name).partition(".")[0]


def _used_in(node: ast.AST) -> Iterator[str]:
    """Yields the names that the node reads and does not bind."""
    parts = list(ast.walk(node))
    names = [part for part in parts if isinstance(part, ast.Name)]
    own = {part.arg for part in parts if isinstance(part, ast.arg)}
    own |= {part.id for part in names if isinstance(part.ctx, ast.Store)}
    return (part.id for part in names if part.id not in own)
