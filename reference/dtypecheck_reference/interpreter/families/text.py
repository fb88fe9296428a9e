"""Implements the operators on strings, and on sequences of tokens."""

from __future__ import annotations

import re
from collections import Counter
from collections.abc import Callable, Hashable, Iterable, Iterator, Sequence

import numpy as np

from ...allowed import Allowance, Real, Reason
from ...attributes.ngrams import pooled_ngrams
from ...dtypes import Array, dtype_of
from ...errors import InvalidInput, InvalidModel
from ...graphs.loading import Node
from ...limits import checked_shape
from ...shapes import broadcast_shape
from ...tensors import encode_text, strings
from ..evaluation import Scope
from ..formulas.letter_case import Casing, casings
from ..operators import Family

family = Family("text")

# Whitespace by ASCII, by Unicode's property of that name, and by Python.
_WHITESPACES = (r"(?a:\s)+", r"[^\S\x1c-\x1f]+", r"\s+")


@family.operator("StringConcat")
def string_concat(x: Array, y: Array) -> Array:
    broadcast_shape(x.shape, y.shape)
    return np.asarray(x + y, object)


@family.operator(
    "StringNormalizer",
    unspecified="case changed letter by letter, or by the locale; no strings for an empty input",
    sized_by=(0,),
)
def string_normalizer(
    x: Array,
    *,
    case_change_action: str,
    is_case_sensitive: int,
    stopwords: Sequence[str] = (),
    locale: str = "",
) -> Allowance:
    if case_change_action not in ("NONE", "LOWER", "UPPER"):
        raise InvalidModel(f"{case_change_action!r} is not a change of case.")
    if x.ndim == 0 or x.shape[:-1] not in ((), (1,)):
        raise InvalidInput(f"The input must have shape [C] or [1, C], not {list(x.shape)}.")

    def normalized(casing: Casing, fold: Callable[[str], str]) -> Array:
        key = str if is_case_sensitive else fold
        stopped = set(map(key, stopwords))
        kept = [text for text in x.flat if key(text) not in stopped] or [""]
        change = {"NONE": str, "LOWER": casing.lower, "UPPER": casing.upper}[case_change_action]
        return strings([*map(change, kept)], (*x.shape[:-1], -1))

    ways = casings(locale, [*x.flat, *stopwords])
    usual, *others = (normalized(way, fold) for way in ways for fold in (way.lower, way.upper))
    return _or_others(usual, others if x.size else [x], Reason.NOT_STATED)


@family.operator(
    "StringSplit",
    unspecified="no parts for an empty string; whitespace by ASCII or by Unicode; "
    "the rest after `maxsplit` without the whitespace that ends it",
    sized_by=(0,),
)
def string_split(x: Array, *, delimiter: str = "", maxsplit: int = -1) -> tuple[Allowance, Allowance]:
    rows = [text.split(delimiter or None, maxsplit) for text in x.flat]
    readings: list[list[list[str]]]
    if delimiter:
        readings = [[[] if row == [""] else row for row in rows]]
    else:
        readings = [
            [_words(text, whitespace, maxsplit, trims) for text in x.flat]
            for whitespace in _WHITESPACES
            for trims in (False, True)
        ]
    others = [reading for reading in readings if reading != rows]

    def parts(rows: list[list[str]]) -> Array:
        shape = checked_shape((*x.shape, max(map(len, rows), default=0)))
        return strings([part for row in rows for part in row + [""] * (shape[-1] - len(row))], shape)

    def counts(rows: list[list[str]]) -> Array:
        return np.array([*map(len, rows)], np.int64).reshape(x.shape)

    return (
        _or_others(parts(rows), map(parts, others), Reason.NOT_STATED),
        _or_others(counts(rows), map(counts, others), Reason.NOT_STATED),
    )


def _words(text: str, whitespace: str, maxsplit: int, trims: bool) -> list[str]:
    """`trims` takes the whitespace off the end first, which matters only to what `maxsplit` leaves whole."""
    text = re.sub(f"^{whitespace}", "", text)
    if trims:
        text = re.sub(f"^{whitespace}", "", text[::-1])[::-1]
    words = re.split(whitespace, text, maxsplit=max(maxsplit, 0)) if maxsplit else [text]
    return [word for word in words if word]


def _or_others(usual: Array, others: Iterable[Array], reason: Reason) -> Allowance:
    result = Allowance(usual)
    for other in others:
        result = result.or_else(Allowance(other), reason, other.shape != usual.shape or other != usual)
    return result


@family.operator("RegexFullMatch")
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


@family.operator(
    "TfIdfVectorizer",
    "exact; with weights, a sum in any order",
    unspecified="a coordinate that several n-grams map to: any of their counts and weights",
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
    # Their counts may add up or overwrite each other, and take the weight of any of them or of the place.
    factors = np.array(weights if mode != "TF" and weights else [1], np.float64)
    low, high = (terms * end * (1 + 2.0**-20) for end in (factors.min(initial=0), factors.max(initial=0)))
    return result.or_between(low, high, Reason.WRITE_ORDER, np.bincount(ngram_indexes) > 1)


def _ngrams(tokens: list[Hashable], n: int, most_skipped: int) -> Iterator[tuple[Hashable, ...]]:
    strides = 1 if n == 1 else min(most_skipped + 1, len(tokens))  # a 1-gram has no gap to vary
    for stride in range(1, strides + 1):
        yield from zip(*(tokens[place * stride :] for place in range(n)), strict=False)
