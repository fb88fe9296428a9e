from __future__ import annotations

import math
from typing import Any

import numpy as np

from dtypecheck_reference.dtypes import INT32, STRING, Array

from ..recipes.choices import FLAG, SWITCH, choices, chosen
from ..recipes.forms import Form, Forms, Op, recipe
from ..recipes.operands import Computed, Data, Given, Slot
from ..values.classes import Work
from ..values.limits import as_dtype

_DAYS = ["monday", "Tuesday", "WEDNESDAY", "MONDAY", "", "x 1!", "日本語", "monday"]
_CANDIDATES = [
    *("", "a", "ab", "abc", "abab", "AB", "ab\n", "\n", " ", "\v", "a.c", "42", "4x2"),
    *("é", "É", "e\u0301", "日本", "🙂", "\u0664"),
]
_PATTERNS = {
    "alternatives": "a|ab|abc",
    "one-character": ".",
    "digits": r"\d+",
    "space": r"\s",
    "word": r"\w*",
    "anchors": "^ab$",
    "any-case": "(?i)ab|é",
    "posix-class": "[[:upper:]]+",
    "unicode-class": r"\p{L}+",
    "quoted": r"\Qa.c\E",
    "counted": "(?:ab){2,}",
    "empty-pattern": "",
}


def _texts(content: Any) -> Given:
    return Given(content, fed=True)


@recipe("StringConcat", Work.MOVES)
def string_concat(op: Op) -> Forms:
    yield Form("main", Data((5, 7)), Data((5, 7)))
    shapes = {
        "scalars": ((), ()),
        "scalar-left": ((), (5,)),
        "both": ((3, 1), (1, 5)),
        "empty": ((0, 3), (3,)),
    }
    yield from (Form(name, Data(left), Data(right)) for name, (left, right) in shapes.items())


@recipe("StringNormalizer", Work.MOVES)
def string_normalizer(op: Op) -> Forms:
    # "C" is the one locale that every machine has.
    days, monday = _texts(_DAYS), ["monday"]
    yield Form("main", days, stopwords=monday, is_case_sensitive=1)
    yield Form("defaults", Data((15,)))
    yield Form("any-case", days, stopwords=["Monday", "wednesday"], locale="C")
    for action in ("LOWER", "UPPER", "NONE"):
        yield Form(action.lower(), _texts([_DAYS]), stopwords=monday, case_change_action=action, locale="C")
    yield Form("accents", _texts(["École", "Straße"]), case_change_action="UPPER")
    yield Form("all-dropped", _texts(monday * 2), stopwords=monday, is_case_sensitive=1)
    yield Form("all-dropped-from-a-row", _texts([monday * 2]), stopwords=monday, is_case_sensitive=1)


@recipe("StringSplit", Work.MOVES)
def string_split(op: Op) -> Forms:
    def form(name: str, texts: Any, **attributes: Any) -> Form:
        return Form(name, _texts(texts), outputs=2, **attributes)

    listed, spaced = (
        [["a,b,c", "one"], [",x,,", "é,日本語, 🙂"]],
        ["a b", "  lead", "trail  ", "a   b c", " ", ""],
    )
    yield form("main", listed, delimiter=",")
    yield form("maxsplit", listed, delimiter=",", maxsplit=1)
    yield form("maxsplit-0", listed, delimiter=",", maxsplit=0)
    yield form("long-delimiter", ["a--b", "---", "a-b", "x----y"], delimiter="--")
    yield form("wide-delimiter", ["a日b", "本", "日"], delimiter="日")
    yield form("spaces", spaced)
    yield form("empty-delimiter", spaced, delimiter="")
    yield form("spaces-maxsplit", ["a  b  c", "  a b", "a"], maxsplit=1)
    yield form("tabs-and-newlines", ["a\tb", "a\nb c", "\ta \r\n"])
    yield form("empty-string", ["", "a,b"], delimiter=",")
    yield form("scalar", "a b")
    yield Form("empty", Data((0,)), outputs=2, undeclared=[0])


@recipe("RegexFullMatch", Work.MOVES)
def regex_full_match(op: Op) -> Forms:
    yield Form("main", Data((5, 7)), pattern="[a-z ]+")
    yield from (Form(name, _texts(_CANDIDATES), pattern=pattern) for name, pattern in _PATTERNS.items())
    yield Form("scalar", _texts("ab"), pattern="a.")
    yield Form("empty", Data((2, 0)), pattern="a")


