"""Keeps what a sweep has found in a fixed number of bins over the inputs, so that memory does not grow."""

from __future__ import annotations

import itertools
from typing import NamedTuple

import numpy as np

from dtypecheck_reference.dtypes import Array

from ..judging.outputs.elements import Grade
from .screen import Differences
from .space import InputSet

_MOST_BINS = 1024


class GradeRange(NamedTuple):
    """From input number `first` to `last`, `inputs` of them have the grade."""

    grade: Grade
    first: int
    last: int
    inputs: int


class Bins:
    def __init__(self, space: InputSet) -> None:
        bins = min(_MOST_BINS, 1 << space.bits)
        self.bin_size = space.size // bins
        self.tried = np.zeros(bins, np.int64)
        self.errors = np.zeros(bins, np.float64)  # the largest, where the spec is not silent
        self.counts = np.zeros((bins, len(Grade)), np.int64)  # but for PASS
        self.interpreted = 0
        self.worst_error = 0.0
        self.worst_input: int | None = None
        self._ends: dict[tuple[int, Grade], tuple[int, int]] = {}

    def add(self, start: int, stop: int, found: Differences) -> None:
        """Records the differences of the inputs from `start` up to `stop`. Chunks come in order."""
        self.interpreted += found.interpreted
        first_bin = start // self.bin_size
        edges = [start, *range((first_bin + 1) * self.bin_size, stop, self.bin_size), stop]
        for place, (low, high) in enumerate(itertools.pairwise(edges), first_bin):
            self.tried[place] += high - low
            part = slice(*np.searchsorted(found.positions, (low - start, high - start)))
            if part.start < part.stop:
                self._add_to_bin(place, start, found.positions[part], found.errors[part], found.grades[part])

    def _add_to_bin(self, place: int, start: int, positions: Array, errors: Array, grades: Array) -> None:
        for grade in list(Grade)[1:] if grades.any() else ():
            chosen = positions[grades == grade]
            if chosen.size:
                self.counts[place, grade] += chosen.size
                first = self._ends.get((place, grade), (start + int(chosen[0]),))[0]
                self._ends[place, grade] = first, start + int(chosen[-1])
                errors = np.where(grades == grade, 0.0, errors) if grade is Grade.UNSPECIFIED else errors
        worst = int(errors.argmax())
        self.errors[place] = max(self.errors[place], errors[worst])
        if errors[worst] > self.worst_error:
            self.worst_error, self.worst_input = float(errors[worst]), start + int(positions[worst])

    def count(self, grade: Grade) -> int:
        return int(
            self.tried.sum() - self.counts.sum() if grade is Grade.PASS else self.counts[:, grade].sum()
        )

    def ranges(self) -> list[GradeRange]:
        """Lists the ranges, worst grade first. Neighbouring bins join, but not across the sign bit."""
        found: list[GradeRange] = []
        for place, grade in sorted(self._ends, key=lambda key: (-key[1], key[0])):
            span = GradeRange(grade, *self._ends[place, grade], int(self.counts[place, grade]))
            if (place - 1, grade) in self._ends and place != len(self.tried) // 2:
                before = found.pop()
                span = span._replace(first=before.first, inputs=before.inputs + span.inputs)
            found.append(span)
        return found
