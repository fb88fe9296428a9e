"""Describes what happened when a backend was given a model, before anyone judges it."""

from __future__ import annotations

import enum
from dataclasses import dataclass
from typing import Literal, NamedTuple, TypeAlias

from onnx import ModelProto

from dtypecheck_reference.graphs.loading import Port
from dtypecheck_reference.tensors import Value

Phase: TypeAlias = Literal["load", "run", "release", "rewrite"]


class Status(enum.Enum):
    RAN = "ran"
    DECLINED = "declined"  # the runtime says that it lacks the operator, type or opset
    RAISED = "raised"
    CRASHED = "crashed"
    TIMED_OUT = "timed-out"
    UNCARRIED = "uncarried"  # the binding has no way to pass this value in or out: no finding
    NO_FILE = "no-file"  # it cannot reach the file that has the weights, so it is asked again with them
    ADAPTER_FAULT = "adapter-fault"
    ABSENT = "no output"  # a program left none that can be read, and did not say that it failed
    INVALID = "invalid"  # a rewriter returned a model that is not valid


class RewriterInfo(NamedTuple):
    own_operators: tuple[str, ...]  # of the default domain, though only its runtime has them
    only_annotates: bool  # it infers types and shapes, and may leave some unknown


class ErrorSiteKind(enum.StrEnum):
    """Tells how much the place where an error was raised says about its fault."""

    STATEMENT = "statement"  # A `raise` with words of its own stands for one fault.
    CODE = "code"  # A line of the runtime's Python can fail in several ways.
    LIBRARY = "library"  # A check in native code may serve unrelated operators.


class ErrorSite(NamedTuple):
    place: str = ""  # This is a file's name and a line, if they are known.
    kind: ErrorSiteKind = ErrorSiteKind.LIBRARY


NO_SITE = ErrorSite()


class Misdeclared(NamedTuple):
    """Holds a value whose type or shape is not what its model declares."""

    port: Port
    value: Value
    aspect: Literal["type", "shape"]
    is_open: bool = False  # the spec does not fix the shape


class Rewritten(NamedTuple):
    model: ModelProto
    is_unchanged: bool = False
    misdeclared: Misdeclared | None = None
    file: object = None  # While this lives, so does the file that has a large model's weights.


@dataclass(frozen=True)
class Outcome:
    status: Status
    phase: Phase = "run"
    outputs: tuple[Value, ...] = ()  # in graph order, with the dtype that the runtime says it produced
    message: str = ""
    log: str = ""  # of an error or a crash: the last that the worker printed, and its traceback
    site: ErrorSite = NO_SITE
    exit_code: int | None = None  # of a worker that died
    run: int = 0  # which of a session's runs failed
    is_doubtful: bool = False  # of a refusal: only a general word such as "unsupported" says that it is one
    is_malformed: bool = False  # nothing was raised, but what came back is no list of values
    rewritten: Rewritten | None = None  # what a rewriter returned; the outputs are the interpreter's for it
