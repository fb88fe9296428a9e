"""A case in the form in which it is asked and kept, for which no interpreter is needed."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from dtypecheck_generators import Case, build_case
from dtypecheck_generators.catalog import Row
from dtypecheck_generators.lookup import build_row
from dtypecheck_reference.allowed import Allowance
from dtypecheck_reference.dtypes import Array

from ..backends.batches import Order
from ..backends.queries import Query, query_of
from ..judging.examining import stored
from ..judging.history import feeds_of
from ..judging.results import StoredCase
from ..runs.packing import TensorRow, pack
from ..support.nested import flattened, mapped
from ..worker.frames import Header, Payload, frame


@dataclass
class Prepared:
    kept: StoredCase
    tensors: dict[str, TensorRow]  # those that `kept` names
    order: Order
    is_valid: bool
    twin: Order | None
    case: Case | None = None  # one from the cache has none until it is built again

    def built(self, seed: int) -> Case:
        self.case = self.case or build_case(self.kept.id, seed)
        return self.case

    def record(self) -> bytes:
        payload, rows = Payload(), self.tensors.values()
        orders = [self.order, self.twin] if self.twin else [self.order]
        header = {
            "case": self.kept,
            "is_valid": self.is_valid,
            "orders": [(order.runs, payload.add(order.query), len(order.query)) for order in orders],
            "tensors": [(*row[:3], payload.add(row[3]), len(row[3])) for row in rows],
        }
        return frame(header, payload)


@dataclass
class Unbuilt:
    """A case that a slip of our own kept from being built."""

    kept: StoredCase
    error: Exception


def from_record(header: Header, data: memoryview) -> Prepared:
    case_id, ops, dtypes, *rest = header["case"]
    order, *twin = (Order(Query(bytes(data[at : at + size])), runs) for runs, at, size in header["orders"])
    tensors = {
        digest: (digest, dtype, shape, bytes(data[at : at + size]))
        for digest, dtype, shape, at, size in header["tensors"]
    }
    kept = StoredCase(case_id, tuple(ops), tuple(dtypes), *rest)
    return Prepared(kept, tensors, order, header["is_valid"], twin[0] if twin else None)


def prepared(row: Row, seed: int) -> Prepared | Unbuilt:
    tensors: dict[str, TensorRow] = {}
    try:
        case = build_row(row, seed)
        kept, twin = _with_its_answer(case, tensors), _order(case.twin) if case.twin else None
        return Prepared(kept, tensors, _order(case), case.expected is not None, twin, case)
    except Exception as error:
        return Unbuilt(StoredCase(*row.entry, exact=True, edition=row.edition), error)


def _order(case: Case) -> Order:
    runs = feeds_of(case)
    return Order(query_of(case.model_bytes, runs, case.threads), len(runs))


def _with_its_answer(case: Case, tensors: dict[str, TensorRow]) -> StoredCase:
    expected = case.all_expected
    allowances = flattened(expected)
    is_open = any(one.open_codes is not None for one in allowances)
    return stored(case)._replace(
        exact=all(one.bands is None and one.number is None and one.check is None for one in allowances),
        packed_expected=pack(
            None if case.expected is None else mapped(lambda one: one.value, expected), tensors
        ),
        packed_reasons=pack(mapped(_reasons, expected) if is_open else None, tensors),
    )


def _reasons(allowance: Allowance) -> Array:
    codes = allowance.open_codes
    return np.zeros(allowance.shape, np.uint8) if codes is None else codes
