"""Frees a model's batch size, if the rows of a batch can be shown to stay apart."""

from __future__ import annotations

import math
from collections.abc import Iterator, Sequence
from copy import deepcopy

import numpy as np

from dtypecheck_reference.errors import ModelError
from dtypecheck_reference.tensors import Value

from ..batch_sizes.growth import RowLayout
from ..batch_sizes.search import BatchSearch
from ..batch_sizes.separation import RowSeparation
from ..evaluating.fed_model import FedModel
from . import symbolic_batch
from .changes import MendEntry, MendKind, MendReport
from .evidence import Closeness, Disagreement, outputs_of

ROWS = 5
# The batches that a model's own constants call for may have this many rows, and compute this many elements.
_MOST_ROWS, _MOST_ELEMENTS = 2**14, 2**28


def free_batch_size(old: FedModel, report: MendReport) -> FedModel | None:
    """Gives the new model with a batch of rows that differ, or None if the model is left as it was.

    It is all or nothing: a model that takes a batch and gives wrong rows is worse than one that refuses.
    """
    search = BatchSearch(old)
    separation = RowSeparation(search)
    if obstacles := symbolic_batch.obstacles(old, search):
        report.not_mended += obstacles
        return None
    if doubt := next(_doubts(search, separation), ""):
        if search.fixed_inputs or search.growths:
            report.not_mended.append(
                MendEntry(MendKind.BATCH, "", f"the batch size is left as it was: {doubt}")
            )
        else:
            report.notes.append(
                MendEntry(MendKind.BATCH, "", f"the batch size is free already, though {doubt}")
            )
        return None
    model = deepcopy(old.model)
    changes = symbolic_batch.free_batch(old.with_model(model), search)
    new, shown = old.with_model(model), ROWS + 2 if search.size == ROWS else ROWS
    counts = sorted({1, search.size - 1, search.size + 1, shown, *separation.sizes} - {0})
    try:
        rows = _KnownRows(old, search)
        for count in counts:
            rows.compare(new, count, f" (see {separation.sizes[count]})" if count in separation.sizes else "")
    except Disagreement as error:
        report.not_mended.append(MendEntry(MendKind.BATCH, "", f"the batch size is left as it was: {error}"))
        return None
    report.changes += changes
    sizes = f"{', '.join(map(str, counts[:-1]))} and {counts[-1]}"
    report.evidence.append(
        f"in batches of {sizes}, each row gets what it got at batch size {search.size}, {rows.closeness}"
    )
    return rows.batch(new, shown)


def _doubts(search: BatchSearch, separation: RowSeparation) -> Iterator[str]:
    yield from separation.doubts()
    for port in search.fed_model.graph.outputs:
        layout = search.layouts.get(port.name)
        if layout and layout != RowLayout(0) and search.extents[port.name] != search.size:
            yield f"the rows would be merged into another axis of the output {port.name!r}"
    rows = sum(separation.sizes)
    if rows > _MOST_ROWS or rows * separation.elements > _MOST_ELEMENTS * search.size:
        size = max(separation.sizes)
        yield f"{separation.sizes[size]} changes near a batch of {size - 1:,}, which is too large to try"


class _KnownRows:
    """Holds rows that differ, and what the old model gives for each of them at its own batch size."""

    def __init__(self, old: FedModel, search: BatchSearch) -> None:
        self._layouts, self.closeness = search.layouts, Closeness(old.graph)
        blocks = [old.varied(search.batched, n + 1) for n in range(math.ceil(ROWS / search.size))]
        self._inputs = {
            name: [row for block in blocks for row in self._layouts[name].rows(block[name], search.size)]
            for name in search.batched
        }
        self._outputs: dict[str, list[Value]] = {port.name: [] for port in old.graph.outputs}
        for block in blocks:
            try:
                outputs = outputs_of(old.with_inputs(block)).values
            except ModelError as error:
                raise Disagreement(
                    f"the model does not run on other rows: {str(error).rstrip('.')}"
                ) from None
            for name, value in outputs.items():
                self._outputs[name] += self._parts(name, value, search.size)

    def batch(self, model: FedModel, count: int) -> FedModel:
        """Feeds the model a batch of that size, which is filled by repeating the known rows."""
        inputs = {
            name: np.concatenate([rows[n % len(rows)] for n in range(count)], self._layouts[name].axis)
            for name, rows in self._inputs.items()
        }
        return model.with_inputs(inputs)

    def compare(self, new: FedModel, count: int, hint: str) -> None:
        """Compares each row at its own scale, so that a large one hides no fault in a small one."""
        try:
            together = outputs_of(self.batch(new, count))
            for name, value in together.values.items():
                known = self._outputs[name]
                for n, part in enumerate(self._parts(name, value, count)):
                    row = f"row {n} of " if name in self._layouts else ""
                    self.closeness.add(name, known[n % len(known)], part, together.precisions[name], row)
        except (Disagreement, ModelError) as error:
            raise Disagreement(f"in a batch of {count}{hint}: {str(error).rstrip('.')}") from None

    def _parts(self, name: str, value: Value, count: int) -> Sequence[Value]:
        """Splits an output into its rows. One that has no rows is a single part."""
        if (layout := self._layouts.get(name)) is None:
            return [value]
        if not isinstance(value, np.ndarray) or value.ndim <= layout.axis or value.shape[layout.axis] % count:
            raise Disagreement(f"the output {name!r} does not have {count} rows")
        return layout.rows(value, count)
