"""This is the maintainers' command. See docs/catalog.md."""

from __future__ import annotations

import multiprocessing
import sys
from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import partial
from pathlib import Path
from typing import Annotated

import typer
from typer import Argument, BadParameter, Option

from dtypecheck_reference.errors import InvalidInput

from ..catalog import EDITION, Row, files
from ..catalog.filtering import listed_row
from ..catalog.id_patterns import is_well_formed, matches
from ..catalog.selection import known
from . import bug_finders
from .choosing import generated_subjects
from .updating import Permission
from .verifying import verify_subject
from .writing import SubjectReport, exceeded_limits, move_to_smoke, write_editions, write_subject

_MOST_PROBLEMS_SHOWN = 10

app = typer.Typer(help="Write and verify the catalog of cases.", add_completion=False, no_args_is_help=True)
Subjects = Annotated[list[str] | None, Argument(help="Operators and groups of patterns. Default: all.")]
Jobs = Annotated[int, Option("-j", "--jobs", min=1, help="How many processes to use.")]


@app.command()
def write(
    subjects: Subjects = None,
    jobs: Jobs = 1,
    start: Annotated[str | None, Option("--from", help="Resume at this subject.")] = None,
    dry_run: Annotated[
        bool, Option("--dry-run", help="Only show the change, and fail if there is one.")
    ] = False,
    correct: Annotated[
        list[str] | None, Option(metavar="IDS", help="Let released cases change; a pattern, as in baselines.")
    ] = None,
    reason: Annotated[str, Option(help="Why they have to be corrected.")] = "",
    move_depths: Annotated[bool, Option("--move-depths", help="Give released cases today's depths.")] = False,
) -> None:
    """Add the cases that the rules choose, and bring every row's notes and answer up to date."""
    names = _subjects(subjects)
    if start and (first := _subjects([start])[0]) in names:
        names = names[names.index(first) :]
    permission = Permission(tuple(correct or ()), " ".join(reason.split()), move_depths)
    _check(permission, names)
    reports = list(_reported(partial(write_subject, permission, dry_run), names, jobs))
    if not dry_run:
        write_editions(files.RELEASED_EDITION)
    limits, changed = list(exceeded_limits()), sum(bool(report.changes) for report in reports)
    for line in (*limits, f"{changed} of {len(names)} subjects {'would change' if dry_run else 'changed'}."):
        typer.echo(line)
    if has_problems := any(report.problems for report in reports):
        typer.echo(
            "Subjects with problems were left as they were. Only --correct lets a released case change."
        )
    raise typer.Exit(int(has_problems or bool(limits) or (dry_run and changed > 0)))


@app.command()
def verify(
    subjects: Subjects = None,
    jobs: Jobs = 1,
    one_in: Annotated[int, Option(min=1, help="Take a sample of one row in so many.")] = 1,
    strict: Annotated[bool, Option("--strict", help="Compare the answers that depend on libm too.")] = False,
) -> None:
    """Rebuild and interpret the catalog's cases, and compare them with their rows."""
    reports = _reported(partial(verify_subject, one_in, strict), _subjects(subjects), jobs)
    count = sum(len(report.problems) for report in reports)
    typer.echo(f"Problems: {count:,}.")
    raise typer.Exit(int(count > 0))


@app.command()
def learn(results: Annotated[list[Path], Argument(help="What `dtypecheck run --json` wrote.")]) -> None:
    """Move a case of each finding that smoke does not meet to smoke."""
    try:
        rows = bug_finders.learnt_from(results)
    except InvalidInput as error:
        raise BadParameter(str(error)) from None
    _keep_at_smoke(rows)


@app.command()
def keep(ids: Annotated[list[str], Argument(help="Cases that show what no other at standard does.")]) -> None:
    """Move these cases to smoke."""
    rows = {case_id: listed_row(case_id) for case_id in ids}
    if missing := [case_id for case_id, row in rows.items() if row is None]:
        raise BadParameter(f"The catalog has no case {missing[0]!r}.")
    _keep_at_smoke([row for row in rows.values() if row])


@app.command()
def show(subjects: Subjects = None) -> None:
    """Print the rows, with tabs between their columns."""
    for subject in _subjects(subjects):
        for text in files.texts_of(subject).values():
            typer.echo(text)


@app.command()
def release() -> None:
    """Mark the newest edition as released, so that its rows are pinned and new ones take the next."""
    write_editions(EDITION)
    typer.echo(f"Edition {EDITION} is released.")


def _keep_at_smoke(rows: Sequence[Row]) -> None:
    bug_finders.add(rows)
    move_to_smoke(rows)
    write_editions(files.RELEASED_EDITION)
    limits = list(exceeded_limits())
    for line in (*(row.id for row in rows), *limits, f"Moved to smoke: {len(rows):,}."):
        typer.echo(line)
    raise typer.Exit(int(bool(limits)))


def _subjects(names: Sequence[str] | None) -> list[str]:
    """A name is that of a file, with or without its folder."""
    every = sorted({*generated_subjects(), *files.subjects()})
    spellings = {one: one for one in every} | {one.partition("/")[2]: one for one in every}
    try:
        chosen = (
            spellings.get(name) or spellings[known("subject", name, spellings)] for name in names or every
        )
        return list(dict.fromkeys(chosen))
    except InvalidInput as error:
        raise BadParameter(str(error)) from None


def _check(permission: Permission, subjects: Iterable[str]) -> None:
    if bool(permission.corrected) != bool(permission.reason):
        raise BadParameter("--correct and --reason need each other.")
    for pattern in permission.corrected:
        rows = (row for subject in subjects for row in files.rows_in(subject))
        if not (is_well_formed(pattern) and any(matches(pattern, row.id) for row in rows)):
            raise BadParameter(f"No case of these subjects matches {pattern!r}.")


def _reported(
    work: Callable[[str], SubjectReport], subjects: Sequence[str], jobs: int
) -> Iterator[SubjectReport]:
    """Prints each report as it comes."""
    for number, report in enumerate(_mapped(work, subjects, jobs), 1):
        print(f"{number}/{len(subjects)} {report.subject}", file=sys.stderr)
        lines = [f"{case_id}: {problem}" for case_id, problem in report.problems.items()]
        if (more := len(lines) - _MOST_PROBLEMS_SHOWN) > 0:
            lines[_MOST_PROBLEMS_SHOWN:] = [f"and {more:,} more problems"]
        if lines := lines + report.changes:
            typer.echo("\n  ".join([f"{report.subject}:", *lines]))
        yield report


def _mapped(
    work: Callable[[str], SubjectReport], subjects: Sequence[str], jobs: int
) -> Iterator[SubjectReport]:
    if jobs == 1:
        yield from map(work, subjects)
        return
    with multiprocessing.get_context("spawn").Pool(jobs) as pool:
        yield from pool.imap(work, subjects)


if __name__ == "__main__":
    app()
