"""Holds the copy of a case that a variation edits."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from copy import deepcopy

from dtypecheck_reference.nesting import Map
from dtypecheck_reference.tensors import Value

from ..cases import Question
from ..editing import CaseEditor
from ..notes import Notes
from ..values.draws import Draw


class NeighbourEditor(CaseEditor):
    """Edits a copy of the `original` case. `rebuild` gives that case at another seed."""

    def __init__(
        self,
        original: Question,
        seed: int,
        rebuild: Callable[[int, Notes], Question] | None = None,
        notes: Notes | None = None,
    ) -> None:
        super().__init__(deepcopy(original.model), original)
        self.original, self.seed, self._rebuild, self.notes = original, seed, rebuild, notes or Notes()
        self._redrawn: dict[int, Mapping[str, Value]] = {}

    def draw(self, *key: object) -> Draw:
        return Draw(self.seed, "variation", *key)

    def redrawn(self, number: int) -> dict[str, Value]:
        """Returns the original's operands with other values, which are as valid: those of another seed."""
        own = self.original.operands
        if self._rebuild and number not in self._redrawn:
            self._redrawn[number] = self._rebuild(self.seed + number, self.notes).operands
        other = self._redrawn.get(number, own)
        is_alike = all(_layout(other.get(name)) == _layout(value) for name, value in own.items())
        return dict(other if is_alike else own)


def _layout(value: Value) -> object:
    if isinstance(value, list):
        return list(map(_layout, value))
    if isinstance(value, Map):
        return _layout(value.keys), _layout(value.values)
    return None if value is None else (value.dtype, value.shape)
