"""Writes JUnit XML, with a suite for each column and a test for each case. It is never held in memory."""

from __future__ import annotations

import html
import shutil
import tempfile
from collections import Counter
from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import NamedTuple, TextIO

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


class JunitTest(NamedTuple):
    group: str
    name: str
    ruling: Ruling
    kind: str
    account: str = ""


class JunitSuite(NamedTuple):
    name: str
    facts: Mapping[str, object]
    tests: Iterable[JunitTest]


def write_junit(columns: Sequence[Column], file: TextIO) -> None:
    write_suites((JunitSuite(column.name, _facts(column), _tests(column)) for column in columns), file)


def write_suites(suites: Iterable[JunitSuite], file: TextIO) -> None:
    file.write('<?xml version="1.0" encoding="utf-8"?>\n<testsuites name="dtypecheck">\n')
    for suite in suites:
        # The counts come before the tests that they count.
        with tempfile.TemporaryFile("w+", encoding="utf-8", newline="\n") as tests:
            tags: Counter[str | None] = Counter()
            for test in suite.tests:
                tags[_TAGS.get(test.ruling.state)] += 1
                tests.write(_element(suite.name, test) + "\n")
            counts = {"failures": tags["failure"], "errors": tags["error"], "skipped": tags["skipped"]}
            file.write(f"<testsuite{_attributes(name=suite.name, tests=tags.total(), **counts)}>\n")
            facts = (f"<property{_attributes(name=name, value=x)}/>" for name, x in suite.facts.items())
            file.write(f"<properties>{''.join(facts)}</properties>\n")
            tests.seek(0)
            shutil.copyfileobj(tests, file)
        file.write("</testsuite>\n")
    file.write("</testsuites>\n")


def _facts(column: Column) -> dict[str, object]:
    return {
        "version": column.backend.version,
        "platform": column.backend.platform,
        "seed": column.run.about.seed,
        **({"float32": column.backend.float32} if column.backend.caveat else {}),
    }


def _tests(column: Column) -> Iterator[JunitTest]:
    expectations = column.assessment.expectations[column.backend.label]
    stale = {case_id: entry for entry, ids in column.stale().items() for case_id in ids}
    for result in column.results():
        stale.pop(result.id, None)
        ruling = ruling_on(result, expectations, column.assessment.strict)
        account = account_of(result, column.run.about.seed) if ruling.fails else ""
        yield JunitTest(result.case.subject, result.id, ruling, result.verdict, account)
    for pattern, entry in stale.items():  # a `*` with no failure under it, or a case that is gone
        yield JunitTest("baseline", pattern, Ruling(RulingState.FAILED, stale_message(entry)), "stale")
    if words := column.run.idle().get(column.backend.label):
        ruling = Ruling(RulingState.FAILED, f"it runs no case, and no trivial float32 model either: {words}")
        yield JunitTest("run", "the backend works", ruling, "unusable")
    if not column.run.about.complete:
        ruling = Ruling(
            RulingState.FAILED,
            column.run.about.stopped or "the run broke off, so cases are missing; --resume finishes it",
        )
        yield JunitTest("run", "is complete", ruling, "incomplete")


def _element(suite: str, test: JunitTest) -> str:
    inside, (state, message) = "", test.ruling
    if tag := _TAGS.get(state):
        attributes = _attributes(type="known" if state is RulingState.KNOWN else test.kind, message=message)
        inside = f"<{tag}{attributes}>{html.escape(test.account if test.ruling.fails else '')}</{tag}>"
    elif test.kind != Verdict.PASS:
        inside = f"<system-out>{html.escape(message)}</system-out>"
    attributes = _attributes(classname=f"{suite}.{test.group}", name=test.name)
    return f"<testcase{attributes}>{inside}</testcase>" if inside else f"<testcase{attributes}/>"


def _attributes(**values: object) -> str:
    """`printable` also spells out every character that XML forbids."""
    return "".join(f' {name}="{html.escape(printable(str(value)))}"' for name, value in values.items())
