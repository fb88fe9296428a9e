"""A case in the form in which it is asked and cached. It is built and interpreted only on demand."""

from __future__ import annotations

from dataclasses import dataclass
from typing import NamedTuple

from dtypecheck_generators import Case
from dtypecheck_generators.answers import Answer
from dtypecheck_generators.catalog import Row
from dtypecheck_generators.lookup import build_row
from dtypecheck_reference.graphs.packaging import ExternalData

from ..backends.scope import Scope
from ..backends.workers.batches import BatchItem
from ..backends.workers.queries import Query, query_of
from ..judging.asking.history import feeds_of
from ..judging.results import StoredCase
from ..runs.answers import interpreted
from ..runs.packing import TensorRow, pack
from ..worker.frames import Header, Payload, frame


class PackedAnswer(NamedTuple):
    """Holds the interpreter's answer as a run file has it."""

    is_exact: bool
    values: str | None
    reasons: str | None
    tensors: dict[str, TensorRow]  # those that the values and reasons name


@dataclass
class PreparedCase:
    row: Row
    seed: int
    digest: str
    order: BatchItem
    is_valid: bool
    twin: BatchItem | None
    packed: PackedAnswer | None = None  # until it is needed
    case: Case | None = None  # one from the cache has none until it is built again
    is_cached: bool = False  # the cache has all of the above

    @property
    def known_answer(self) -> Answer | None:
        return self.row.answer if self.seed == 0 else None

    def built(self) -> Case:
        self.case = self.case or build_row(self.row, self.seed)
        return self.case

    def outside(self, scope: Scope) -> str:
        """Names what puts the case out of that scope, if anything does."""
        if not scope:
            return ""
        return scope.first_unlisted(*self.row.entry[1:3]) or scope.first_outside(self.built())

    def without_answer(self) -> StoredCase:
        is_exact = bool(self.known_answer and self.known_answer.is_exact)
        return StoredCase(*self.row.entry, self.digest, is_exact, None, None, self.row.edition)

    def with_answer(self, tensors: dict[str, TensorRow]) -> StoredCase:
        """Adds the answer's tensors to `tensors`."""
        if self.packed is None:
            found, own = interpreted(self.built()), dict[str, TensorRow]()
            self.packed = PackedAnswer(found.is_exact, pack(found.values, own), pack(found.reasons, own), own)
            self.is_cached = False
        tensors |= self.packed.tensors
        return StoredCase(*self.row.entry, self.digest, *self.packed[:3], self.row.edition)

    def record(self) -> bytes:
        payload, orders = Payload(), [self.order, self.twin] if self.twin else [self.order]
        header: Header = {
            "digest": self.digest,
            "is_valid": self.is_valid,
            "orders": [(order.runs, payload.add(order.query), len(order.query)) for order in orders],
        }
        if self.order.external:
            header["external"] = self.order.external.value
        if self.packed:
            rows = self.packed.tensors.values()
            header["answer"] = self.packed[:3]
            header["tensors"] = [(*row[:3], payload.add(row[3]), len(row[3])) for row in rows]
        return frame(header, payload)


@dataclass
class UnbuiltCase:
    """A fault of our own kept this case from being built."""

    kept: StoredCase
    error: Exception


def from_record(row: Row, seed: int, header: Header, data: memoryview) -> PreparedCase:
    order, *twin = (
        BatchItem(Query(bytes(data[at : at + size])), runs) for runs, at, size in header["orders"]
    )
    if "external" in header:
        order = order._replace(external=ExternalData(header["external"]))
    case = PreparedCase(row, seed, header["digest"], order, header["is_valid"], twin[0] if twin else None)
    if "answer" in header:
        tensors = {
            digest: (digest, dtype, shape, bytes(data[at : at + size]))
            for digest, dtype, shape, at, size in header["tensors"]
        }
        is_exact, values, reasons = header["answer"]
        case.packed = PackedAnswer(is_exact, values, reasons, tensors)
    case.is_cached = True
    return case


def prepared(row: Row, seed: int) -> PreparedCase | UnbuiltCase:
    try:
        case = build_row(row, seed)
        twin = _order(case.twin) if case.twin else None
        return PreparedCase(row, seed, case.digest, _order(case), case.expected is not None, twin, case=case)
    except Exception as error:
        return UnbuiltCase(StoredCase(*row.entry, exact=True, edition=row.edition), error)


def _order(case: Case) -> BatchItem:
    runs = feeds_of(case)
    return BatchItem(query_of(case.model_bytes, runs, case.threads), len(runs), external=case.external)
