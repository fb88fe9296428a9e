"""Writes JUnit XML, with a suite for each column and a test for each case. It is never held in memory."""

from __future__ import annotations

import html
import shutil
import tempfile
from collections import Counter
from collections.abc import Iterator, Sequence
from typing import TextIO

from ..judging.verdicts import Verdict
from ..support.text import printable
from .columns import Column
from .rulings import Ruling, RulingState, account_of, ruling_on, stale_message

_TAGS = {
    RulingState.SKIPPED: "skipped",
    RulingState.KNOWN: "skipped",
    RulingState.FAILED: "failure",
    RulingState.OUR_FAULT: "error",
}


def write_junit(columns: Sequence[Column], file: TextIO) -> None:
    file.write('<?xml version="1.0" encoding="utf-8"?>\n<testsuites name="dtypecheck">\n')
    for column in columns:
        # The counts come before the tests that they count.
        with tempfile.TemporaryFile("w+", encoding="utf-8", newline="\n") as tests:
            tags: Counter[str | None] = Counter()
            for state, element in _tests(column):
                tags[_TAGS.get(state)] += 1
                tests.write(element + "\n")
            counts = {"failures": tags["failure"], "errors": tags["error"], "skipped": tags["skipped"]}
            file.write(f"<testsuite{_attributes(name=column.name, tests=tags.total(), **counts)}>\n")
            file.write(_properties(column))
            tests.seek(0)
            shutil.copyfileobj(tests, file)
        file.write("</testsuite>\n")
    file.write("</testsuites>\n")


def _properties(column: Column) -> str:
    facts = {
        "version": column.backend.version,
        "platform": column.backend.platform,
        "seed": column.run.about.seed,
        **({"float32": column.backend.float32} if column.backend.caveat else {}),
    }
    items = "".join(f"<property{_attributes(name=name, value=value)}/>" for name, value in facts.items())
    return f"<properties>{items}</properties>\n"


def _tests(column: Column) -> Iterator[tuple[RulingState, str]]:
    expectations = column.assessment.expectations[column.backend.label]
    stale = {case_id: entry for entry, ids in column.stale().items() for case_id in ids}
    for result in column.results():
        stale.pop(result.id, None)
        ruling = ruling_on(result, expectations, column.assessment.strict)
        fails = ruling.state in (RulingState.FAILED, RulingState.OUR_FAULT)
        account = account_of(result, column.run.about.seed) if fails else ""
        yield _test(column, result.case.subject, result.id, ruling, result.verdict, account)
    for pattern, entry in stale.items():  # a `*` with no failure under it, or a case that is gone
        yield _test(column, "baseline", pattern, Ruling(RulingState.FAILED, stale_message(entry)), "stale")
    if words := column.run.idle().get(column.backend.label):
        ruling = Ruling(RulingState.FAILED, f"it runs no case, and no trivial float32 model either: {words}")
        yield _test(column, "run", "the backend works", ruling, "unusable")
    if not column.run.about.complete:
        ruling = Ruling(
            RulingState.FAILED,
            column.run.about.stopped or "the run broke off, so cases are missing; --resume finishes it",
        )
        yield _test(column, "run", "is complete", ruling, "incomplete")


def _test(
    column: Column, group: str, name: str, ruling: Ruling, kind: str, text: str = ""
) -> tuple[RulingState, str]:
    inside = ""
    if tag := _TAGS.get(ruling.state):
        attributes = _attributes(
            type="known" if ruling.state is RulingState.KNOWN else kind, message=ruling.message
        )
        inside = f"<{tag}{attributes}>{html.escape(text)}</{tag}>"
    elif kind != Verdict.PASS:
        inside = f"<system-out>{html.escape(ruling.message)}</system-out>"
    attributes = _attributes(classname=f"{column.name}.{group}", name=name)
    return (
        ruling.state,
        f"<testcase{attributes}>{inside}</testcase>" if inside else f"<testcase{attributes}/>",
    )


def _attributes(**values: object) -> str:
    """`printable` also spells out every character that XML forbids."""
    return "".join(f' {name}="{html.escape(printable(str(value)))}"' for name, value in values.items())
