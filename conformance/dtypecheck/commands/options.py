"""Defines the options that commands share, as types to annotate a parameter with."""

from __future__ import annotations

import enum
import re
from collections.abc import Iterable
from pathlib import Path
from typing import Annotated, Any, Literal, TypeVar

from typer import Option

from ..support import defaults
from ..support.errors import UsageError
from ..support.limits import checked
from ..support.text import suggestion

DEFAULT_BACKENDS, DEFAULT_TIMEOUT = defaults.DEFAULT_BACKENDS, defaults.DEFAULT_TIMEOUT

Choice = TypeVar("Choice", bound=enum.StrEnum)

_BACKEND = "NAME[@VERSION][,key=value]..., or a .py file or module with prepare()."


def number(kind: str, *flags: str, help: str) -> Any:
    """Makes an option whose value must be within the limits of its kind."""

    def check(value: float | None) -> float | None:
        return None if value is None else checked(kind, value, flags[-1])

    metavar = "SECONDS" if kind in ("timeout", "seconds") else "N"
    return Option(*flags, metavar=metavar, help=help, callback=check)


Backend = Annotated[str, Option("-b", "--backend", metavar="BACKEND", help=_BACKEND)]
Backends = Annotated[
    list[str] | None,
    Option("-b", "--backend", metavar="BACKEND", help=f"{_BACKEND} Repeatable. Default: jit, onnxruntime."),
]
Timeout = Annotated[float, number("timeout", "--timeout", help="How long a backend may take for one case.")]
Jobs = Annotated[
    int | None, number("jobs", "-j", "--jobs", help="Processes. Default: one per core, up to 8.")
]
Strict = Annotated[
    bool, Option("--strict/--no-strict", help="Also fail on imprecise, unspecified and unsupported.")
]
Json = Annotated[Path | None, Option("--json", metavar="FILE", help="Write the results as JSON.")]
Baseline = Annotated[
    Path | None, Option("--baseline", metavar="FILE", help="Known failures: fail only on a change from them.")
]
UpdateBaseline = Annotated[
    bool, Option("--update-baseline", help="Make or edit the baseline so that this run passes with it.")
]
Junit = Annotated[Path | None, Option("--junit", metavar="FILE", help="Write JUnit XML.")]
Markdown = Annotated[Path | None, Option("--markdown", metavar="FILE", help="Write a job summary.")]
Supports = Annotated[
    list[str] | None,
    Option(
        "--supports", metavar="KEY=VALUE", help="Ask nothing else, as in dtypes=float32,int64 or maps=no."
    ),
]
Everything = Annotated[bool, Option("-a", "--all", help="Show every finding, not one screen of them.")]
Verbose = Annotated[
    bool, Option("-v", "--verbose", help="With each error and crash, show what the runtime printed.")
]

Ops = Annotated[list[str] | None, Option("--op", metavar="A,B", help="Cases with any of these operators.")]
Dtypes = Annotated[list[str] | None, Option("--dtype", metavar="a,b", help="Cases with any of these dtypes.")]
ExcludeOps = Annotated[
    list[str] | None, Option("--exclude-op", metavar="A,B", help="No case with any of these operators.")
]
ExcludeDtypes = Annotated[
    list[str] | None, Option("--exclude-dtype", metavar="a,b", help="No case with any of these dtypes.")
]
Opset = Annotated[
    str | None,
    Option(
        "--opset",
        metavar="N|all",
        help="The operator versions in force at N. Default: from 13 on, and older ones of another meaning.",
    ),
]
Shard = Annotated[str | None, Option("--shard", metavar="I/N", help="The Ith of N parts, counted from 1.")]
_SEED = number("seed", "--seed", help="The seed of the inputs.")
Seed = Annotated[int, _SEED]
SeedOrNone = Annotated[int | None, _SEED]


def names(given: Iterable[str] | None) -> tuple[str, ...]:
    """Returns the names in a repeatable option of comma-separated lists."""
    found = tuple(dict.fromkeys(name for text in given or () for name in text.replace(",", " ").split()))
    if given and not found:  # such as an unset shell variable, which must not select everything
        raise UsageError("An option that takes a list of names was given an empty one.")
    return found


def chosen(given: Iterable[str] | None, choices: Iterable[Choice], what: str) -> list[Choice]:
    known = {choice.value: choice for choice in choices}
    for name in names(given):
        if name.lower() not in known:
            raise UsageError(f"Unknown {what} {name!r}{suggestion(name, known)}")
    return [known[name.lower()] for name in names(given)]


def paths(given: Iterable[Path]) -> list[Path]:
    """Expands `*` in the paths, which the shells of Windows leave to the program."""
    found: list[Path] = []
    for path in given:
        is_pattern = "*" in str(path) and "**" not in str(path) and not path.exists()
        matches = Path(path.anchor).glob(str(path.relative_to(path.anchor))) if is_pattern else ()
        found += sorted(matches) or [path]
    return found


def opset_of(text: str | None) -> int | Literal["all"] | None:
    if text is None or text.lower() == "all":
        return None if text is None else "all"
    if not re.fullmatch(r"[0-9]{1,9}", text):
        raise UsageError(f"--opset takes a number or 'all', not {text!r}.")
    return int(text)


def shard_of(text: str | None) -> tuple[int, int] | None:
    if text is None:
        return None
    match = re.fullmatch(r"([0-9]{1,6})/([0-9]{1,6})", text)
    if not match or not 1 <= int(match[1]) <= int(match[2]):
        raise UsageError(f"--shard takes I/N with I from 1 to N, such as 1/4, not {text!r}.")
    return int(match[1]), int(match[2])
