"""Lowers the operators on whole strings and tokens. A kernel sees a string as a handle, not as its text."""

from __future__ import annotations

from collections.abc import Sequence
from operator import add
from typing import Any

from ...attributes.ngrams import pooled_ngrams
from ...dtypes import FLOAT32, FLOAT64, INT64, STRING
from ...graphs.loading import Node
from ...shapes import broadcast_shape
from .. import ir
from ..ir import Tensor
from ..lowering import lowering


@lowering("StringConcat")
def string_concat(x: Tensor, y: Tensor) -> Tensor:
    shape = broadcast_shape(x.shape, y.shape)
    return ir.vector([*map(add, x.expand(shape).tolist(), y.expand(shape).tolist())], STRING).reshape(shape)


@lowering("TfIdfVectorizer")
def tf_idf_vectorizer(
    x: Tensor,
    *,
    mode: str,
    max_skip_count: int,
    ngram_indexes: Sequence[int],
    weights: Sequence[float] = (),
    node: Node,
    **_: object,
) -> Tensor:
    ir.require(x.rank in (1, 2), f"Tokens come in a vector or a matrix, not in rank {x.rank}.")
    pool = pooled_ngrams(node, x.dtype)
    rows = x.reshape((x.shape[0] if x.rank == 2 else 1, x.shape[-1]))
    result = ir.full((rows.shape[0], max(ngram_indexes) + 1), 0.0, FLOAT64)
    for n in sorted({len(gram) for gram in pool.values()}):
        numbers = [number for number, gram in pool.items() if len(gram) == n]
        counts = _occurrences(rows, [pool[number] for number in numbers], max_skip_count if n > 1 else 0)
        scores = (ir.minimum(counts, 1) if mode == "IDF" else counts).double()
        if weights and mode != "TF":
            scores = ir.where(counts > 0, scores * ir.vector([weights[k] for k in numbers], FLOAT32), 0.0)
        coordinates = ir.vector([ngram_indexes[number] for number in numbers])
        result = ir.scatter(result, [ir.indices(counts.shape)[0], coordinates], scores, add)
    return result.reshape((*x.shape[:-1], result.shape[1]))


def _occurrences(rows: Tensor, grams: Sequence[Sequence[Any]], most_skipped: int) -> Tensor:
    """Counts how often each row holds each of these n-grams, which have one length."""
    n, width = len(grams[0]), rows.shape[1]
    tokens = [token for gram in grams for token in gram]
    table = ir.vector(tokens, STRING if rows.dtype is STRING else INT64).reshape((len(grams), n))
    row, gram = ir.indices((rows.shape[0], len(grams)))

    def match(skipped: Tensor, start: Tensor) -> Tensor:
        def same(place: Tensor) -> Tensor:
            column = start + place * (skipped + 1)
            return ((column < width) & (rows.get((row, column)) == table[gram, place])).cast(INT64)

        return (ir.sum_over([n], same) == n).cast(INT64)

    return ir.sum_over([min(most_skipped + 1, width), width], match).stored()
