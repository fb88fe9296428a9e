"""Writes Markdown for a CI job's summary.

Every list is cut, so that it stays under GitHub's limit of 1 MiB.
"""

from __future__ import annotations

import itertools
from collections.abc import Iterable, Iterator, Sequence
from typing import TextIO

from ..findings.grouping import Finding
from ..judging.verdicts import Verdict
from ..runs.scores import Credit
from ..support.text import counted, listed, markdown
from .columns import Column, conclusion, notes
from .rulings import account_of, stale_message

MOST_FINDINGS = 60  # shared out among the columns
_MOST_STALE = 10
_LONGEST_TEXT = 300
_LONGEST_ACCOUNT = 2500


def write_markdown(columns: Sequence[Column], file: TextIO) -> None:
    ending = conclusion(columns)
    lines = [f"## dtypecheck: {ending.word}", "", f"{markdown(ending.summary, 600)}.", ""]
    lines += [*(line for note in notes(columns) for line in (_text(note), "")), *_tally_lines(columns)]
    most = max(1, MOST_FINDINGS // max(1, sum(bool(column.findings) for column in columns)))
    for column in columns:
        if body := [*_finding_lines(column, most), *_stale_lines(column)]:
            lines += ["", f"### {_text(column.name)}", *body]
    file.writelines(line + "\n" for line in lines)


def _tally_lines(columns: Sequence[Column]) -> Iterator[str]:
    seen = [verdict for verdict in Verdict if any(column.tally.verdicts[verdict] for column in columns)]
    yield table_row(["Backend", "Score", "Wrong", *seen, "Elements constrained"])
    yield table_row(["---", *["--:"] * (len(seen) + 3)])
    for column in sorted(columns, key=lambda one: one.score.rank_key):
        counts = ((verdict, column.tally.verdicts[verdict]) for verdict in seen)
        cells = [f"**{n:,}**" if n and verdict.fails() else f"{n:,}" for verdict, n in counts]
        state = "" if column.run.about.complete else ", incomplete"
        score = [f"**{column.score.percent()}**", column.score.percent(Credit.WRONG)]
        yield table_row([_text(f"{column.name} {column.origin}") + state, *score, *cells, column.tally.share])
    for column in columns:
        if column.score.shares[Credit.NOT_ASKED]:
            share = column.score.percent(Credit.NOT_ASKED)
            yield from ("", f"{_text(column.name)} was not asked {share} of what the score counts.")
        if column.tally.unchanged:
            yield from ("", f"{_text(column.name)} left {column.tally.unchanged}.")


def _finding_lines(column: Column, most: int) -> Iterator[str]:
    shown, rest = column.findings[:most], column.findings[most:]
    if not shown:
        return
    yield from ("", table_row(["", "Verdict", "Operators", "Dtypes", "Cases", "Cause"]))
    yield table_row(["--:", "---", "---", "---", "--:", "---"])
    for number, finding in enumerate(shown, 1):
        where = [_text(listed(names, 5)) for names in (finding.ops, finding.dtypes)]
        yield table_row([str(number), finding.example.verdict, *where, f"{finding.count:,}", _cause(finding)])
    if rest:
        ops = listed(dict.fromkeys(op for finding in rest for op in finding.ops), 15)
        yield from ("", f"{counted(len(rest), 'more finding')} in {_text(ops)}.")
    yield from ("", "<details><summary>An example of each, and how to reproduce it</summary>")
    for number, finding in enumerate(shown, 1):
        account = account_of(finding.example, column.run.about.seed, _LONGEST_TEXT, log=False)[
            :_LONGEST_ACCOUNT
        ]
        # No line of an account starts with other people's text, so none can close the fence.
        yield from ("", f"**{number}** {_text(finding.example.id)}", "", "```text", account, "```")
    yield from ("", "</details>")


def _cause(finding: Finding) -> str:
    result = finding.reduced
    only = f" (only {result.condition})" if result.condition else ""
    return markdown(result.cause or result.detail, 120) + only


def _stale_lines(column: Column) -> Iterator[str]:
    stale = column.stale()
    if stale:
        yield ""
    for entry, ids in itertools.islice(stale.items(), _MOST_STALE):
        yield f"- {_text(stale_message(entry))} ({_text(listed(ids, 2))})"
    if len(stale) > _MOST_STALE:
        yield f"- and {len(stale) - _MOST_STALE:,} more"


def _text(text: str) -> str:
    return markdown(text, _LONGEST_TEXT)


def table_row(cells: Iterable[str]) -> str:
    return f"| {' | '.join(cells)} |"
