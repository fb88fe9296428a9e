"""Making a case smaller for as long as the backend shows the same fault: nodes, shapes, then values."""

from __future__ import annotations

import contextlib
import itertools
import time
from collections.abc import Callable, Iterable, Iterator
from functools import partial

import numpy as np

from dtypecheck_generators import Case
from dtypecheck_generators.editing import Arrival, CaseEditor
from dtypecheck_generators.editing.simplifying import (
    with_outputs,
    with_plain_names,
    with_results,
    with_values,
    without_one_scope,
)
from dtypecheck_generators.values.limits import as_dtype
from dtypecheck_reference.allowed.rounding import widened
from dtypecheck_reference.dtypes import STRING, Array, Kind, at, dtype_of
from dtypecheck_reference.errors import ModelError
from dtypecheck_reference.graphs.walking import outputs_of
from dtypecheck_reference.nesting import Map
from dtypecheck_reference.tensors import Value

from ..backends import Backend
from ..judging.edits import changed
from ..judging.elements import same_elements
from ..judging.faults import without_particulars
from ..judging.results import Result
from ..judging.trial import Trial, try_case
from ..judging.verdicts import Judgement, Verdict

_MOST_SINGLE_EDITS = 64
_TOLD_BY_MESSAGE = (Verdict.ERROR, Verdict.CRASH, Verdict.UNSUPPORTED, Verdict.INVALID_MODEL)


def same_fault(first: Judgement | Result, second: Judgement) -> bool:
    if (first.verdict, first.only_with_optimizer) != (second.verdict, second.only_with_optimizer):
        return False
    if bool(first.witness and first.witness.output) != bool(second.witness and second.witness.output):
        return False  # an excused error and an open value share a verdict
    return first.verdict not in _TOLD_BY_MESSAGE or (
        without_particulars(first.detail) == without_particulars(second.detail)
    )


def shrink(case: Case, trial: Trial, backend: Backend, seconds: float) -> tuple[Case, Trial]:
    """The smallest case found in that time. An invalid case stays as it is."""
    if case.expected is None or trial.judgement.verdict is Verdict.PASS:
        return case, trial
    original = case, trial
    deadline, fault, draft = time.monotonic() + seconds, trial.judgement, CaseEditor.from_case(case)

    def improves(edit: Callable[[CaseEditor], Iterator[CaseEditor]]) -> bool:
        nonlocal case, trial, draft
        for candidate in edit(draft):
            if time.monotonic() > deadline:
                break
            if smaller := candidate.case(case.id):
                attempt = try_case(smaller, backend, confirm=False)
                if same_fault(fault, attempt.judgement):
                    case, trial, draft = smaller, attempt, candidate
                    return True
        return False

    edits = (
        _fewer_runs,
        without_one_scope,
        _fewer_nodes,
        _smaller_shapes,
        _smaller_later_runs,
        _simpler_values,
    )
    while sum(_repeated(improves, edit) for edit in edits):
        pass
    improves(_plain_names)
    if case is not original[0]:
        backend.restart()  # an earlier attempt may have left damage that passed for the fault
        if not same_fault(fault, try_case(case, backend, confirm=False).judgement):
            return original
    return case, trial


def needs_symbolic_shapes(case: Case, trial: Trial, backend: Backend) -> bool:
    """Whether the same model with fixed shapes is free of the fault."""
    if case.expected is None or case.later or not trial.judgement.verdict.fails(strict=True):
        return False
    draft = CaseEditor.from_case(case)
    fixed = changed(draft, is_symbolic=False).case(case.id) if draft.is_symbolic else None
    return fixed is not None and try_case(fixed, backend, confirm=False).judgement.verdict is Verdict.PASS


def _repeated(improves: Callable[..., bool], edit: Callable[[CaseEditor], Iterator[CaseEditor]]) -> bool:
    return sum(1 for _ in iter(lambda: improves(edit), False)) > 0


def _fewer_runs(draft: CaseEditor) -> Iterator[CaseEditor]:
    if draft.threads > 1:
        yield changed(draft, threads=1)
    for number, feeds in enumerate(draft.later):
        rest = draft.later[number + 1 :]
        yield changed(draft, later=draft.later[:number] + rest)
        kept = {name: value for name, value in feeds.items() if name in draft.operands}
        yield with_values(changed(draft, later=rest), kept)
    if any(draft.later):
        yield changed(draft, later=[{} for _ in draft.later])  # the first inputs again


def _fewer_nodes(draft: CaseEditor) -> Iterator[CaseEditor]:
    if len(draft.outputs) > 1:
        yield from (with_outputs(draft, [name]) for name in draft.outputs)
    if len(draft.nodes) < 2:
        return
    count = len(draft.nodes)
    for index in _coarse_first(count - 1):  # end the graph earlier
        yield with_outputs(draft, outputs_of([draft.nodes[index]]))
    with contextlib.suppress(ModelError):
        values = draft.values()
        cuts = [draft.nodes[: index + 1] for index in _coarse_first(count - 1)]
        for cut in [*cuts, *((node,) for node in draft.nodes[1:-1])]:  # put results in the place of nodes
            names = [name for node in cut for name in node.output if name]
            if all(isinstance(values[name], np.ndarray) and name not in draft.outputs for name in names):
                for arrival in (Arrival.FED, Arrival.INITIALIZER):
                    yield with_results(draft, {name: values[name] for name in names}, arrival)


