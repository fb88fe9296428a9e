"""What happened when a backend was given a model, before anyone judges it."""

from __future__ import annotations

import enum
from dataclasses import dataclass
from typing import Literal, TypeAlias

from dtypecheck_reference.tensors import Value

Phase: TypeAlias = Literal["load", "run", "release"]


class Status(enum.Enum):
    RAN = "ran"
    DECLINED = "declined"  # the runtime says that it lacks the operator, type or opset
    RAISED = "raised"
    CRASHED = "crashed"
    TIMED_OUT = "timed-out"
    UNCARRIED = "uncarried"  # the binding has no way to pass this value in or out: no finding
    ADAPTER_FAULT = "adapter-fault"


@dataclass(frozen=True)
class Outcome:
    status: Status
    phase: Phase = "run"
    outputs: tuple[Value, ...] = ()  # in graph order, with the dtype that the runtime says it produced
    message: str = ""
    log: str = ""  # of an error or a crash: the last that the worker printed, and its traceback
    exit_code: int | None = None  # of a worker that died
    run: int = 0  # which of a session's runs failed
    is_malformed: bool = False  # nothing was raised, but what came back is no list of values
