"""Which of a rewriter's passes a fault comes from."""

from __future__ import annotations

from collections.abc import Sequence

from dtypecheck_generators import Case

from ..backends import Backend
from ..judging.trial import try_as_it_is
from ..judging.verdicts import Judgement, Verdict
from .shrinking import same_fault


def passes_at_fault(case: Case, fault: Judgement, backend: Backend) -> tuple[str, ...]:
    """The passes that the fault needs. One that shows it alone is named in place of those that prepare it."""
    passes = backend.info.passes

    def without(skipped: Sequence[str]) -> Judgement:
        with backend.skipping(skipped):
            return try_as_it_is(case, backend, confirm=False).judgement

    def is_cured(judgement: Judgement) -> bool:
        return judgement.verdict.severity < min(fault.verdict.severity, Verdict.UNSUPPORTED.severity)

    def needed_among(group: Sequence[str]) -> list[str]:
        """By halves, since each try of a crash costs a new worker."""
        judgement, middle = without(group), len(group) // 2
        if len(group) == 1 or same_fault(fault, judgement):
            return list(group) if is_cured(judgement) else []
        return needed_among(group[:middle]) + needed_among(group[middle:])

    if not passes:
        return ()
    needed = needed_among(passes)
    if not needed and is_cured(without(passes)):  # several do the same damage, each on its own
        needed = list(passes)
        for name in passes:
            rest = [other for other in needed if other != name]
            if is_cured(without(rest)):
                needed = rest
    alone = [name for name in needed if same_fault(fault, without([one for one in passes if one != name]))]
    return tuple(alone or needed)
