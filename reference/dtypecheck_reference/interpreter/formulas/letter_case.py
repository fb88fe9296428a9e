"""Lists the ways in which a locale may change the case of text."""

from __future__ import annotations

from collections.abc import Callable, Iterable
from typing import NamedTuple

_DOTLESS_I_LANGUAGES = ("tr", "az")
_SHARP_S, _DOTLESS_I, _DOTTED_CAPITAL_I = "\u00df", "\u0131", "\u0130"


class Casing(NamedTuple):
    lower: Callable[[str], str]
    upper: Callable[[str], str]


def casings(locale: str, texts: Iterable[str]) -> list[Casing]:
    """Returns Unicode's full mapping first, then those that may differ from it on these texts."""
    ways = [Casing(str.lower, str.upper)]
    if locale.lower().startswith(_DOTLESS_I_LANGUAGES):
        lower = str.maketrans({"I": _DOTLESS_I, _DOTTED_CAPITAL_I: "i"})
        upper = str.maketrans({"i": _DOTTED_CAPITAL_I})
        ways.append(Casing(lambda t: t.translate(lower).lower(), lambda t: t.translate(upper).upper()))
    elif all(text.isascii() for text in texts):
        return ways
    ways += [_letter_by_letter(way, sharp_s) for way in ways for sharp_s in (_SHARP_S, "\u1e9e")]
    if locale.partition(".")[0] in ("C", "POSIX"):
        ways.append(Casing(_only_ascii(str.lower), _only_ascii(str.upper)))
    return ways


def _letter_by_letter(full: Casing, capital_sharp_s: str) -> Casing:
    """Maps each letter to one letter, as C's `towupper` and `towlower` do."""

    def capital(letter: str) -> str:
        if letter == _SHARP_S:
            return capital_sharp_s
        return next(one for one in (full.upper(letter), letter.title(), letter) if len(one) == 1)

    return Casing(
        lambda text: "".join(full.lower(letter)[0] for letter in text),
        lambda text: "".join(map(capital, text)),
    )


def _only_ascii(change: Callable[[str], str]) -> Callable[[str], str]:
    return lambda text: "".join(change(letter) if letter.isascii() else letter for letter in text)
