"""Operators on strings, and on sequences of tokens."""

from __future__ import annotations

from collections import Counter
from collections.abc import Callable, Hashable, Iterator, Sequence
from dataclasses import replace

import numpy as np

from ...allowed import Allowance, Real, Reason
from ...dtypes import Array, dtype_of
from ...errors import InvalidInput, InvalidModel
from ...limits import checked_shape
from ...model import Node
from ...ngrams import pooled_ngrams
from ...shapes import broadcast_shape
from ...tensors import encode_text, strings
from ..evaluation import Scope
from ..openings import open_shape
from ..operators import operator

_CASE_CHANGES: dict[str, Callable[[str], str]] = {"NONE": str, "LOWER": str.lower, "UPPER": str.upper}
_DOTLESS_I_LANGUAGES = ("tr", "az")
_PLAIN_WHITESPACE = frozenset(" \t\n\r\f\v")


@operator("StringConcat")
def string_concat(x: Array, y: Array) -> Array:
    broadcast_shape(x.shape, y.shape)
    return np.asarray(x + y, object)


@operator("StringNormalizer", unspecified="the case of a letter, where the locale decides it")
def string_normalizer(
    x: Array,
    *,
    case_change_action: str,
    is_case_sensitive: int,
    stopwords: Sequence[str] = (),
    locale: str = "",
) -> Allowance:
    if case_change_action not in _CASE_CHANGES:
        raise InvalidModel(f"{case_change_action!r} is not a change of case.")
    if x.ndim == 0 or x.shape[:-1] not in ((), (1,)):
        raise InvalidInput(f"The input must have shape [C] or [1, C], not {list(x.shape)}.")

    def is_local(text: str) -> bool:
        dotted = "iI" if locale.lower().startswith(_DOTLESS_I_LANGUAGES) else ""
        return any(c in dotted or (not c.isascii() and c.lower() != c.upper()) for c in text)

    key: Callable[[str], str] = str if is_case_sensitive else str.lower
    stopped = set(map(key, stopwords))
    kept = [text for text in x.flat if key(text) not in stopped] or [""]
    result = Allowance(strings([*map(_CASE_CHANGES[case_change_action], kept)], (*x.shape[:-1], -1)))
    folded = set() if is_case_sensitive else {word.casefold() for word in stopwords}
    if x.size == 0 or any(is_local(text) and text.casefold() in folded for text in {*x.flat} - {*stopwords}):
        return open_shape(result, Reason.NOT_STATED)
    local = np.array([is_local(text) for text in kept], np.bool_)
    return result.unspecified(local & (case_change_action != "NONE"), Reason.NOT_STATED)


@operator(
    "StringSplit",
    unspecified="whether an empty string has one part or none; whitespace beyond ASCII's; "
    "whitespace that ends the rest after `maxsplit`; the rank, for an empty tensor",
)
def string_split(x: Array, *, delimiter: str = "", maxsplit: int = -1) -> tuple[Allowance, Allowance]:
    rows = [text.split(delimiter or None, maxsplit) for text in x.flat]
    shape = checked_shape((*x.shape, max(map(len, rows), default=0)))
    padded = strings([part for row in rows for part in row + [""] * (shape[-1] - len(row))], shape)
    parts, counts = Allowance(padded), Allowance(np.array([*map(len, rows)], np.int64).reshape(x.shape))
    if delimiter:
        counts = counts.unspecified(x == "", Reason.NOT_STATED)
        return replace(parts, shape_known=bool((x != "").any())), counts
    if any(c.isspace() and c not in _PLAIN_WHITESPACE for text in x.flat for c in text):
        return open_shape(parts, Reason.NOT_STATED), counts.unspecified(True, Reason.NOT_STATED)
    trailing = np.array([part[-1:].isspace() for part in padded.flat], np.bool_).reshape(shape)
    return replace(parts, shape_known=x.size > 0).unspecified(trailing, Reason.CONTRADICTION), counts


@operator("RegexFullMatch")
def regex_full_match(x: Array, *, pattern: str = "") -> Array:
    import re2  # the spec names RE2, whose syntax and meaning differ from those of Python's `re`

    options = re2.Options()
    options.log_errors = False
    try:
        expression = re2.compile(encode_text(pattern), options)
    except re2.error:
        raise InvalidModel(f"RE2 does not accept the pattern {pattern!r}.") from None
    matches = [expression.fullmatch(encode_text(text)) is not None for text in x.flat]
    return np.array(matches, np.bool_).reshape(x.shape)


@operator(
    "TfIdfVectorizer",
    "exact; with weights, a sum in any order",
    unspecified="a coordinate that several n-grams map to",
)
def tf_idf_vectorizer(
    x: Array,
    *,
    mode: str,
    max_skip_count: int,
    ngram_indexes: Sequence[int],
    weights: Sequence[float] | None = None,
    node: Node,
    scope: Scope,
    **_: object,
) -> Allowance:
    if x.ndim not in (1, 2):
        raise InvalidInput(f"The input must have rank 1 or 2, not {x.ndim}.")
    pool = pooled_ngrams(node, dtype_of(x))
    shape = checked_shape((*x.shape[:-1], max(ngram_indexes) + 1))
    lengths = {len(gram) for gram in pool.values()}
    counts = np.zeros(checked_shape((len(np.atleast_2d(x)), len(ngram_indexes))), np.float64)
    for row, tokens in zip(counts, np.atleast_2d(x).tolist(), strict=True):
        found = Counter(gram for n in lengths for gram in _ngrams(tokens, n, max_skip_count))
        row[list(pool)] = [found[gram] for gram in pool.values()]
    counts = np.minimum(counts, 1) if mode == "IDF" else counts

    def placed(scales: Array) -> Array:
        result = np.zeros((len(counts), shape[-1]), np.float64)
        np.add.at(result.T, list(ngram_indexes), np.where(counts > 0, counts * scales, 0).T)
        return result.reshape(shape)

    terms = placed(np.ones(()))
    result = Allowance(terms.astype(np.float32))
    if mode != "TF" and weights:
        scales = Real.of(Allowance(np.array(weights, np.float32)), bounded=scope.bounded)
        result = scales.linear(placed, terms).allowance()
    return result.unspecified(np.bincount(ngram_indexes) > 1, Reason.WRITE_ORDER)


def _ngrams(tokens: list[Hashable], n: int, most_skipped: int) -> Iterator[tuple[Hashable, ...]]:
    strides = 1 if n == 1 else min(most_skipped + 1, len(tokens))  # a 1-gram has no gap to vary
    for stride in range(1, strides + 1):
        yield from zip(*(tokens[place * stride :] for place in range(n)), strict=False)
