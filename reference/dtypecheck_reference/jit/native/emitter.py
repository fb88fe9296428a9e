"""Writing a loop nest as LLVM text. Each value is computed in the outermost loop that can hold it."""

from __future__ import annotations

from collections.abc import Sequence
from functools import cache

from ...dtypes import BOOL
from ..expressions import CLOCK, Expr, Routine, Store
from . import libm
from .engine import ENTRY
from .loops import Accesses, Loop
from .spelling import MEMORY, REGISTER, instruction, literal, typed, word


class Block:
    """The body of a function or a loop. A loop's text joins its parent's once it is complete."""

    def __init__(self, parent: Block | None = None) -> None:
        self.lines: list[str] = []
        self.depth: int = parent.depth + 1 if parent else 0


class Emitter:
    def __init__(self, accesses: Accesses, *, optimised: bool) -> None:
        self.words: list[int] = []  # the kernel's arguments
        self.routines: dict[str, str] = {}
        self._accesses = accesses
        self._optimised = optimised
        self._entry = Block()
        self._globals: dict[str, None] = {}
        self._names: dict[Expr, str] = {}
        self._homes: dict[Expr, Block] = {}
        self._results: dict[Expr, list[str]] = {}
        self._count = 0
        self._failed = ""

    def kernel(self, loops: Sequence[Loop], stores: Sequence[Store]) -> str:
        blocks = self._open(self._entry, [loop.index for loop in loops])
        body = self._homes[CLOCK] = blocks[-1]
        self._names[CLOCK] = ""
        values = [self.value(store.value) for store in stores]
        for store, value in zip(stores, values, strict=True):
            self._store(body, store, value)
        ranges = [("%start", "%stop"), *(("0", self._argument(loop.extent)) for loop in loops[1:])]
        self._close(blocks, [loop.index for loop in loops], ranges)
        status = self._add(self._entry, f"load i32, ptr {self._failed}") if self._failed else "0"
        return self._module(f"i32 {ENTRY}ptr %arguments, i64 %start, i64 %stop)", f"i32 {status}")

    def value(self, expr: Expr) -> str:
        name = self._names.get(expr)
        if name is None:
            name = self._names[expr] = self._compute(expr, self._home(expr))
        return name

    def _compute(self, expr: Expr, block: Block) -> str:
        match expr.op:
            case "constant":
                return self._constant(expr)
            case "address":
                return self._address(expr)
            case "load":
                return self._load(expr, block)
            case "check":
                return self._check(expr, block)
            case "fold":
                return self._fold(expr, block)
            case "result":
                self.value(expr.args[0])
                return self._results[expr.args[0]][expr.data]
        operands = [self.value(arg) for arg in expr.args]
        result, types = REGISTER[expr.dtype], [REGISTER[arg.dtype] for arg in expr.args]
        if expr.op in ("intrinsic", "libm", "routine"):
            callee = self._callee(expr, result, types)
            return self._add(block, f"call {result} @{callee}({typed(types, operands)})")
        return self._add(block, instruction(expr.op, result, types, operands))

    def _home(self, expr: Expr) -> Block:
        home = self._entry
        for variable in expr.free:
            block = self._homes.get(variable, home)  # an index that was merged away has none
            if block.depth > home.depth:
                home = block
        return home

    def _fresh(self) -> str:
        self._count += 1
        return f"%v{self._count}"

    def _add(self, block: Block, text: str) -> str:
        name = self._fresh()
        block.lines.append(f"{name} = {text}")
        return name

    def _slot(self, kind: str) -> str:
        name = self._fresh()
        self._entry.lines.insert(0, f"{name} = alloca {kind}")
        return name

    def _argument(self, bits: int, kind: str = "i64") -> str:
        place = self._add(self._entry, f"getelementptr i64, ptr %arguments, i64 {len(self.words)}")
        self.words.append(bits % 2**64)
        return self._add(self._entry, f"load {kind}, ptr {place}, align 1")

    def _constant(self, expr: Expr) -> str:
        kind = REGISTER[expr.dtype]
        if kind != MEMORY[expr.dtype] or kind == "i128":
            return literal(expr)
        return self._argument(word(expr), kind)

    def _address(self, expr: Expr) -> str:
        pointer = self._argument(expr.data.ctypes.data, "ptr")
        terms = self._accesses.strides[expr]
        for index in sorted(terms, key=lambda index: self._home(index).depth):
            known = self._optimised and terms[index] in (0, expr.data.itemsize)
            stride = str(terms[index]) if known else self._argument(terms[index])
            block = self._home(index)
            offset = self._add(block, f"mul i64 {self.value(index)}, {stride}")
            pointer = self._add(block, f"getelementptr i8, ptr {pointer}, i64 {offset}")
        return pointer

    def _load(self, expr: Expr, block: Block) -> str:
        stored, held = MEMORY[expr.dtype], REGISTER[expr.dtype]
        value = self._add(block, f"load {stored}, ptr {self.value(expr.args[0])}, align 1")
        if stored == held:
            return value
        return self._add(
            block, f"icmp ne i8 {value}, 0" if expr.dtype is BOOL else f"trunc i8 {value} to {held}"
        )

    def _store(self, block: Block, store: Store, value: str) -> None:
        stored, held = MEMORY[store.value.dtype], REGISTER[store.value.dtype]
        pointer = self.value(store.address)
        if stored != held:
            value = self._add(block, f"zext {held} {value} to {stored}")
        if store.mask is not None:
            mask, nowhere = self.value(store.mask), self._slot(stored)
            pointer = self._add(block, f"select i1 {mask}, ptr {pointer}, ptr {nowhere}")
        block.lines.append(f"store {stored} {value}, ptr {pointer}, align 1")

    def _check(self, expr: Expr, block: Block) -> str:
        holds, value = map(self.value, expr.args)
        if not self._failed:
            self._failed = self._slot("i32")
            self._entry.lines.insert(1, f"store i32 0, ptr {self._failed}")
        before = self._add(block, f"load i32, ptr {self._failed}")
        after = self._add(block, f"select i1 {holds}, i32 {before}, i32 1")
        block.lines.append(f"store i32 {after}, ptr {self._failed}")
        return value

    def _fold(self, expr: Expr, block: Block) -> str:
        indices, states = expr.data
        extents, initial, following = (
            expr.args[: len(indices)],
            expr.args[len(indices) :][: len(states)],
            expr.args[-len(states) :],
        )
        if all(extent.op == "constant" for extent in extents):
            loops = self._accesses.merged([Loop(i, e.data) for i, e in zip(indices, extents, strict=True)])
            indices, stops = [loop.index for loop in loops], [self._argument(loop.extent) for loop in loops]
        else:
            stops = [self.value(extent) for extent in extents]
        kinds = [REGISTER[state.dtype] for state in states]
        slots = [self._slot(kind) for kind in kinds]

        def read(where: Block) -> list[str]:
            return [
                self._add(where, f"load {kind}, ptr {slot}") for kind, slot in zip(kinds, slots, strict=True)
            ]

        def write(where: Block, values: Sequence[Expr]) -> None:
            for kind, slot, name in zip(kinds, slots, [self.value(value) for value in values], strict=True):
                where.lines.append(f"store {kind} {name}, ptr {slot}")

        write(block, initial)
        blocks = self._open(block, indices)
        self._homes.update(dict.fromkeys(states, blocks[-1]))
        self._names.update(zip(states, read(blocks[-1]), strict=True))
        write(blocks[-1], following)
        self._close(blocks, indices, [("0", stop) for stop in stops])
        self._results[expr] = read(block)
        return ""

    def _open(self, parent: Block, indices: Sequence[Expr]) -> list[Block]:
        """The parent, then one block for each loop."""
        blocks = [parent]
        for index in indices:
            blocks.append(Block(blocks[-1]))
            self._homes[index], self._names[index] = blocks[-1], self._fresh()
        return blocks

    def _close(
        self, blocks: Sequence[Block], indices: Sequence[Expr], ranges: Sequence[tuple[str, str]]
    ) -> None:
        for level in reversed(range(len(indices))):
            index, (start, stop) = self._names[indices[level]], ranges[level]
            label = index[1:]
            blocks[level].lines += (
                f"br label {index}.enter\n{label}.enter:\nbr label {index}.test\n{label}.test:",
                f"{index} = phi i64 [{start}, {index}.enter], [{index}.next, {index}.step]",
                f"{index}.more = icmp slt i64 {index}, {stop}",
                f"br i1 {index}.more, label {index}.body, label {index}.done\n{label}.body:",
                *blocks[level + 1].lines,
                f"br label {index}.step\n{label}.step:\n{index}.next = add i64 {index}, 1",
                f"br label {index}.test\n{label}.done:",
            )

    def _callee(self, expr: Expr, result: str, types: Sequence[str]) -> str:
        if expr.op == "routine":
            name = expr.data.name
            if self._optimised:
                self._globals.update(dict.fromkeys(_routine_parts(expr.data, "internal ")))
                return name
            self.routines[name] = "\n".join(_routine_parts(expr.data, ""))
        elif expr.op == "libm":
            name = libm.PREFIX + expr.data
        else:
            overloads = dict.fromkeys((result, types[0]))
            name = ".".join(("llvm", expr.data, *overloads)).replace("float", "f32").replace("double", "f64")
        self._globals[f"declare {result} @{name}({', '.join(types)}) nounwind memory(none)"] = None
        return name

    def _module(self, signature: str, returned: str) -> str:
        body = "\n".join(self._entry.lines)
        self._globals[f"define {signature} nounwind {{\n{body}\nret {returned}\n}}"] = None
        return "\n".join(self._globals)


class _RoutineEmitter(Emitter):
    def parts(self, routine: Routine, linkage: str) -> tuple[str, ...]:
        self._names[routine.argument] = "%x"
        result, argument = REGISTER[routine.body.dtype], REGISTER[routine.argument.dtype]
        self._module(
            f"{linkage}{result} @{routine.name}({argument} %x)", f"{result} {self.value(routine.body)}"
        )
        return tuple(self._globals)

    def _constant(self, expr: Expr) -> str:
        return literal(expr)


@cache
def _routine_parts(routine: Routine, linkage: str) -> tuple[str, ...]:
    return _RoutineEmitter(Accesses((), ()), optimised=True).parts(routine, linkage)
