"""The results that answers have led to, so that the same answers are not judged twice."""

from __future__ import annotations

import hashlib
import itertools
import json
from collections.abc import Sequence
from typing import Any

from ..backends.outcomes import Outcome
from ..backends.requests import BackendInfo
from ..judging.results import Result, StoredCase
from ..runs.columns import case_columns, result_columns, result_from

_MOST_PER_CASE = 8  # on average: a backend may give other outputs in every run


class KnownResults:
    """Holds the results of one group, each as the columns that a run file has for it."""

    def __init__(self, content: bytes | None = None) -> None:
        self._columns: dict[str, Sequence[Any]] = json.loads(content or b"{}")  # the last used comes last
        self.is_changed = False

    def recall(self, key: str, case: StoredCase, backend: str) -> Result | None:
        if key not in self._columns:
            return None
        columns = self._columns[key] = self._columns.pop(key)
        return result_from([*case_columns(case), *columns], {0: backend})

    def keep(self, key: str, result: Result) -> None:
        columns = list(result_columns(result, 0))
        self.is_changed |= self._columns.get(key) != columns
        self._columns[key] = columns

    def content(self, stored: KnownResults, cases: int) -> bytes:
        """Gives the bytes to store, which include the results that only `stored` has."""
        columns = {key: row for key, row in stored._columns.items() if key not in self._columns}
        columns |= self._columns
        dropped = max(0, len(columns) - _MOST_PER_CASE * cases)
        return json.dumps(dict(itertools.islice(columns.items(), dropped, None))).encode()


def key_of(case: StoredCase, info: BackendInfo, outcomes: Sequence[Outcome], packed: str) -> str:
    """Digests all that a verdict depends on. `packed` has the digests of the first outcome's outputs."""
    said = [[value for name, value in vars(outcome).items() if name != "outputs"] for outcome in outcomes]
    facts = ascii(
        (case.id, case.digest, info.float32, info.is_narrow_by_default, info.accuracy, packed, said)
    )
    return hashlib.blake2b(facts.encode(), digest_size=16).hexdigest()
