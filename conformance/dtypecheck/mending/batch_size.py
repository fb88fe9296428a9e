"""The step of `mend` that frees the batch size, if the rows of a batch stay apart."""

from __future__ import annotations

import math
from collections.abc import Sequence

import numpy as np

from dtypecheck_reference.errors import InvalidInput
from dtypecheck_reference.tensors import Value

from ..models.batches import BatchSearch
from ..models.editing import copy_of
from ..models.growth import Layout
from ..models.specimens import Specimen
from . import freeing
from .changes import Item, Mending
from .evidence import Closeness, Disagreement, outputs_of

ROWS = 5


def free_batch_size(old: Specimen, report: Mending) -> Specimen | None:
    """All or nothing: a model that takes a batch and gives wrong rows is worse than one that refuses."""
    search = BatchSearch(old)
    search.run()
    if obstacles := freeing.obstacles(old, search):
        report.not_mended += obstacles
        return None
    model = copy_of(old.model)
    changes = freeing.free_batch(old.with_model(model), search)
    # Its scale comes from the whole batch by design, so only equal rows can be compared.
    are_alike = bool(search.mixing) and all("DynamicQuantize" in node.op for node in search.mixing)
    try:
        batch, closeness = same_rows(old, old.with_model(model), search, are_alike)
    except Disagreement as error:
        cause = f"; rows affect one another at {search.mixing[0]}" if search.mixing else ""
        report.not_mended.append(Item("batch", "", f"the batch size is left as it was: {error}{cause}"))
        return None
    report.changes += changes
    count = len(batch.data.inputs[search.batched[0]])  # type: ignore[arg-type]
    rows = f"each of {count} {'equal' if are_alike else 'different'} rows in one batch"
    report.evidence.append(f"{rows} gets what it got at batch size {search.size}, {closeness}")
    if are_alike:
        detail = f"the rows of a batch share the scale that {search.mixing[0]} finds"
        report.notes.append(Item("batch", "", detail))
    return batch


def same_rows(
    old: Specimen, new: Specimen, search: BatchSearch, are_alike: bool
) -> tuple[Specimen, Closeness]:
    """Each row of a new batch, which is also given, against the old model's run at its own size."""
    size, count = search.size, ROWS + 2 * (search.size == ROWS)
    blocks = [old.varied(search.batched, 0 if are_alike else n) for n in range(math.ceil(count / size))]
    batch = new.with_inputs({x: np.concatenate([one[x] for one in blocks])[:count] for x in search.batched})
    try:
        together, closeness = outputs_of(batch), Closeness(old.graph)
    except InvalidInput as error:
        raise Disagreement(f"a batch of {count} does not run: {str(error).rstrip('.')}") from None
    for number, block in enumerate(blocks):
        for name, alone in outputs_of(old.with_inputs(block)).values.items():
            layout, value, precision = (
                search.layouts.get(name),
                together.values[name],
                together.precisions[name],
            )
            if layout is None:
                closeness.add(name, alone, value, precision)
                continue
            rows = _rows(name, layout, value, count)[number * size :]
            for n, pair in enumerate(zip(_rows(name, layout, alone, size), rows, strict=False)):
                closeness.add(name, *pair, precision, f"row {number * size + n} of ")
    return batch, closeness


def _rows(name: str, layout: Layout, value: Value, count: int) -> Sequence[Value]:
    if not isinstance(value, np.ndarray) or value.shape[layout.axis] % (count * layout.lead):
        raise Disagreement(f"the output {name!r} does not have {count} rows")
    return layout.rows(value, count)