def _coarse_first(count: int) -> list[int]:
    """The positions below `count`, the middle first, so that a long graph is halved before it is whittled."""
    return sorted(range(count), key=lambda index: -((index + 1) & -(index + 1)))


def _smaller_shapes(draft: CaseEditor) -> Iterator[CaseEditor]:
    """Axes of one extent are cut together, since they usually have to match; then each alone."""
    tensors = draft.tensors
    if draft.is_symbolic:
        yield changed(draft, is_symbolic=False)
        for name, tensor in tensors.items():
            declared = draft.declared_extents(name)
            for axis in (axis for axis, extent in enumerate(declared) if not isinstance(extent, int)):
                fixed = [*declared[:axis], tensor.shape[axis], *declared[axis + 1 :]]
                yield changed(draft, extents={**draft.extents, name: fixed})
    axes = [(name, axis) for name, tensor in tensors.items() for axis, n in enumerate(tensor.shape) if n > 1]
    for extent in sorted({tensors[name].shape[axis] for name, axis in axes}, reverse=True):
        alike = [(name, axis) for name, axis in axes if tensors[name].shape[axis] == extent]
        subsets = [alike, *itertools.combinations(alike, 1), *itertools.combinations(alike[:6], 2)]
        for chosen in dict.fromkeys(map(tuple, subsets)):
            for kept in _slices(extent):
                yield _cut(draft, chosen, extent, kept)
    for name, value in draft.operands.items():
        if isinstance(value, Map):
            parts = (Map(value.keys[kept], value.values[kept]) for kept in _slices(value.keys.size))
            yield from (with_values(draft, {name: part}) for part in parts)
    for name, tensor in tensors.items():  # an index has to shrink before its table can
        if dtype_of(tensor).is_integer and tensor.any() and len(tensors) > 1 and tensor.size > 1:
            yield with_values(draft, {name: np.zeros_like(tensor)})


def _cut(draft: CaseEditor, axes: Iterable[tuple[str, int]], extent: int, kept: slice) -> CaseEditor:
    """Cuts those of the axes that have this extent: in a later run, some may have another."""

    def cut(axis: int, value: Value) -> Value:
        if isinstance(value, np.ndarray) and value.shape[axis] == extent:
            return np.ascontiguousarray(value[at(*[slice(None)] * axis, kept)])
        return value

    edited = draft.copy()
    for name, axis in axes:
        edited.map_operand(name, partial(cut, axis))
    return edited


def _smaller_later_runs(draft: CaseEditor) -> Iterator[CaseEditor]:
    for number, feeds in enumerate(draft.later):
        for smaller in _smaller_shapes(changed(draft.cut([], feeds, ()), later=[], is_symbolic=False)):
            yield changed(draft, later=[*draft.later[:number], smaller.operands, *draft.later[number + 1 :]])


def _slices(extent: int) -> Iterator[slice]:
    dropped = extent // 2
    while dropped:
        yield from (slice(0, extent - dropped), slice(dropped, extent))
        dropped //= 4 if dropped > 3 else 2


def _simpler_values(draft: CaseEditor) -> Iterator[CaseEditor]:
    for name, tensor in draft.tensors.items():
        if tensor.size and dtype_of(tensor).kind is not Kind.COMPLEX:
            yield from (with_values(draft, {name: simpler}) for simpler in _simpler(tensor))


def _simpler(tensor: Array) -> Iterator[Array]:
    """Each element only ever moves towards the start of: zero, one, a whole number, anything else."""
    dtype = dtype_of(tensor)
    targets = [
        np.broadcast_to(as_dtype(n, dtype), tensor.shape) for n in (("", "a") if dtype is STRING else (0, 1))
    ]
    if dtype.is_float:
        targets.append(as_dtype(np.rint(widened(tensor)), dtype))
    changeable = np.ones(tensor.shape, np.bool_)
    for target in targets:
        changeable = np.asarray(changeable & ~same_elements(tensor, target))
        places = np.flatnonzero(changeable)
        parts = 1
        while parts <= min(len(places) * 2 - 1, _MOST_SINGLE_EDITS):
            for part in filter(len, np.array_split(places, parts)):
                simpler = tensor.copy()
                simpler.flat[part] = target.flat[part]
                yield simpler
            parts *= 2


def _plain_names(draft: CaseEditor) -> Iterator[CaseEditor]:
    """Exporters' names are long, and not all of them can be written as ONNX text."""
    old = [*draft.operands, *(name for node in draft.nodes for name in node.output if name)]
    if all(name.isidentifier() and name.isascii() for name in old) and not any(n.name for n in draft.nodes):
        return
    yield with_plain_names(draft)
