"""Shows a case under edit node by node, with the shape of every value."""

from __future__ import annotations

import math
from collections import Counter
from collections.abc import Callable, Iterator
from functools import cached_property
from typing import Any, NamedTuple, TypeAlias

import numpy as np
from onnx import NodeProto, helper

from dtypecheck_reference.allowed.rounding import widened
from dtypecheck_reference.dtypes import INT64, Array, DType, dtype_of
from dtypecheck_reference.errors import InvalidModel
from dtypecheck_reference.graphs.loading import load_node
from dtypecheck_reference.graphs.protos import make_node, remove_attribute
from dtypecheck_reference.graphs.walking import names_read
from dtypecheck_reference.interpreter.evaluation import run_node
from dtypecheck_reference.interpreter.traits import has_trait
from dtypecheck_reference.signatures import Signature, signature_of
from dtypecheck_reference.tensors import Value
from dtypecheck_reference.traits import Trait

from ...editing import Arrival
from ...values.limits import as_dtype
from ..neighbour_editor import NeighbourEditor
from .roles import SHAPE_KEEPING, is_data

Shape: TypeAlias = tuple[int, ...]


class ChangeDoesNotFit(InvalidModel):
    """The change gives a model that the spec's text does not allow, or no other model at all."""


def require(condition: object) -> None:
    if not condition:
        raise ChangeDoesNotFit("The change does not fit this graph.")


class Change(NamedTuple):
    name: str
    apply: Callable[[ShapeView], object]  # to the view of any seed
    weight: float  # how likely it is to show a fault: 1 for the likeliest, 0 if it repeats an earlier change
    opset: int = 0  # that it moves the model to


class ShapeView:
    """Gives access to the nodes and values of a case. Operands are the values that no node computes.

    `fitted` holds each node's input shapes when it was last known to be valid; it is worked out if not given.
    """

    def __init__(self, editor: NeighbourEditor, fitted: list[list[Shape | None]] | None = None) -> None:
        self.editor = editor
        self.operands = editor.tensors
        nodes = editor.nodes
        self._makers = {name: node for node in nodes for name in node.output}
        self._computed: dict[str, Value] = {}
        self.pinned: set[str] = set()  # operands whose shapes are the point of a change
        self.at_back = False  # whether axes come and go at the end of a shape
        seen = Counter[str]()
        self.sites: list[NodeSite] = []
        for index, node in enumerate(nodes):
            seen[op := node.op_type] += 1
            self.sites.append(NodeSite(self, node, index, f"{op}{seen[op]}" if seen[op] > 1 else op))
        for site in self.sites:
            site.fitted = fitted[site.index] if fitted else site.shapes

    def value(self, name: str) -> Array:
        """Returns a value, or the first tensor of a sequence.

        A computed one may differ by platform, so it must not get into a case.
        """
        value = self._evaluated(name)
        tensor = value[0] if isinstance(value, list) and value else value
        require(isinstance(tensor, np.ndarray))
        return np.asarray(tensor)

    def _evaluated(self, name: str) -> Value:
        if name in self.operands:
            return self.operands[name]
        if name not in self._computed:
            node = load_node(self._makers[name], self.editor.opset)
            self._computed |= run_node(node, {read: self._evaluated(read) for read in node.reads})
        return self._computed[name]

    def shape(self, name: str) -> Shape:
        return self.value(self.source(name)).shape

    def dtype(self, name: str) -> DType:
        return dtype_of(self.value(name))

    def source(self, name: str) -> str:
        """Names the earliest value from which this one has its shape."""
        while name in self._makers and self._makers[name].op_type in SHAPE_KEEPING:
            name = self._makers[name].input[0]
        return name

    def readers(self, name: str) -> Iterator[tuple[NodeSite, int]]:
        for site in self.sites:
            yield from ((site, position) for position, read in enumerate(site.node.input) if read == name)

    @cached_property
    def frozen(self) -> frozenset[str]:
        """Names the values that settings, indices and integer divisors are made from."""
        found: set[str] = set()
        for site in reversed(self.sites):
            inherits = not has_trait(site.op, Trait.MEASURES) and found.issuperset(site.node.output)
            for position, name in enumerate(site.node.input):
                is_computed_divisor = site.divides_integers and position == 1 and name not in self.operands
                if inherits or is_computed_divisor or not is_data(site.op, position):
                    found.add(name)
        return frozenset(found)

    @cached_property
    def data(self) -> list[str]:
        """Names the operands that may take other shapes and values, the fed ones first."""
        read = dict.fromkeys(name for site in self.sites for name in site.node.input)
        names = [name for name in read if name in self.operands and name not in self.frozen]
        return sorted(names, key=lambda name: name not in self.editor.feeds)

    def set(self, name: str, array: Array) -> None:
        self.editor.set_operand(name, array)
        self.operands[name] = array
        self.changed()

    def add(self, array: Array, wish: str, fed: bool = False) -> str:
        name = self.editor.add_operand(array, wish, Arrival.FED if fed else Arrival.INITIALIZER)
        self.operands[name] = array
        return name

    def changed(self) -> None:
        self._computed.clear()

    def resize(self, name: str, shape: Shape, spread: bool = False) -> None:
        """Gives an operand another shape. Its own values are dealt out again, so they stay in their domain.

        With `spread`, a single number is joined by larger ones of its sign.
        """
        old, count = self.operands[name], math.prod(shape)
        if old.shape == shape:
            return
        require(old.size or not count)
        if count == old.size or not count:
            new = old.reshape(-1)[:count]
        elif spread and old.size == 1:
            new = _spread(old.reshape(-1), count)
        else:
            new = self.editor.draw(name, shape).deal(old.reshape(-1), count)
        self.set(name, new.reshape(shape))

    def drop_unread(self) -> None:
        self.editor.remove(self.operands.keys() - names_read(self.editor.graph))


