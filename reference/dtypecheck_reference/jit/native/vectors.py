"""The fast tier's emitter runs the innermost loop LANES elements at a time.

Lanes never mix, so the results are those of the scalar code. The last step overlaps the one before it.
"""

from __future__ import annotations

from collections.abc import Sequence

from ...dtypes import COMPLEX128
from ..expressions import EVERY_STEP, Expr, Store
from .emitter import CodeBlock, Emitter
from .llvm_syntax import MEMORY, REGISTER
from .loops import IndexUses, Loop

LANES = 16  # LLVM splits what is wider than the CPU's registers
_FLAGS, _POINTERS, _INDICES = (f"<{LANES} x {kind}>" for kind in ("i1", "ptr", "i64"))
_LANE_NUMBERS = ", ".join(f"i64 {lane}" for lane in range(LANES))


def can_vectorise(inner: Loop, store: Store, nodes: Sequence[Expr], index_uses: IndexUses) -> bool:
    """The store must write each element once, and read none of them."""
    if inner.extent < LANES or index_uses.strides[store.address][inner.index] != store.address.data.itemsize:
        return False
    folds = (node for node in nodes if node.op == "fold")
    in_step = not any(extent.free for fold in folds for extent in fold.args[: len(fold.data.indices)])
    return in_step and not any(node.dtype is COMPLEX128 or node is EVERY_STEP for node in nodes)


class VectorEmitter(Emitter):
    def __init__(self, index_uses: IndexUses, lane: Expr) -> None:
        super().__init__(index_uses, optimised=True)
        self._lane = lane
        self._varying = {lane}
        self._spread: dict[Expr, str] = {}

    @classmethod
    def for_routine(cls, argument: Expr) -> Emitter:
        emitter = cls(IndexUses((), ()), argument)
        emitter._spread[argument] = "%x"
        return emitter

    def _varies(self, expr: Expr) -> bool:
        return not self._varying.isdisjoint(expr.free)

    def _type(self, kind: str, context: Expr) -> str:
        return f"<{LANES} x {kind}>" if self._varies(context) else kind

    def _operand(self, expr: Expr, context: Expr) -> str:
        if not self._varies(context) or (self._varies(expr) and expr is not self._lane):
            return self.value(expr)
        if expr not in self._spread:
            kind, scalar, block = REGISTER[expr.dtype], self.value(expr), self._block_of(expr)
            vector = f"<{LANES} x {kind}>"
            first = self._add(block, f"insertelement {vector} poison, {kind} {scalar}, i32 0")
            name = self._add(
                block, f"shufflevector {vector} {first}, {vector} poison, <{LANES} x i32> zeroinitializer"
            )
            if expr is self._lane:
                name = self._add(block, f"add {vector} {name}, <{_LANE_NUMBERS}>")
            self._spread[expr] = name
        return self._spread[expr]

    def _counter(self, index: Expr, stop: str) -> tuple[str, int]:
        if index is not self._lane:
            return super()._counter(index, stop)
        name = self._names[index]
        self._globals["declare i64 @llvm.smin.i64(i64, i64)"] = None
        self._blocks[index].lines[:0] = (
            f"{name}.last = sub i64 {stop}, {LANES}",
            f"{name} = call i64 @llvm.smin.i64(i64 {name}.count, i64 {name}.last)",
        )
        return f"{name}.count", LANES

    def _is_contiguous(self, address: Expr) -> bool:
        moving = {
            index: step for index, step in self._index_uses.strides[address].items() if self._varies(index)
        }
        return moving == {self._lane: address.data.itemsize}

    def _address(self, expr: Expr) -> str:
        """Returns the first lane's address if the others follow it, and else one for each lane."""
        if not self._varies(expr) or self._is_contiguous(expr):
            return super()._address(expr)
        terms = self._index_uses.strides[expr]
        pointer = self._offset(
            expr, {index: step for index, step in terms.items() if not self._varies(index)}
        )
        block, offsets = self._block_of(expr), "zeroinitializer"
        for index in filter(self._varies, terms):
            stride = self._operand(Expr("constant", index.dtype, data=terms[index]), expr)
            term = self._add(block, f"mul {_INDICES} {self._operand(index, expr)}, {stride}")
            offsets = self._add(block, f"add {_INDICES} {offsets}, {term}")
        return self._add(block, f"getelementptr i8, ptr {pointer}, {_INDICES} {offsets}")

    def _read(self, address: Expr, block: CodeBlock) -> str:
        if not self._varies(address) or self._is_contiguous(address):
            return super()._read(address, block)
        kind, pointers = MEMORY[address.dtype], self.value(address)
        values = []
        for lane in range(LANES):
            pointer = self._add(block, f"extractelement {_POINTERS} {pointers}, i32 {lane}")
            values.append(self._add(block, f"load {kind}, ptr {pointer}, align 1"))
        return self._gathered(block, kind, values)

    def _holds(self, condition: Expr, block: CodeBlock) -> str:
        if not self._varies(condition):
            return super()._holds(condition, block)
        flags = self._add(block, f"bitcast {_FLAGS} {self.value(condition)} to i{LANES}")
        return self._add(block, f"icmp eq i{LANES} {flags}, -1")

    def _fold(self, expr: Expr, block: CodeBlock) -> str:
        if self._varies(expr):
            self._varying.update(expr.data.states)
        return super()._fold(expr, block)

    def _call(self, expr: Expr, operands: Sequence[str], block: CodeBlock) -> str:
        if expr.op != "libm" or not self._varies(expr):
            return super()._call(expr, operands, block)
        scalar = Expr(expr.op, expr.dtype, tuple(Expr("constant", arg.dtype) for arg in expr.args), expr.data)
        values = []
        for lane in range(LANES):
            parts = [self._add(block, f"extractelement <{LANES} x double> {x}, i32 {lane}") for x in operands]
            values.append(super()._call(scalar, parts, block))
        return self._gathered(block, "double", values)

    def _routine_emitter(self, call: Expr) -> type[Emitter]:
        return VectorEmitter if self._varies(call) else Emitter

    def _gathered(self, block: CodeBlock, kind: str, values: Sequence[str]) -> str:
        vector = "poison"
        for lane, value in enumerate(values):
            vector = self._add(
                block, f"insertelement <{LANES} x {kind}> {vector}, {kind} {value}, i32 {lane}"
            )
        return vector
