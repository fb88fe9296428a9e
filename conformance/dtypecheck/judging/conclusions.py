"""Gives every command its last line and its exit status, by one rule."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field

from ..support.text import counted, listed

OK, FAILED, BAD_USAGE, OUR_FAULT, INTERRUPTED = 0, 1, 2, 3, 130


@dataclass(frozen=True)
class Conclusion:
    counts: Sequence[str] = ()  # phrases such as "3 failures"
    fails: bool = False
    own_faults: int = 0
    complete: bool = True
    # These backends ran no case. Each has its own message if it runs no trivial model either.
    idle: Mapping[str, str] = field(default_factory=dict)
    stopped: str = ""  # why it ended early
    not_run: Sequence[str] = ()  # the backends that do not run a user's whole model

    @property
    def exit_status(self) -> int:
        if self.own_faults:
            return OUR_FAULT
        if self.complaints:
            return BAD_USAGE
        return FAILED if self.fails or self.stopped or not self.complete else OK

    @property
    def complaints(self) -> list[str]:
        return [
            f"{label} runs no trivial float32 model either: {words}"
            for label, words in self.idle.items()
            if words
        ]

    @property
    def word(self) -> str:
        if self.stopped or not self.complete:
            return "STOPPED EARLY" if self.stopped else "INCOMPLETE"
        return "FAILED" if self.fails or self.own_faults else "NOT TESTED" if self.is_untested else "OK"

    @property
    def is_untested(self) -> bool:
        return bool(self.idle or self.not_run)

    @property
    def summary(self) -> str:
        parts = list(self.counts)
        if self.own_faults:
            parts.append(f"{counted(self.own_faults, 'fault')} of dtypecheck itself")
        idle = f"no case ran on {listed(self.idle, 4)}" if self.idle else ""
        not_run = f"the whole model did not run on {listed(self.not_run, 4)}" if self.not_run else ""
        return "; ".join(filter(None, [", ".join(parts), not_run, idle, self.stopped]))
