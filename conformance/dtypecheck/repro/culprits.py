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
    passes = backend.rewriter.passes if backend.rewriter else ()

    def without(skipped: Sequence[str]) -> Judgement:
        backend.skipped = skipped
        try:
            return try_as_it_is(case, backend, confirm=False).judgement
        finally:
            backend.skipped = ()

    def is_cured(skipped: Sequence[str]) -> bool:
        verdict = without(skipped).verdict
        return verdict.severity < min(fault.verdict.severity, Verdict.UNSUPPORTED.severity)

    if not passes:
        return ()
    needed = [name for name in passes if is_cured([name])]
    if not needed and is_cured(passes):  # several do the same damage, each on its own
        needed = list(passes)
        for name in passes:
            if is_cured(rest := [other for other in needed if other != name]):
                needed = rest
    alone = [name for name in needed if same_fault(fault, without([one for one in passes if one != name]))]
    return tuple(alone or needed)