def _spread(one: Array, count: int) -> Array:
    """Makes `count` numbers from one, by whole steps, so that an exponent stays whole."""
    dtype = dtype_of(one)
    if not (dtype.is_float or dtype.is_integer):
        return np.resize(one, count)
    first = widened(one).item()
    numbers = [first + n % 3 * (-1 if first < 0 else 1) for n in range(count)]
    return as_dtype([number if dtype.min <= number <= dtype.max else first for number in numbers], dtype)


class NodeSite:
    """Edits one node. A setting is an attribute or an input that is an operand, by its name in the schema."""

    def __init__(self, view: ShapeView, node: NodeProto, index: int, label: str) -> None:
        self.view, self.node, self.index, self.label = view, node, index, label
        self.op = node.op_type
        self.fitted: list[Shape | None] = []
        self.is_edited = False

    @property
    def signature(self) -> Signature:
        return signature_of(self.op, self.view.editor.opset)

    @property
    def shapes(self) -> list[Shape | None]:
        return [self.view.shape(name) if name else None for name in self.node.input]

    def shape(self, position: int = 0) -> Shape:
        return self.view.shape(self.node.input[position])

    @property
    def rank(self) -> int:
        return len(self.shape())

    @property
    def divides_integers(self) -> bool:
        return self.op in ("Div", "Mod") and self.view.dtype(self.node.input[0]).is_integer

    def has(self, position: int) -> bool:
        return position < len(self.node.input) and bool(self.node.input[position])

    def position(self, key: str) -> int | None:
        return next((n for n, formal in enumerate(self.signature.inputs) if formal.name == key), None)

    def is_computed(self, key: str) -> bool:
        position = self.position(key)
        return (
            position is not None
            and self.has(position)
            and self.node.input[position] not in self.view.operands
        )

    def get(self, key: str, default: Any = None) -> Any:
        """Returns a setting as Python numbers, text and lists."""
        for attribute in (attribute for attribute in self.node.attribute if attribute.name == key):
            value = helper.get_attribute_value(attribute)
            return value.decode() if isinstance(value, bytes) else value
        position = self.position(key)
        if position is None or not self.has(position):
            return default
        require(not self.is_computed(key))
        return widened(self.view.operands[self.node.input[position]]).tolist()

    def put(self, **settings: Any) -> None:
        """Changes these settings. None leaves one out."""
        for key, value in settings.items():
            remove_attribute(self.node, key)
            if (position := self.position(key)) is not None:
                self._put_input(position, key, value)
            elif value is not None:
                require(key in self.signature.attribute_types)
                made = make_node(self.op, [], [], self.view.editor.opset, **{key: value})
                self.node.attribute.extend(made.attribute)
        self.is_edited = True
        self.view.changed()

    def read(self, position: int, name: str) -> None:
        inputs = self.node.input
        inputs.extend([""] * (position + 1 - len(inputs)))
        inputs[position] = name
        while inputs and not inputs[-1]:
            del inputs[-1]
        self.is_edited = True
        self.view.changed()

    def need(self, position: int, shape: Shape) -> None:
        """Gives that input this shape, if it is there."""
        if self.has(position) and self.shape(position) != shape:
            require(self.is_free(position))
            self.view.resize(self.view.source(self.node.input[position]), shape)

    def is_free(self, position: int) -> bool:
        source = self.view.source(self.node.input[position])
        return source in self.view.operands and source not in self.view.pinned

    def _put_input(self, position: int, key: str, value: Any) -> None:
        view, old = self.view, self.node.input[position] if self.has(position) else ""
        require(not self.is_computed(key))
        if value is None:
            self.read(position, "")
            return
        array = value if isinstance(value, np.ndarray) else _holding(value, self._dtype_at(position))
        if old and len(list(view.readers(old))) == 1:
            view.set(old, array)
        else:
            self.read(position, view.add(array, key))

    def _dtype_at(self, position: int) -> DType:
        signature = self.signature
        variable = signature.input(position).variable
        for other, name in enumerate(self.node.input):
            if name and signature.input(other).variable == variable:
                return self.view.dtype(name)
        choices = [kind.dtype for kind in signature.constraints[variable]]
        return INT64 if INT64 in choices else choices[0]


def _holding(value: Any, dtype: DType) -> Array:
    require(dtype.is_float or dtype.is_integer)
    numbers = np.array(value, object).reshape(-1)
    require(dtype.is_float or all(n == int(n) and dtype.min <= n <= dtype.max for n in numbers))
    return np.asarray(as_dtype(value, dtype))
