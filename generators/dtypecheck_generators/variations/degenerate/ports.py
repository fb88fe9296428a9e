"""Gives a node every set of its optional inputs and outputs, in both ways of leaving one out."""

from __future__ import annotations

import itertools
from collections.abc import Iterator, Sequence
from functools import partial
from typing import NamedTuple

from dtypecheck_reference.graphs.protos import remove_where
from dtypecheck_reference.graphs.walking import names_read
from dtypecheck_reference.signatures import Parameter

from ...cases import Question
from ...editing import Arrival
from ..declaring import Neighbour, variation
from ..graph_edits import plain_inputs
from ..neighbour_editor import NeighbourEditor
from .neutral_inputs import has_neutral_value, neutral_value
from .nodes import Site, sites_of

# The text asks for both or neither.
_TOGETHER = (("past_key", "past_value"), ("present_key", "present_value"))
_OTHER_SETS = 8  # about how many of a lone node's sets are drawn, beyond the certain ones


class _Ports(NamedTuple):
    """Holds the positions that have a name."""

    inputs: tuple[int, ...]
    outputs: tuple[int, ...]

    def __str__(self) -> str:
        return "in-{}.out-{}".format(*("".join(map(str, side)) or "none" for side in self))


@variation()
def optional_ports(question: Question) -> Iterator[Neighbour]:
    """A name lists the positions that are present, as in `LSTM.in-0125.out-1`. It may end in:

    - `blanks`: the lists have their whole length, with empty names at the end too.
    - `stored`: also, every operand is a constant, so that the node can be folded.
    - `unread`: the added outputs are no outputs of the graph.
    """
    sites, read = sites_of(question), set(names_read(question.model.graph)) - _results(question)
    for site in sites:
        formals = site.signature.inputs, site.signature.outputs
        if not any(formal.optional for side in formals for formal in side):
            continue
        own = _Ports(_named(site.node.input), _named(site.node.output))
        addable = [n for n, formal in enumerate(formals[0]) if has_neutral_value(site, formal.name)]
        needed = [n for n in own.outputs if site.node.output[n] in read]
        for ports in itertools.starmap(
            _Ports,
            itertools.product(
                _subsets(formals[0], [*own.inputs, *addable], ()),
                filter(None, _subsets(formals[1], range(len(formals[1])), needed)),
            ),
        ):
            if not _is_described(site, own, ports):
                continue
            weight = _alone(site, own, ports) if len(sites) == 1 else _in_a_graph(own, ports)
            for ending, share in _endings(site, own, ports, len(sites) == 1):
                edit = partial(_edit, site, ports, ending)
                yield Neighbour(f"{site.label}.{ports}{ending}", edit, weight=weight * share)


def _results(question: Question) -> set[str]:
    """Names the graph's outputs that no node reads."""
    graph = question.model.graph
    return {port.name for port in graph.output}.difference(*(node.input for node in graph.node))


def _named(names: Sequence[str]) -> tuple[int, ...]:
    return tuple(position for position, name in enumerate(names) if name)


def _subsets(
    formals: Sequence[Parameter], possible: Sequence[int], needed: Sequence[int]
) -> Iterator[tuple[int, ...]]:
    """Positions past the last formal one belong to a variadic port, and stay."""
    free = sorted({n for n in possible if n < len(formals) and formals[n].optional}.difference(needed))
    fixed = set(possible).difference(free)
    for count in range(len(free) + 1):
        for some in itertools.combinations(free, count):
            yield tuple(sorted(fixed.union(some)))


def _is_described(site: Site, own: _Ports, ports: _Ports) -> bool:
    """Applies what an operator's text rules out, and its schema does not."""
    if site.op == "BatchNormalization":  # Each mode has one list of outputs.
        return ports.outputs == own.outputs
    names = {site.signature.input(n).name for n in ports.inputs}
    names |= {site.signature.output(n).name for n in ports.outputs}
    if "nonpad_kv_seqlen" in names and names & {"past_key", "present_key"}:
        return False
    return all((first in names) == (second in names) for first, second in _TOGETHER)


def _alone(site: Site, own: _Ports, ports: _Ports) -> float:
    """A set is certain if, but for one port, it has all optional inputs or none, and likewise for outputs.

    Of the forms that lead to it, one that needs no neutral input weighs a little more.
    """
    exceptions = optional = 0
    for formals, present in zip((site.signature.inputs, site.signature.outputs), ports, strict=True):
        flags = [n in present for n, formal in enumerate(formals) if formal.optional]
        exceptions += min(flags.count(True), flags.count(False))
        optional += len(flags)
    chance = 1 if exceptions <= 1 else _OTHER_SETS / 2**optional
    return chance * (1.01 if set(ports.inputs) <= set(own.inputs) else 1)


def _in_a_graph(own: _Ports, ports: _Ports) -> float:
    changes = sum(len(set(old) ^ set(new)) for old, new in zip(own, ports, strict=True))
    return 0.5 if changes == 0 else 0.15 if changes == 1 else 0.02


def _endings(site: Site, own: _Ports, ports: _Ports, is_alone: bool) -> Iterator[tuple[str, float]]:
    if site.signature.outputs[-1].variadic and ports.outputs != (0,):
        return
    last_input, last_output = len(site.signature.inputs) - 1, len(site.signature.outputs) - 1
    if ports != own:
        yield "", 1
    if last_input not in ports.inputs or last_output not in ports.outputs:
        yield ".blanks", 1
        if is_alone:
            yield ".stored", 1 if len(ports.outputs) <= last_output else 0.3
    if not set(ports.outputs) <= set(own.outputs) and set(ports.outputs) & set(own.outputs):
        yield ".unread", 0.3 if is_alone else 2


def _edit(site: Site, ports: _Ports, ending: str, editor: NeighbourEditor) -> None:
    node, signature = site.node_in(editor), site.signature
    inputs, outputs = dict(enumerate(node.input)), dict(enumerate(node.output))
    for position in (position for position in ports.inputs if not inputs.get(position)):
        formal = signature.inputs[position].name
        inputs[position] = editor.add_constant(neutral_value(site, formal, editor), formal)
    is_padded = ending in (".blanks", ".stored")
    node.input[:] = _listed(inputs, ports.inputs, len(signature.inputs) * is_padded)
    if not signature.outputs[-1].variadic:
        for position in (position for position in ports.outputs if not outputs.get(position)):
            outputs[position] = editor.name(signature.outputs[position].name)
            if ending != ".unread":
                editor.graph.output.add(name=outputs[position])
        node.output[:] = _listed(outputs, ports.outputs, len(signature.outputs) * is_padded)
        gone = set(outputs.values()).difference(node.output)
        remove_where(editor.graph.output, lambda port: port.name in gone)
    for name, array in plain_inputs(editor.original).items() if ending == ".stored" else ():
        editor.put_operand(name, array, Arrival.INITIALIZER)
    editor.prune()


def _listed(names: dict[int, str], present: Sequence[int], least_length: int) -> list[str]:
    length = max(least_length, max(present, default=-1) + 1)
    return [names[position] if position in present else "" for position in range(length)]
