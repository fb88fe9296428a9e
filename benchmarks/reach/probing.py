"""Holds what the probes share. They run beside an optimiser, where dtypecheck is not installed."""

import ast
import builtins
import contextlib
import json
import os
import pickle
import sys
from collections.abc import Callable, Iterable, Iterator
from importlib.machinery import SourceFileLoader
from pathlib import Path
from typing import NamedTuple

# It yields a description of each part in a statement, with the block that runs if the part is reached.
PartFinder = Callable[[ast.AST], Iterator[tuple[str, list[ast.stmt]]]]

reached: set[str] = set()


class Place(NamedTuple):
    module: str
    definition: str  # the top-level class or function


def mark_on_import(prefixes: tuple[str, ...], kind: str, find: PartFinder) -> dict[str, Place]:
    """Makes these modules note the parts that they reach. The result fills as they are imported."""
    places: dict[str, Place] = {}
    unmarked = SourceFileLoader.get_code

    def get_code(loader: SourceFileLoader, module: str) -> object:
        if not module.startswith(prefixes):
            return unmarked(loader, module)
        tree = ast.parse(Path(loader.path).read_bytes())
        for definition in tree.body:
            for node in list(ast.walk(definition)) if hasattr(definition, "name") else ():
                for text, block in list(find(node)):
                    part = f"{kind} {module.rpartition('.')[2]}:{node.lineno} {text}"
                    places[part] = Place(module, definition.name)
                    block.insert(0, ast.parse(f"_note_reached({part!r})").body[0])
        return compile(tree, loader.path, "exec")

    SourceFileLoader.get_code = get_code
    builtins._note_reached = reached.add
    return places


def operators_needed(place: Place, owners: Iterable[tuple[object, list[str]]]) -> list[list[str]]:
    """Takes each rule's class or function with its operators. Returns those of the rules that use a place.

    A helper is taken to serve every rule of its module.
    """
    own, near = [], []
    for owner, ops in owners:
        places = [Place(one.__module__, one.__name__) for one in getattr(owner, "__mro__", [owner])]
        if place in places:
            own.append(ops)
        if any(one.module == place.module for one in places):
            near.append(ops)
    return own or near


def serve(parts: dict[str, list[list[str]]], optimise: Callable[[bytes], object]) -> None:
    """Announces the parts, and then answers each model with those that it reaches."""
    answers = os.fdopen(os.dup(1), "w", encoding="utf-8")
    for stream in (1, 2):
        os.dup2(os.open(os.devnull, os.O_WRONLY), stream)
    print(json.dumps(parts), file=answers, flush=True)
    while sys.stdin.buffer.peek(1):
        model = pickle.load(sys.stdin.buffer)
        reached.clear()
        with contextlib.suppress(Exception):  # What it reached before it failed still counts.
            optimise(model)
        print(json.dumps(sorted(reached & parts.keys())), file=answers, flush=True)
