"""Whether a selection or an id matches any case."""

from __future__ import annotations

import dataclasses

from dtypecheck_generators import Selection, select
from dtypecheck_reference.errors import ModelError

from ..support.errors import UsageError


def require_cases(selection: Selection) -> None:
    """One shard of a small selection may be empty: the others have its cases."""
    whole = dataclasses.replace(selection, shard=None)
    if _matches(whole):
        return
    filters = {"-k": "keyword", "--dtype": "dtypes", "--suite": "suites", "--opset": "opset", "--op": "ops"}
    for flag, field in filters.items():
        if getattr(whole, field) and _matches(
            dataclasses.replace(whole, **{field: getattr(Selection(), field)})
        ):
            raise UsageError(f"The selection matches no case; without {flag} it does.")
    if whole.opset is None and _matches(dataclasses.replace(whole, opset="all")):
        raise UsageError("The selection matches no case; with --opset all it does.")
    if whole.depth != "full" and _matches(dataclasses.replace(whole, depth="full")):
        raise UsageError("The selection matches no case; with --depth full it does.")
    raise UsageError("The selection matches no case; 'dtypecheck list' shows what there is.")


def exists(case_id: str) -> bool:
    try:
        return _matches(Selection(ids=(case_id,)))
    except ModelError:
        return False


def _matches(selection: Selection) -> bool:
    return any(True for _ in select(selection))
