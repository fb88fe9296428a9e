"""Whether a selection matches any case."""

from __future__ import annotations

import dataclasses

from dtypecheck_generators import Selection
from dtypecheck_generators.lookup import exists, no_such_case, selects_any
from dtypecheck_reference.errors import InvalidInput

from ..support.errors import EmptySelection

_FILTERS = {
    "--exclude": "exclude",
    "--exclude-dtype": "exclude_dtypes",
    "--exclude-op": "exclude_ops",
    "-k": "keyword",
    "--dtype": "dtypes",
    "--suite": "suites",
    "--opset": "opset",
    "--op": "ops",
}


def require_cases(selection: Selection) -> None:
    """One shard of a small selection may be empty: the others have its cases."""
    for case_id in selection.ids:  # now, and not when a run is half done
        if not exists(case_id):
            raise InvalidInput(no_such_case(case_id))
    whole = dataclasses.replace(selection, shard=None)
    if selects_any(whole):
        return
    for flag, field in _FILTERS.items():
        if getattr(whole, field) and selects_any(
            dataclasses.replace(whole, **{field: getattr(Selection(), field)})
        ):
            raise EmptySelection(f"The selection matches no case; without {flag} it does.")
    if whole.opset is None and selects_any(dataclasses.replace(whole, opset="all")):
        raise EmptySelection("The selection matches no case; with --opset all it does.")
    if whole.depth != "full" and selects_any(dataclasses.replace(whole, depth="full")):
        raise EmptySelection("The selection matches no case; with --depth full it does.")
    raise EmptySelection("The selection matches no case; 'dtypecheck list' shows what there is.")
