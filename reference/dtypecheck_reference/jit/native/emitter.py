"""Writes a loop nest as LLVM text. Each value is computed in the outermost loop that can hold it."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from functools import cache

from ...dtypes import BOOL, Array
from ..expressions import EVERY_STEP, Expr, Routine, Store
from . import libm
from .engine import ENTRY
from .llvm_syntax import LITERAL_TYPES, MEMORY, REGISTER, instruction, literal, mangled, typed, word
from .loops import IndexUses, Loop


class CodeBlock:
    """Holds the body of a function or a loop. A loop's text joins its parent's once it is complete."""

    def __init__(self, parent: CodeBlock | None = None) -> None:
        self.lines: list[str] = []
        self.depth: int = parent.depth + 1 if parent else 0


class Emitter:
    def __init__(self, index_uses: IndexUses, *, optimised: bool) -> None:
        self.words: list[int] = []  # the kernel's arguments
        self.arrays: dict[int, Array] = {}  # by the position of the word that is their address
        self.routines: dict[str, str] = {}
        self._index_uses = index_uses
        self._optimised = optimised
        self._entry = CodeBlock()
        self._globals: dict[str, None] = {}
        self._names: dict[Expr, str] = {}
        self._blocks: dict[Expr, CodeBlock] = {}
        self._results: dict[Expr, list[str]] = {}
        self._count = 0
        self._failed = ""
        self._in_routine = False

    @classmethod
    def for_routine(cls, argument: Expr) -> Emitter:
        return cls(IndexUses((), ()), optimised=True)

    def kernel(self, loops: Sequence[Loop], store: Store) -> str:
        blocks = self._open(self._entry, [loop.index for loop in loops])
        self._blocks[EVERY_STEP] = blocks[-1]
        self._store(blocks[-1], store)
        ranges = [("%start", "%stop"), *(("0", self._argument(loop.extent)) for loop in loops[1:])]
        self._close(blocks, [loop.index for loop in loops], ranges)
        status = self._add(self._entry, f"load i32, ptr {self._failed}") if self._failed else "0"
        return self._module(f"i32 {ENTRY}ptr %arguments, i64 %start, i64 %stop)", f"i32 {status}")

    def routine(self, routine: Routine, linkage: str) -> tuple[str, tuple[str, ...]]:
        """Returns its name, and the declarations and the definition that it needs."""
        self._in_routine, self._names[routine.argument] = True, "%x"
        result, argument = (
            self._type(REGISTER[part.dtype], part) for part in (routine.body, routine.argument)
        )
        name = f"{routine.name}.{mangled(result)}"
        self._module(f"{linkage}{result} @{name}({argument} %x)", f"{result} {self.value(routine.body)}")
        return name, tuple(self._globals)

    def value(self, expr: Expr) -> str:
        name = self._names.get(expr)
        if name is None:
            name = self._names[expr] = self._compute(expr, self._block_of(expr))
        return name

    def _type(self, kind: str, context: Expr) -> str:
        """Returns the type in which a value of that LLVM type is held while `context` is computed."""
        return kind

    def _operand(self, expr: Expr, context: Expr) -> str:
        return self.value(expr)

    def _compute(self, expr: Expr, block: CodeBlock) -> str:
        match expr.op:
            case "constant" | "variable":
                return self._leaf(expr)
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
            case "either":
                return self.value(expr.args[self._optimised])
        operands = [self._operand(arg, expr) for arg in expr.args]
        if expr.op in ("intrinsic", "libm", "routine"):
            return self._call(expr, operands, block)
        return self._add(block, instruction(expr.op, *self._types(expr), operands))

    def _types(self, expr: Expr) -> tuple[str, list[str]]:
        return self._type(REGISTER[expr.dtype], expr), [
            self._type(REGISTER[a.dtype], expr) for a in expr.args
        ]

    def _block_of(self, expr: Expr) -> CodeBlock:
        innermost = self._entry
        for variable in expr.free:
            block = self._blocks.get(variable, innermost)  # an index that was merged away has none
            if block.depth > innermost.depth:
                innermost = block
        return innermost

    def _fresh(self) -> str:
        self._count += 1
        return f"%v{self._count}"

    def _add(self, block: CodeBlock, text: str) -> str:
        name = self._fresh()
        block.lines.append(f"{name} = {text}")
        return name

    def _slot(self, kind: str) -> str:
        name = self._fresh()
        self._entry.lines.insert(0, f"{name} = alloca {kind}")
        return name

    def _argument(self, bits: int, kind: str = "i64") -> str:
        self.words.append(bits)
        return self._word(len(self.words) - 1, kind)

    def _word(self, position: int, kind: str) -> str:
        place = self._add(self._entry, f"getelementptr i64, ptr %arguments, i64 {position}")
        return self._add(self._entry, f"load {kind}, ptr {place}, align 1")

    def _leaf(self, expr: Expr) -> str:
        assert expr.op == "constant", "a variable is used outside its loop"
        if self._in_routine or expr.dtype in LITERAL_TYPES:
            return literal(expr)
        return self._argument(word(expr), REGISTER[expr.dtype])

    def _address(self, expr: Expr) -> str:
        return self._offset(expr, self._index_uses.strides[expr])

    def _offset(self, expr: Expr, terms: Mapping[Expr, int]) -> str:
        self.arrays[len(self.words)] = expr.data
        pointer = self._argument(expr.data.ctypes.data, "ptr")
        for index in sorted(terms, key=lambda index: self._block_of(index).depth):
            known = self._optimised and terms[index] in (0, expr.data.itemsize)
            stride = str(terms[index]) if known else self._argument(terms[index])
            pointer = self._advanced(pointer, index, stride)
        return pointer

    def _advanced(self, pointer: str, index: Expr, stride: str) -> str:
        block = self._block_of(index)
        offset = self._add(block, f"mul i64 {self.value(index)}, {stride}")
        return self._add(block, f"getelementptr i8, ptr {pointer}, i64 {offset}")

    def _read(self, address: Expr, block: CodeBlock) -> str:
        kind = self._type(MEMORY[address.dtype], address)
        return self._add(block, f"load {kind}, ptr {self.value(address)}, align 1")

    def _load(self, expr: Expr, block: CodeBlock) -> str:
        stored, held = self._type(MEMORY[expr.dtype], expr), self._type(REGISTER[expr.dtype], expr)
        value = self._read(expr.args[0], block)
        if expr.dtype is BOOL:
            return self._add(block, f"icmp ne {stored} {value}, zeroinitializer")
        return value if stored == held else self._add(block, f"trunc {stored} {value} to {held}")

    def _store(self, block: CodeBlock, store: Store) -> None:
        stored, held = (self._type(kinds[store.value.dtype], store.address) for kinds in (MEMORY, REGISTER))
        value, pointer = self._operand(store.value, store.address), self.value(store.address)
        if stored != held:
            value = self._add(block, f"zext {held} {value} to {stored}")
        if store.mask is not None:
            mask, nowhere = self.value(store.mask), self._slot(stored)
            pointer = self._add(block, f"select i1 {mask}, ptr {pointer}, ptr {nowhere}")
        block.lines.append(f"store {stored} {value}, ptr {pointer}, align 1")

    def _holds(self, condition: Expr, block: CodeBlock) -> str:
        return self.value(condition)

    def _check(self, expr: Expr, block: CodeBlock) -> str:
        holds, value = self._holds(expr.args[0], block), self._operand(expr.args[1], expr)
        if not self._failed:
            self._failed = self._slot("i32")
            self._entry.lines.insert(1, f"store i32 0, ptr {self._failed}")
        before = self._add(block, f"load i32, ptr {self._failed}")
        after = self._add(block, f"select i1 {holds}, i32 {before}, i32 1")
        block.lines.append(f"store i32 {after}, ptr {self._failed}")
        return value

    def _fold(self, expr: Expr, block: CodeBlock) -> str:
        indices, states = expr.data
        extents, initial, following = (
            expr.args[: len(indices)],
            expr.args[len(indices) :][: len(states)],
            expr.args[-len(states) :],
        )
        indices, stops = self._fold_loops(indices, extents)
        kinds = [self._type(REGISTER[state.dtype], expr) for state in states]
        slots = [self._slot(kind) for kind in kinds]

        def read(where: CodeBlock) -> list[str]:
            return [
                self._add(where, f"load {kind}, ptr {slot}") for kind, slot in zip(kinds, slots, strict=True)
            ]

        def write(where: CodeBlock, values: Sequence[Expr]) -> None:
            for kind, slot, name in zip(
                kinds, slots, [self._operand(new, expr) for new in values], strict=True
            ):
                where.lines.append(f"store {kind} {name}, ptr {slot}")

        write(block, initial)
        blocks = self._open(block, indices)
        self._blocks.update(dict.fromkeys(states, blocks[-1]))
        self._names.update(zip(states, read(blocks[-1]), strict=True))
        write(blocks[-1], following)
        self._close(blocks, indices, [("0", stop) for stop in stops])
        self._results[expr] = read(block)
        return ""

    def _fold_loops(self, indices: Sequence[Expr], extents: Sequence[Expr]) -> tuple[list[Expr], list[str]]:
        """Returns the indices that remain after merging, and the names of their extents."""
        if any(extent.op != "constant" for extent in extents):
            return list(indices), [self.value(extent) for extent in extents]
        loops = self._index_uses.merged([Loop(i, e.data) for i, e in zip(indices, extents, strict=True)])
        return [loop.index for loop in loops], [self._argument(loop.extent) for loop in loops]

    def _open(self, parent: CodeBlock, indices: Sequence[Expr]) -> list[CodeBlock]:
        """Returns the parent, followed by a new block for each loop."""
        blocks = [parent]
        for index in indices:
            blocks.append(CodeBlock(blocks[-1]))
            self._blocks[index], self._names[index] = blocks[-1], self._fresh()
        return blocks

    def _counter(self, index: Expr, stop: str) -> tuple[str, int]:
        """Returns the name of what a loop counts, and its step."""
        return self._names[index], 1

    def _close(
        self, blocks: Sequence[CodeBlock], indices: Sequence[Expr], ranges: Sequence[tuple[str, str]]
    ) -> None:
        for level in reversed(range(len(indices))):
            start, stop = ranges[level]
            index, step = self._counter(indices[level], stop)
            label = index[1:]
            blocks[level].lines += (
                f"br label {index}.enter\n{label}.enter:\nbr label {index}.test\n{label}.test:",
                f"{index} = phi i64 [{start}, {index}.enter], [{index}.next, {index}.step]",
                f"{index}.more = icmp slt i64 {index}, {stop}",
                f"br i1 {index}.more, label {index}.body, label {index}.done\n{label}.body:",
                *blocks[level + 1].lines,
                f"br label {index}.step\n{label}.step:\n{index}.next = add i64 {index}, {step}",
                f"br label {index}.test\n{label}.done:",
            )

    def _routine_emitter(self, call: Expr) -> type[Emitter]:
        return Emitter

    def _call(self, expr: Expr, operands: Sequence[str], block: CodeBlock) -> str:
        result, types = self._types(expr)
        inlined = expr.op == "routine" and self._optimised
        if expr.op == "routine":
            name, parts = _routine_parts(
                self._routine_emitter(expr).for_routine, expr.data, "internal " * inlined
            )
            if inlined:
                self._globals.update(dict.fromkeys(parts))
            else:
                self.routines[name] = "\n".join(parts)
        elif expr.op == "libm":
            name = libm.PREFIX + expr.data
        else:
            name = ".".join(("llvm", expr.data, *map(mangled, dict.fromkeys((result, types[0])))))
        if not inlined:
            self._globals[f"declare {result} @{name}({', '.join(types)}) nounwind memory(none)"] = None
        return self._add(block, f"call {result} @{name}({typed(types, operands)})")

    def _module(self, signature: str, returned: str) -> str:
        body = "\n".join(self._entry.lines)
        attributes = "nounwind alwaysinline" if self._in_routine else "nounwind"
        self._globals[f"define {signature} {attributes} {{\n{body}\nret {returned}\n}}"] = None
        return "\n".join(self._globals)


@cache
def _routine_parts(
    emitter: Callable[[Expr], Emitter], routine: Routine, linkage: str
) -> tuple[str, tuple[str, ...]]:
    return emitter(routine.argument).routine(routine, linkage)
