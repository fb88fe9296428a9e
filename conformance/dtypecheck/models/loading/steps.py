"""Plans the runs of a decoder: a prefill, and then decode steps that get its `present` as their `past`."""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from dataclasses import replace

import numpy as np

from dtypecheck_reference.graphs.loading import Graph
from dtypecheck_reference.tensors import Value

from ..structure.decoders import Decoder, Length, Role, Step
from .inputs import extents_of, resized
from .reading import DataSet

# A later length is for a model with few positions.
PROMPT_LENGTHS = (16, 4)
# The second shows what a session keeps of the first.
DECODE_STEPS = 2


def first_steps(graph: Graph, data: DataSet, decoder: Decoder) -> Iterator[Step]:
    """Yields the steps to start with that agree with the sizes and inputs that are given, the best first."""
    symbols = _symbols(graph, decoder)
    asked = {one: data.sizes[x] for x, one in symbols.items() if x in data.sizes and x not in data.free}
    new, past, total = map(asked.get, (Length.NEW, Length.PAST, Length.TOTAL))
    new = decoder.fixed_new or new
    if total is not None:
        new = total - (past or 0) if new is None else new
        past = total - new if past is None else past
        if past + new != total or min(past, new) < 0:
            return
    if new == 0:
        return
    given = {role for name, role in decoder.roles.items() if name not in data.generated}
    is_prompt = Length.PAST not in asked and (total is None or (Role.MASK in given and not past))
    count = 1 + DECODE_STEPS if is_prompt and Role.CACHE not in given else 1
    starts = [(0, new or length) for length in PROMPT_LENGTHS]
    later = [(length, new or 1) for length in PROMPT_LENGTHS]
    if past is not None:
        starts = [(past, new or 1)] if past else starts
    else:
        starts = [*later, *starts] if decoder.needs_a_past else [*starts, *later]
    for reading in filter(None, (decoder, _with_short_masks(graph, decoder))):
        yield from (Step(reading, *start, count=count) for start in dict.fromkeys(starts))


def with_one_batch(graph: Graph, data: DataSet, decoder: Decoder) -> DataSet:
    """Gives the batch size that was asked for to the inputs that have another symbol for it, or none."""
    ports = (port for port in graph.inputs if port.name in decoder.roles and len(port.shape or ()) > 1)
    firsts = [extents_of(port)[0] for port in ports if (port.name, 0) not in decoder.lengths]
    asked = [data.sizes[x] for x in firsts if isinstance(x, str) and x in data.sizes and x not in data.free]
    return replace(data, sizes=data.sizes | {x: asked[0] for x in data.free if asked and x in firsts})


def at_step(graph: Graph, data: DataSet, step: Step, seed: int) -> DataSet:
    """Returns the set with the step's sizes, and with generated inputs that fit them."""
    sizes = {symbol: step.length(one) for symbol, one in _symbols(graph, step.decoder).items()}
    free = tuple(symbol for symbol in data.free if symbol not in sizes)
    return resized(graph, replace(data, step=step, free=free), sizes, seed)


def at_last_step(graph: Graph, data: DataSet, first: Step, seed: int) -> DataSet:
    """Returns generated inputs for the longest step that follows, if the caches grow by every token."""
    if first.count == 1:
        return at_step(graph, data, first, seed)
    new = first.decoder.fixed_new or 1
    last = replace(first, past=first.past + first.new + (first.count - 2) * new, new=new)
    return at_step(graph, replace(data, generated=(*data.generated, *first.decoder.changing)), last, seed)


def next_step(graph: Graph, data: DataSet, outputs: Mapping[str, Value], seed: int) -> DataSet | None:
    """Returns the set that follows a run with these outputs, or None after the last step."""
    if (step := data.step) is None or step.number + 1 >= step.count:
        return None
    decoder, inputs = step.decoder, dict(data.inputs)
    for cache in decoder.caches:
        # In a decode step, a merged decoder puts out placeholders for the encoder's keys.
        if cache.is_updated or not step.past:
            inputs[cache.past.name] = outputs[cache.present.name]
    lengths = (np.shape(inputs[x.past.name])[x.axis] for x in decoder.caches if x.axis is not None)  # type: ignore[arg-type]
    masks = {name: np.asarray(inputs[name]) for name, role in decoder.roles.items() if role is Role.MASK}
    past, number = max(lengths, default=step.past + step.new), step.number + 1
    step = Step(decoder, past, decoder.fixed_new or 1, number, step.count, masks)
    generated = tuple(sorted(decoder.changing - {cache.past.name for cache in decoder.caches}))
    return at_step(graph, replace(data, inputs=inputs, outputs={}, generated=generated), step, seed + number)


def _symbols(graph: Graph, decoder: Decoder) -> dict[str, Length]:
    """Says what each symbol stands for. An exporter may give one to several lengths; the first has it."""
    extents = {port.name: extents_of(port) for port in graph.inputs}
    return {
        str(extents[name][axis]): length
        for length in reversed(Length)
        for (name, axis), own in decoder.lengths.items()
        if own is length
    }


def _with_short_masks(graph: Graph, decoder: Decoder) -> Decoder | None:
    """Takes the declaration at its word, if it says that a mask covers only the new tokens."""
    symbols, extents = _symbols(graph, decoder), {port.name: extents_of(port) for port in graph.inputs}
    short = {
        (name, axis): Length.NEW
        for (name, axis), length in decoder.lengths.items()
        if length is Length.TOTAL and symbols[str(extents[name][axis])] is Length.NEW
    }
    return replace(decoder, lengths={**decoder.lengths, **short}) if short else None
