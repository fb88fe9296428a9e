"""The fast tier's matrix product keeps a tile of the result in registers while the inner axis runs."""

from __future__ import annotations

from collections.abc import Sequence
from functools import cache, partial
from typing import NamedTuple

import numpy as np

from ...dtypes import Array, DType
from .engine import ENTRY, host_features
from .launch import in_parallel, kernel_for, packed, perform_call
from .llvm_syntax import REGISTER, mangled, typed
from .recording import KernelCall
from .run_state import current_run

_ROWS = 6
_CACHE_LINE = 64
_PRODUCTS_PER_THREAD = 1 << 22
_ARGUMENTS = ("ptr a", "ptr b", "ptr c", "ptr panel", "i64 m", "i64 k", "i64 n", "i64 panels")


class Tile(NamedTuple):
    lanes: int
    vectors: int

    @property
    def columns(self) -> int:
        return self.lanes * self.vectors


def tile_for(dtype: DType, columns: int) -> Tile | None:
    """Picks the widest that leaves registers for the operands, or None if a row does not fill a vector."""
    features = host_features() if current_run().settings.cpu == "host" else ""
    bits, vectors = (512, 4) if "+avx512f" in features else (256, 2) if "+avx2" in features else (128, 2)
    lanes = bits // dtype.bits
    return Tile(lanes, min(vectors, columns // lanes)) if columns >= lanes else None


def multiply(a: Array, b: Array, c: Array, dtype: DType, tile: Tile) -> bool:
    """Sets c = a @ b for dense stacks of matrices, none empty. Returns whether every result is finite."""
    (stack, m, k), n = a.shape, b.shape[2]
    panels = -(-n // tile.columns)
    kernel = kernel_for(_text(REGISTER[dtype], tile), {}, True)

    tasks, panel_size = stack * panels, k * tile.columns * a.itemsize
    parts = min(tasks, c.size * k // _PRODUCTS_PER_THREAD)

    def work(addresses: Sequence[int], start: int, stop: int) -> int:
        scratch = np.empty(panel_size + _CACHE_LINE, np.uint8)
        panel = scratch.ctypes.data + -scratch.ctypes.data % _CACHE_LINE
        return kernel.call(packed([*addresses, panel, m, k, n, panels]), start, stop)

    def perform(addresses: Sequence[int]) -> bool:
        return in_parallel(partial(work, addresses), tasks, parts)

    return not perform_call(
        KernelCall(perform, [x.ctypes.data for x in (a, b, c)], dict(enumerate((a, b, c))), c)
    )


@cache
def _text(scalar: str, tile: Tile) -> str:
    """A task is one panel of b's columns. Last columns or rows that do not fit overlap earlier ones."""
    lanes, width = tile.lanes, tile.columns
    vector = f"<{lanes} x {scalar}>"
    panel_row, fma = f"<{width} x {scalar}>", f"@llvm.fmuladd.{mangled(vector)}"
    rows, parts = range(_ROWS), range(tile.vectors)
    cells = [(r, v) for r in rows for v in parts]
    lines = [
        "declare i64 @llvm.smin.i64(i64, i64)",
        f"declare {vector} {fma}({vector}, {vector}, {vector})",
        f"define i32 {ENTRY}ptr %arguments, i64 %start, i64 %stop) nounwind {{\nentry:",
    ]
    for position, (kind, name) in enumerate(map(str.split, _ARGUMENTS)):
        lines.append(f"%{name}.at = getelementptr i64, ptr %arguments, i64 {position}")
        lines.append(f"%{name} = load {kind}, ptr %{name}.at, align 1")

    def element(name: str, base: str, row: str, length: str, column: str) -> str:
        return (
            f"%{name}.row = mul i64 {row}, {length}\n%{name}.index = add i64 %{name}.row, {column}\n"
            f"%{name} = getelementptr {scalar}, ptr {base}, i64 %{name}.index"
        )

    def multiply_add(*operands: str) -> str:
        return f"call {vector} {fma}({typed([vector] * 3, operands)})"

    def repeat(block: str, counter: str, step: int, stop: str, after: str) -> str:
        return (
            f"%{counter}.next = add i64 %{counter}, {step}\n"
            f"%{counter}.more = icmp slt i64 %{counter}.next, {stop}\n"
            f"br i1 %{counter}.more, label %{block}, label %{after}\n{after}:"
        )

    lines += [
        f"%last.column = sub i64 %n, {width}\n%last.row = sub i64 %m, 1\nbr label %task\ntask:",
        "%t = phi i64 [%start, %entry], [%t.next, %next.task]",
        "%failed = phi i1 [false, %entry], [%failed.now, %next.task]",
        "%matrix = udiv i64 %t, %panels\n%number = urem i64 %t, %panels",
        f"%wanted = mul i64 %number, {width}",
        "%column = call i64 @llvm.smin.i64(i64 %wanted, i64 %last.column)",
        "%first.a = mul i64 %matrix, %m\n%first.b = mul i64 %matrix, %k\nbr label %pack\npack:",
        "%p = phi i64 [0, %task], [%p.next, %pack]\n%b.line = add i64 %first.b, %p",
        element("from", "%b", "%b.line", "%n", "%column"),
        element("to", "%panel", "%p", str(width), "0"),
        f"%moved = load {panel_row}, ptr %from, align 1\nstore {panel_row} %moved, ptr %to, align 1",
        repeat("pack", "p", 1, "%k", "tiles"),
        "%i = phi i64 [0, %pack], [%i.next, %write]",
        "%failed.before = phi i1 [%failed, %pack], [%failed.now, %write]",
    ]
    for r in rows:
        lines.append(f"%i{r} = add i64 %i, {r}\n%row{r} = call i64 @llvm.smin.i64(i64 %i{r}, i64 %last.row)")
        lines += (f"%line{r} = add i64 %first.a, %row{r}", element(f"a{r}", "%a", f"%line{r}", "%k", "0"))
    lines.append("br label %inner\ninner:\n%j = phi i64 [0, %tiles], [%j.next, %inner]")
    lines += (
        f"%sum{r}.{v} = phi {vector} [zeroinitializer, %tiles], [%new{r}.{v}, %inner]" for r, v in cells
    )
    for v in parts:
        lines.append(element(f"b{v}", "%panel", "%j", str(width), str(v * tile.lanes)))
        lines.append(f"%right{v} = load {vector}, ptr %b{v}, align 1")
    for r in rows:
        lines += (
            f"%at{r} = getelementptr {scalar}, ptr %a{r}, i64 %j\n%x{r} = load {scalar}, ptr %at{r}, align 1",
            f"%one{r} = insertelement {vector} poison, {scalar} %x{r}, i32 0",
            f"%left{r} = shufflevector {vector} %one{r}, {vector} poison, <{lanes} x i32> zeroinitializer",
        )
        lines += (f"%new{r}.{v} = " + multiply_add(f"%left{r}", f"%right{v}", f"%sum{r}.{v}") for v in parts)
    lines.append(repeat("inner", "j", 1, "%k", "write"))
    lines += (element(f"c{r}", "%c", f"%line{r}", "%n", "%column") for r in rows)
    probe = "zeroinitializer"  # stays zero unless a result is infinite or NaN
    for r, v in cells:
        lines += (
            f"%out{r}.{v} = getelementptr {scalar}, ptr %c{r}, i64 {v * tile.lanes}",
            f"store {vector} %new{r}.{v}, ptr %out{r}.{v}, align 1",
            f"%probe{r}.{v} = " + multiply_add(f"%new{r}.{v}", "zeroinitializer", probe),
        )
        probe = f"%probe{r}.{v}"
    lines += [
        f"%nan = fcmp uno {vector} {probe}, {probe}\n%bits = bitcast <{lanes} x i1> %nan to i{lanes}",
        f"%any = icmp ne i{lanes} %bits, 0\n%failed.now = or i1 %failed.before, %any",
        repeat("tiles", "i", _ROWS, "%m", "next.task"),
        repeat("task", "t", 1, "%stop", "done"),
        "%status = zext i1 %failed.now to i32\nret i32 %status\n}",
    ]
    return "\n".join(lines)
