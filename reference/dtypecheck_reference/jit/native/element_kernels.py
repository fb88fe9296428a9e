"""A kernel for small tensors computes one element, and `nest` calls it at every index of a shape.

Such a kernel knows nothing of ranks, strides or broadcasting, so few are compiled. It is found by the
structure of its expression, so its text is written only once.
"""

from __future__ import annotations

from collections.abc import Hashable, Mapping, Sequence

from ...dtypes import INT64, Array
from ..expressions import Expr, Store
from .emitter import Emitter
from .llvm_syntax import LITERAL_TYPES, REGISTER, word
from .loops import IndexUses, Loop, fold_steps

_MOST_TEXTS = 4000
_TEXTS: dict[Hashable, tuple[str, Mapping[str, str]]] = {}


class ElementCall:
    """Splits a store into its structure and its arguments, in one pass over the expression.

    Two stores of equal structure have the same kernel. Whatever else differs between them is in `words`.
    """

    def __init__(self, loops: Sequence[Loop], store: Store) -> None:
        words = [0]  # the first is for the kernel's own address
        arrays: dict[int, Array] = {}
        moves: dict[Expr, list[int]] = {index: [] for index, _ in loops}  # pairs of a position and a stride
        positions: dict[Expr, int] = {}
        computed_terms: dict[Expr, list[Expr]] = {}
        steps = 1

        nodes = [store.address, store.value]
        if store.mask is not None and store.mask is not store.value:
            nodes.append(store.mask)
        numbers = {node: number for number, node in enumerate(nodes)}
        structure: list[Hashable] = [store.mask and numbers[store.mask]]
        for node in nodes:
            op, data = node.op, node.data
            args: Sequence[Expr] = node.args
            if not args and (node in moves or (op == "constant" and node.dtype not in LITERAL_TYPES)):
                positions[node] = len(words)
                if op == "constant":
                    words.append(data if node.dtype is INT64 else word(node))
                else:
                    moves[node] += len(words), 1
                    words.append(0)
                structure += "argument", node.dtype
                continue
            if op == "address":
                position = positions[node] = len(words)
                arrays[position] = data
                words.append(data.ctypes.data)
                args = computed_terms[node] = []
                for index, stride in zip(node.args, data.strides, strict=True):
                    for term in index.args if index.op == "add" else (index,):
                        if term in moves:
                            moves[term] += position, stride
                        elif term.op == "constant":
                            words[position] += term.data * stride
                        else:
                            args.append(term)
                            words.append(stride)
                data = None
            elif op == "fold":
                steps = max(steps, fold_steps(node))
                args, data = (*data.indices, *data.states, *args), len(data.indices)
            structure += op, node.dtype, data
            for arg in args:
                number = numbers.get(arg)
                if number is None:
                    number = numbers[arg] = len(nodes)
                    nodes.append(arg)
                structure.append(number)

        self.first_loop = len(words)
        for index, extent in loops:
            words += extent, len(words) + 2 + len(moves[index]), *moves[index]
        self.words = words  # the kernel's arguments, and then the loops as `nest` reads them
        self.arrays = arrays  # by the position of the word that is their address
        self.steps = steps  # of the longest loop inside an element
        self._structure, self._store = tuple(structure), store
        self._positions, self._computed_terms = positions, computed_terms

    def text(self) -> tuple[str, Mapping[str, str]]:
        """Returns the kernel's module, and those of the routines that it calls."""
        found = _TEXTS.get(self._structure)
        if found is None:
            if len(_TEXTS) >= _MOST_TEXTS:
                _TEXTS.clear()
            emitter = _ElementEmitter(self._positions, self._computed_terms)
            found = _TEXTS[self._structure] = emitter.kernel((), self._store), emitter.routines
        return found


class _ElementEmitter(Emitter):
    """Its text must depend on nothing that `ElementCall` leaves out of the structure."""

    def __init__(self, positions: Mapping[Expr, int], computed_terms: Mapping[Expr, Sequence[Expr]]) -> None:
        super().__init__(IndexUses((), ()), optimised=False)
        self._positions, self._computed_terms = positions, computed_terms

    def _leaf(self, expr: Expr) -> str:
        if expr not in self._positions:
            return super()._leaf(expr)
        return self._word(self._positions[expr], REGISTER[expr.dtype])

    def _address(self, expr: Expr) -> str:
        first = self._positions[expr]
        pointer = self._word(first, "ptr")
        terms = enumerate(self._computed_terms[expr], first + 1)
        for position, index in sorted(terms, key=lambda term: self._block_of(term[1]).depth):
            pointer = self._advanced(pointer, index, self._word(position, "i64"))
        return pointer

    def _fold_loops(self, indices: Sequence[Expr], extents: Sequence[Expr]) -> tuple[list[Expr], list[str]]:
        return list(indices), [self.value(extent) for extent in extents]