@recipe("TfIdfVectorizer", Work.MOVES)
def tf_idf_vectorizer(op: Op) -> Forms:
    # Tokens that a narrower type, or a careless comparison, would take for each other.
    tokens: list[Any] = [5, 2**32 + 5, 2**53, 2**53 + 1, -5]
    if op.dtype is INT32:
        tokens = [5, 2**16 + 5, 2**24, 2**24 + 1, -5]
    elif op.dtype is STRING:
        tokens = ["a", "A", "é", "e\u0301", ""]
    grams = [(0,), (2,), (4,), (0, 1), (3, 2), (1, 1), (4, 0), (0, 1, 2), (3, 3, 0)]
    pool = [tokens[number] for gram in grams for number in gram]
    in_order, shuffled = list(range(len(grams))), [3, 0, 10, 1, 7, 2, 8, 5, 4]
    weights = [0.1, 2.0, -1.5, 1000.3, 0.7, 3.0, 1e-3, 5.5, 9.1]

    def form(name: str, shape: tuple[int, ...] = (3, 67), **changes: Any) -> Form:
        def make(slot: Slot) -> Array:
            return slot.draw(shape).deal(as_dtype(tokens, slot.dtype), math.prod(shape)).reshape(shape)

        attributes: dict[str, Any] = {"pool_strings" if op.dtype is STRING else "pool_int64s": pool}
        attributes |= {"mode": "TF", "ngram_counts": [0, 3, 11], "ngram_indexes": in_order}
        attributes |= {"min_gram_length": 1, "max_gram_length": 3, "max_skip_count": 0}
        return Form(name, Computed(make), **attributes | changes)

    yield form("main")
    yield form("vector", (37,))
    yield form("skips", max_skip_count=2)
    yield form("only-pairs", min_gram_length=2, max_gram_length=2, max_skip_count=1)
    yield form("coordinates", ngram_indexes=shuffled)
    yield form("idf", mode="IDF")
    yield form("idf-weights", mode="IDF", weights=weights)
    yield form("tfidf-weights", mode="TFIDF", weights=weights)
    yield form("weights-and-coordinates", mode="TFIDF", weights=weights, ngram_indexes=in_order[::-1])
    yield form("weights-unused", weights=weights)
    yield form("too-short", (2, 1), min_gram_length=2)
    yield form("empty", (2, 0))
    if op.dtype is INT32:
        yield form("wide-pool", pool_int64s=[2**32 + pool[0], *pool[1:]])


@choices(
    "StringNormalizer",
    case_change_action=(None, "LOWER", "UPPER"),
    is_case_sensitive=SWITCH,
    stopword=(None, "monday", "Tuesday", "wednesday"),
    row=FLAG,
)
def any_string_normalizer(op: Op, stopword: str | None, row: bool, **attributes: Any) -> Form:
    days = [day for day in _DAYS if day.isascii()]
    return chosen(
        _texts([days] if row else days), stopwords=stopword and [stopword], locale="C", **attributes
    )


@choices("StringSplit", delimiter=(None, "-", "--"), maxsplit=(None, 1, 2, 9), rank=(1, 2, 3))
def any_string_split(op: Op, rank: int, **attributes: Any) -> Form:
    texts = np.array(["a-b c--d e", "one", "x--y--z-w v", "-p q-"], object)
    return chosen(_texts(texts.reshape({1: (4,), 2: (2, 2), 3: (2, 1, 2)}[rank])), outputs=2, **attributes)


@choices(
    "TfIdfVectorizer",
    lambda min_gram_length, max_gram_length: min_gram_length <= max_gram_length,
    lambda mode, weighted: mode != "TF" or not weighted,
    mode=("TF", "IDF", "TFIDF"),
    weighted=FLAG,
    min_gram_length=(1, 2, 3),
    max_gram_length=(3, 1, 2),
    max_skip_count=(0, 1, 3),
    rows=(None, 1, 3),
)
def any_tf_idf_vectorizer(op: Op, weighted: bool, rows: int | None, **attributes: Any) -> Form:
    tokens, shape = (
        as_dtype(["a", "b", "c"] if op.dtype is STRING else [3, 5, 8], op.dtype),
        (rows, 19) if rows else (19,),
    )
    attributes["pool_strings" if op.dtype is STRING else "pool_int64s"] = tokens[
        [0, 2, 0, 1, 2, 2, 0, 1, 2, 1, 0, 0]
    ].tolist()
    return chosen(
        Computed(lambda slot: slot.draw(shape).deal(tokens, math.prod(shape)).reshape(shape)),
        ngram_counts=[0, 2, 6],
        ngram_indexes=list(range(6)),
        weights=[0.5, 2.0, 3.0, 0.25, 5.0, 7.0] if weighted else None,
        **attributes,
    )
