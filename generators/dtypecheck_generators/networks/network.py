"""Holds a network while its layers are added, and writes it as a question."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from typing import Any, NamedTuple

from dtypecheck_reference.dtypes import INT64, DType
from dtypecheck_reference.graphs.protos import declare, make_node
from dtypecheck_reference.signatures import ValueType

from ..cases import Question
from ..editing import Arrival, CaseEditor
from ..notes import Notes
from ..patterns.formulas import Formula, Role, Term
from ..recipes.operands import Given, Operand, Slot
from .operands import Uniform
from .styles import Exporter, Precision, Tool

Sizes = Mapping[str, int]
_LATER_PLACES = 10_000  # The inputs of each run are drawn from places this far apart.


class Input(NamedTuple):
    name: str
    axes: tuple[int | str, ...]  # A name stands for one of the network's sizes.
    operand: Callable[[tuple[int, ...], Sizes], Operand]  # from its shape, and the sizes of the run

    def operand_at(self, sizes: Sizes) -> Operand:
        return self.operand(tuple(sizes[one] if isinstance(one, str) else one for one in self.axes), sizes)


class Network(Formula):
    """Collects a network's terms. With several `runs`, their sizes are symbols in the model."""

    def __init__(self, opset: int, exporter: Exporter, precision: Precision, runs: tuple[Sizes, ...]) -> None:
        super().__init__(opset, precision.floats)
        self.exporter, self.tool, self.precision, self.runs = exporter, exporter.tool, precision, runs
        self.is_symbolic = len(runs) > 1
        self.inputs: dict[Term, Input] = {}
        self.block_results: list[Term] = []
        self.grids: dict[Term, tuple[Term, Term]] = {}  # the scale and zero point of each dequantised value
        self._shared: dict[object, Any] = {}

    def fed(
        self,
        name: str,
        *axes: int | str,
        dtype: DType | None = None,
        operand: Callable[[tuple[int, ...], Sizes], Operand] = lambda shape, _: Uniform(shape, -1.7, 1.7),
    ) -> Term:
        """Adds an input. By default its values have a variance of about 1."""
        described = Input(name, axes, operand)
        term = self.operand(described.operand_at(self.runs[0]), dtype)
        self.inputs[term] = described
        return term

    def learned(self, *shape: int, low: float, high: float, dtype: DType | None = None) -> Term:
        return self.operand(Uniform(shape, low, high), dtype, Role.WEIGHT)

    def number(self, content: Any, dtype: DType | None = None) -> Term:
        return self.setting(content, dtype or self.dtype)

    def setting(self, content: Any, dtype: DType = INT64) -> Term:
        """TorchScript writes a constant for each use. The other exporters share equal ones."""

        def added() -> Term:
            return self.operand(Given(content), dtype, Role.SETTING)

        return added() if self.tool is Tool.TORCHSCRIPT else self.once((repr(content), dtype), added)

    def once(self, key: object, add: Callable[[], Any]) -> Any:
        """Returns what `add` gave when this key was first used."""
        if key not in self._shared:
            self._shared[key] = add()
        return self._shared[key]

    def block(self, result: Term) -> Term:
        """Notes the result of a block, which some cases put out too."""
        self.block_results.append(result)
        return result

    def written(self, outputs: Mapping[str, Term], seed: int, notes: Notes) -> Question:
        editor = CaseEditor.empty(self.opset)
        editor.is_network, editor.later = True, [{} for _ in self.runs[1:]]
        names = self._names(outputs)
        settings = Arrival.CONSTANT if self.tool is Tool.TORCHSCRIPT else Arrival.INITIALIZER
        for place, term in enumerate(self.terms):
            if term.op:
                inputs, made = ([names[one] for one in some] for some in (term.inputs, (term, *term.later)))
                node = make_node(term.op, inputs, made, self.opset, **term.attributes)
                node.name = f"{term.op}_{place}"
                editor.graph.node.append(node)
            elif term in self.inputs:
                self._feed(editor, term, Slot(term.dtype, seed=seed, place=place))
            elif term.operand:
                tensor = term.operand.make(Slot(term.dtype, seed=seed, place=place))
                arrival = settings if term.role is Role.SETTING else Arrival.INITIALIZER
                names[term] = editor.add_operand(tensor, names[term], arrival)
        editor.set_outputs(outputs)
        return editor.question(notes)

    def _feed(self, editor: CaseEditor, term: Term, slot: Slot) -> None:
        described = self.inputs[term]
        first, *later = (
            described.operand_at(sizes).make(slot._replace(place=slot.place + run * _LATER_PLACES))
            for run, sizes in enumerate(self.runs)
        )
        name = editor.add_operand(first, described.name)
        if self.is_symbolic:
            declare(editor.graph.input[-1], name, ValueType(term.dtype), described.axes)
        for feeds, value in zip(editor.later, later, strict=True):
            feeds[name] = value

    def _names(self, outputs: Mapping[str, Term]) -> dict[Term | None, str]:
        """Names each value in its exporter's manner, since slashes, dots and colons reach a runtime too."""
        computed, stored = _NAMES[self.tool]
        names: dict[Term | None, str] = {None: ""}
        for place, term in enumerate(self.terms):
            names[term] = (stored if term.operand else computed).format(op=term.op or "Part", place=place)
        names.update((term, described.name) for term, described in self.inputs.items())
        names.update((term, name) for name, term in outputs.items())
        return names


_NAMES = {
    Tool.TORCHSCRIPT: ("/model/{op}_{place}_output_0", "onnx::Param_{place}"),
    Tool.DYNAMO: ("val_{place}", "model.layers.{place}.weight"),
    Tool.TF2ONNX: ("model/layer_{place}/{op}:0", "const_fold_opt__{place}"),
}
