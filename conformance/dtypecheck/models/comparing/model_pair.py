"""Loads two models, pairs their inputs and outputs, and gives both the same sets of inputs."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np

from dtypecheck_reference.dtypes import dtype_of
from dtypecheck_reference.feeds import bind_feeds
from dtypecheck_reference.graphs.loading import Graph, Port
from dtypecheck_reference.graphs.sorting import sort_nodes
from dtypecheck_reference.tensors import Value

from ...support.errors import UsageError
from ...support.text import counted, listed
from ..evaluating.evaluator import ModelEvaluator
from ..evaluating.fed_model import FedModel
from ..evaluating.sizes import with_fitting_sizes
from ..loading.inputs import data_sets, given_inputs
from ..loading.reading import DataSet, ModelFile, read_arrays, read_data_sets
from ..structure.foreign import load_any_model
from .matching import Ports
from .sides import Side
from .storage import held_as

_TENSOR_FILES = (".npy", ".npz", ".pb")


class LoadedModel:
    def __init__(self, label: str, file: ModelFile) -> None:
        sort_nodes(file.model)
        self.label, self.file, self.graph = label, file, load_any_model(file.model)


def paired_ports(first: Graph, second: Graph) -> Ports:
    required = [[x for x in graph.inputs if x.name not in graph.initializers] for graph in (first, second)]
    inputs = _paired(*required)
    if extra := [port.name for port in required[1] if port.name not in inputs]:
        raise UsageError(f"Only the second model has the input {listed(map(repr, extra), 4)}.")
    outputs = _paired(first.outputs, second.outputs)
    if not outputs:
        raise UsageError("The two models have no output in common.")
    optional = {port.name for port in first.inputs} & {port.name for port in second.inputs}
    return Ports({name: name for name in optional} | inputs, outputs)


def _paired(first: Sequence[Port], second: Sequence[Port]) -> dict[str, str]:
    """Pairs by name, and the rest in order if there are as many on each side."""
    ours, theirs = ([port.name for port in ports] for ports in (first, second))
    left, right = [x for x in ours if x not in theirs], [x for x in theirs if x not in ours]
    by_order = dict(zip(right, left, strict=True)) if len(left) == len(right) else {}
    return {name: by_order.get(name, name) for name in theirs if name in ours or name in by_order}


def input_sets(
    models: Sequence[tuple[Path, LoadedModel]],
    ports: Ports,
    files: Sequence[str],
    dims: Mapping[str, Sequence[int]],
    evaluator: ModelEvaluator,
    seed: int,
) -> list[DataSet]:
    """Returns the sets of inputs for the first model, at sizes that the last takes too."""
    graph, stored = models[0][1].graph, list[DataSet]()
    for path, model in reversed(models):
        found = read_data_sets(path, model.file.model)
        names = {} if model.graph is graph else ports.inputs
        stored = [DataSet(x.name, {names.get(n, n): v for n, v in x.inputs.items()}) for x in found] or stored
    graph = _with_fixed_extents(graph, models[-1][1].graph, ports)
    given_sets, sets = list(_split(files)), list[DataSet]()
    for label, texts in given_sets:
        given = _converted(given_inputs(graph, texts), graph)
        bases = [replace(x, inputs=_converted(x.inputs, graph)) for x in stored]
        for data in data_sets(graph, bases, given, dims, seed):
            name = ",".join(filter(None, [label if len(given_sets) > 1 else "", data.name]))
            data = replace(with_fitting_sizes(graph, data, evaluator, seed), name=name)
            sets += _with_later_steps(FedModel(models[0][1].file.model, graph, data, evaluator, seed))
    return sets


def _with_later_steps(first: FedModel) -> Iterator[DataSet]:
    """Each step of a decoder is a set of its own, with the first model's caches."""
    fed: FedModel | None = first
    while fed:
        yield replace(fed.data, name=fed.data.id_of(""))
        step = fed.data.step
        fed = fed.after(Side(fed, {}).values) if step and step.number + 1 < step.count else None


def for_second(data: DataSet, second: Graph, ports: Ports) -> DataSet:
    inputs = {name: data.inputs[other] for name, other in ports.inputs.items() if other in data.inputs}
    return replace(data, inputs=bind_feeds(second, _converted(inputs, second)))


def _converted(inputs: Mapping[str, Value], graph: Graph) -> dict[str, Value]:
    """Rounds floats to the type of their input, and converts integers that it holds."""
    found = dict(inputs)
    for port in graph.inputs:
        if (
            port.type
            and isinstance(value := found.get(port.name), np.ndarray)
            and value.dtype.kind not in "OSU"
        ):
            ours, theirs = dtype_of(value.astype(value.dtype.newbyteorder("="), copy=False)), port.type.dtype
            if (ours.is_float and theirs.is_float) or (ours.is_integer and theirs.is_integer):
                held = held_as(value.astype(ours.numpy, copy=False), theirs)
                found[port.name] = held if ours.is_float or np.array_equal(held, value) else value
    return found


def _with_fixed_extents(first: Graph, second: Graph, ports: Ports) -> Graph:
    """Fixes the symbolic extents of the first model's inputs that the second has fixed."""
    others = {ports.inputs.get(port.name): port.shape for port in second.inputs}

    def fixed(port: Port) -> Port:
        other = others.get(port.name)
        if port.shape is None or other is None or len(other) != len(port.shape):
            return port
        pairs = zip(port.shape, other, strict=True)
        return replace(
            port, shape=tuple(b if isinstance(b, int) and not isinstance(a, int) else a for a, b in pairs)
        )

    return replace(first, inputs=tuple(map(fixed, first.inputs)))


def _split(files: Sequence[str]) -> Iterator[tuple[str, list[str]]]:
    """Yields the name of each set with its `--input` texts.

    A folder stands for its files, in the order of their names. An input with several files takes one in each
    set, and an input with one file has it in all.
    """
    columns: dict[str, list[tuple[str, Path]]] = defaultdict(list)
    for text in files:
        prefix = "" if Path(text).exists() else text[: text.find("=") + 1]
        path = Path(text.removeprefix(prefix))
        if not (text.removeprefix(prefix) and path.is_dir()):
            # Two archives are two sets, unless each has other inputs.
            key = prefix or (",".join(sorted(read_arrays(path))) if path.is_file() else text)
            columns[key].append((text, path))
        elif found := sorted(x for x in path.iterdir() if x.suffix.lower() in _TENSOR_FILES):
            columns[prefix or text] += ((f"{prefix}{one}", one) for one in found)
        else:
            raise UsageError(f"The folder {path} holds no .npy, .npz or .pb file.")
    longest = max(columns.values(), key=len, default=[("", Path())])
    for key, column in columns.items():
        if len(column) not in (1, len(longest)):
            raise UsageError(
                f"--input {key} has {counted(len(column), 'file')}, and another has {len(longest)}."
            )
    for number, (_, path) in enumerate(longest):
        yield path.name, [column[number % len(column)][0] for column in columns.values()]
