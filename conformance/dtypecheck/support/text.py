"""Makes other people's names and messages safe to show in a terminal, in Markdown and in a command."""

from __future__ import annotations

import difflib
import re
import shlex
import sys
from collections.abc import Iterable


def printable(text: str, limit: int | None = None) -> str:
    """Spells out control characters, so that the text is one line and cannot command a terminal."""
    if limit is not None and len(text) > limit:
        text = text[: limit - 3] + "..."
    if not text.isprintable():
        text = "".join(char if char.isprintable() else ascii(char)[1:-1] for char in text)
    return text.replace("##[", "##\\[")  # CI runners obey this anywhere in a line


def markdown(text: str, limit: int | None = None) -> str:
    """Escapes text for a Markdown paragraph or table cell, so that it has no markup, link or mention."""
    return re.sub(r"[\\`*_\[\]<>|&~$#@!:]|(?<=www)\.", lambda m: f"&#{ord(m[0])};", printable(text, limit))


def markdown_code(text: str) -> str:
    """Makes a code span that is also safe in a table cell."""
    text = printable(text).replace("|", "\\x7c")
    fence = "`" * (1 + max(map(len, re.findall("`+", text)), default=0))
    return f"{fence} {text} {fence}" if "`" in text or not text else f"`{text}`"


def command_line(*words: str, windows: bool = sys.platform == "win32") -> str:
    """Makes a command to paste into a POSIX shell or, on Windows, into PowerShell."""
    return " ".join(map(_quoted_for_windows if windows else shlex.quote, map(printable, words)))


def _quoted_for_windows(word: str) -> str:
    if re.fullmatch(r"[\w./\\:=+-][\w./\\:=+@-]*", word, re.ASCII):
        return word
    if re.fullmatch(r"[\w./\\:=+@, ()-]*(?<!\\)", word, re.ASCII):
        return f'"{word}"'  # cmd.exe reads this the same way
    return "'" + re.sub("['\u2018-\u201b]", r"\g<0>\g<0>", word) + "'"


def counted(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'' if number == 1 else 's'}"


def listed(names: Iterable[str], most: int) -> str:
    names = list(names)
    rest = f" and {len(names) - most:,} more" if len(names) > most else ""
    return ", ".join(names[:most]) + rest


def suggestion(word: str, known: Iterable[str]) -> str:
    """Returns the end of a sentence about an unknown word."""
    known = list(known)
    close = difflib.get_close_matches(word.lower(), known, n=1)
    return f"; did you mean {close[0]}?" if close else f"; choose from {', '.join(known)}."
