"""Reads the pool of n-grams from the attributes of a TfIdfVectorizer."""

from __future__ import annotations

import itertools
from typing import Any

from ..dtypes import STRING, DType
from ..errors import InvalidModel
from ..graphs.loading import Node


def pooled_ngrams(node: Node, tokens: DType) -> dict[int, tuple[Any, ...]]:
    """Returns the n-grams of the lengths that the node counts, by their number in the whole pool."""
    attributes, name = node.attributes, "pool_strings" if tokens is STRING else "pool_int64s"
    if {"pool_strings", "pool_int64s"} & attributes.keys() != {name}:
        raise InvalidModel(f"Tokens of {tokens} need `{name}`, and no other pool.")
    if attributes["mode"] not in ("TF", "IDF", "TFIDF") or attributes["max_skip_count"] < 0:
        raise InvalidModel("The mode or `max_skip_count` is not valid.")
    pool, indexes = attributes[name], attributes["ngram_indexes"]
    grams: list[tuple[Any, ...]] = []
    for n, (start, stop) in enumerate(itertools.pairwise((*attributes["ngram_counts"], len(pool))), 1):
        if not 0 <= start <= stop <= len(pool) or (stop - start) % n:
            raise InvalidModel(f"`ngram_counts` does not cut whole {n}-grams from the pool.")
        grams += (pool[place : place + n] for place in range(start, stop, n))
    if min(indexes, default=-1) < 0 or not len(grams) == len(indexes) == len(
        attributes.get("weights") or grams
    ):
        raise InvalidModel(f"Each of the pool's {len(grams)} n-grams needs one coordinate and one weight.")
    shortest, longest = attributes["min_gram_length"], attributes["max_gram_length"]
    return {number: gram for number, gram in enumerate(grams) if shortest <= len(gram) <= longest}
