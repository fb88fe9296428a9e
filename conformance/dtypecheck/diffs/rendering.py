"""Writes a diff for the terminal, for a job summary and as JSON."""

from __future__ import annotations

from collections.abc import Collection, Iterator, Sequence
from pathlib import Path
from typing import Any

from typer import style

from ..judging.conclusions import Conclusion
from ..support.files import write_json
from ..support.text import counted, listed, markdown, markdown_code, printable
from .changes import ReleaseChange
from .comparing import Diff, PairComparison
from .divergences import Divergence, DivergenceKind
from .pairing import Side

_GROUPS_ON_A_SCREEN = 2
_GROUPS_IN_MARKDOWN = 15  # a job summary may take 1 MB


def terminal_lines(diff: Diff, bitwise: bool, kinds: Collection[str], everything: bool) -> Iterator[str]:
    for comparison in diff.comparisons:
        yield style(printable(f"A  {comparison.left}"), bold=True)
        yield style(printable(f"B  {comparison.right}"), bold=True)
        yield from map(printable, [*_cpus(comparison), _extent(comparison)])
        for kind, groups in _classes(diff, comparison).items():
            count = sum(map(len, groups))
            colour = "red" if diff.fails(groups[0][0], bitwise) else "yellow"
            yield f"  {style(f'{count:,} {kind}', fg=colour)}: {kind.meaning}"
            if kinds and kind not in kinds and groups[0][0].kind not in kinds:
                continue
            most = _GROUPS_ON_A_SCREEN * (3 if kind.fails() or kind is ReleaseChange.FIXED else 1)
            shown = groups if everything else groups[:most]
            for group in shown:
                yield from _group_lines(group, everything)
            if rest := [group[0].case.subject for group in groups[len(shown) :]]:
                yield printable(f"    also in {listed(dict.fromkeys(rest), 8)} (--all shows them)")
        yield ""
    yield from map(printable, _notes(diff))


def _group_lines(group: Sequence[Divergence], everything: bool) -> Iterator[str]:
    example = group[0]
    yield printable(f"    {group[0].case.subject}, {counted(len(group), 'case')}, such as {example.id}")
    if example.detail:
        yield f"      {printable(example.detail, 150)}"
    left, right = printable(example.left, 150), printable(example.right, 150)
    yield from (
        [f"      A {left}  B {right}"] if len(left + right) < 80 else [f"      A {left}", f"      B {right}"]
    )
    if everything:
        yield from (printable(f"      and {other.id}") for other in group[1:])


def markdown_lines(diff: Diff, bitwise: bool, conclusion: Conclusion) -> Iterator[str]:
    yield from ("## dtypecheck diff", "", f"**{conclusion.word}: {markdown(conclusion.summary, 600)}**", "")
    for note in _notes(diff):
        yield from (markdown(note), "")
    for comparison in diff.comparisons:
        yield from (f"### {markdown(_short(comparison.left))} and {markdown(_short(comparison.right))}", "")
        yield from (f"- A: {markdown(str(comparison.left))}", f"- B: {markdown(str(comparison.right))}")
        yield from (f"- {markdown(line)}" for line in [*_cpus(comparison), _extent(comparison)])
        yield ""
        for kind, groups in _classes(diff, comparison).items():
            heading = f"{sum(map(len, groups)):,} {kind}: {kind.meaning}"
            tag = "details open" if diff.fails(groups[0][0], bitwise) else "details"
            yield from (f"<{tag}><summary>{heading}</summary>", "")
            yield from ("| Operator | Cases | Example | A | B | Detail |", "|---|--:|---|---|---|---|")
            for group in groups[:_GROUPS_IN_MARKDOWN]:
                one = group[0]
                cells = [markdown(group[0].case.subject, 80), f"{len(group):,}", markdown_code(one.id)]
                cells += (markdown(text, 120) for text in (one.left, one.right, one.detail))
                yield f"| {' | '.join(cells)} |"
            if rest := [group[0].case.subject for group in groups[_GROUPS_IN_MARKDOWN:]]:
                yield from ("", f"Also in {markdown(listed(dict.fromkeys(rest), 40))}.")
            yield from ("", "</details>", "")


def write_diff_json(diff: Diff, bitwise: bool, path: Path) -> None:
    head = {
        "comparisons": [
            {
                "left": _side_json(one.left),
                "right": _side_json(one.right),
                "compared": one.compared,
                "only_left": one.only_left,
                "only_right": one.only_right,
            }
            for one in diff.comparisons
        ],
        "unpaired": list(map(_side_json, diff.unpaired)),
    }
    items = (
        {
            "id": one.id,
            "comparison": number,
            "class": one.kind,
            "change": diff.change(comparison, one),
            "fails": diff.fails(one, bitwise),
            "ops": one.case.ops,
            "dtypes": one.case.dtypes,
            "verdicts": one.verdicts,
            "left": one.left,
            "right": one.right,
            "detail": one.detail,
            "ulps": one.ulps,
            "accepted": one.accepted or None,
        }
        for number, comparison in enumerate(diff.comparisons)
        for one in comparison.divergences
    )
    write_json(path, head, "divergences", items)


def _side_json(side: Side) -> dict[str, Any]:
    return {"run": str(side.run.path), "complete": side.run.about.complete, **vars(side.backend)}


def _short(side: Side) -> str:
    return f"{side.backend.label} in {side.run.path.name}"


def _cpus(comparison: PairComparison) -> Iterator[str]:
    left, right = comparison.left.backend.cpu, comparison.right.backend.cpu
    if not set(left).isdisjoint(right):  # both are known, and of one architecture
        for name, mine, theirs in (("A", left, right), ("B", right, left)):
            if only := [feature for feature in mine if feature not in theirs]:
                yield f"Only {name}'s CPU has {listed(only, 12)}"


def _extent(comparison: PairComparison) -> str:
    parts = [f"{counted(comparison.compared, 'case')} in common"]
    for name, ids in (("B", comparison.only_left), ("A", comparison.only_right)):
        if ids:
            parts.append(f"{len(ids):,} missing from {name}, such as {ids[0]}")
    return ", ".join(parts) + ("" if comparison.divergences else ", no divergence")


def _notes(diff: Diff) -> Iterator[str]:
    yield from (f"{run.path} is incomplete." for run in diff.runs if not run.about.complete)
    if len(seeds := {run.about.seed for run in diff.runs}) > 1:
        yield f"The runs have different seeds, and so different inputs: {listed(map(str, sorted(seeds)), 8)}."
    yield from (
        f"Not compared, since no other run has its like (see --all-pairs): {one}" for one in diff.unpaired
    )
    if diff.unused:
        numbers = listed((str(entry.number) for entry in diff.unused), 20)
        yield f"Entries of the accept file that accepted nothing: {numbers}."


def _classes(
    diff: Diff, comparison: PairComparison
) -> dict[ReleaseChange | DivergenceKind, list[list[Divergence]]]:
    """Groups what is not accepted by class, then by operator and verdicts.

    Each group starts with its widest.
    """
    classes: dict[ReleaseChange | DivergenceKind, dict[object, list[Divergence]]] = {
        kind: {} for kind in (*ReleaseChange, *DivergenceKind)
    }
    for one in comparison.divergences:
        if not one.accepted:
            key = (
                one.case.subject,
                one.verdicts if one.kind in (DivergenceKind.FAILURE, DivergenceKind.SUPPORT) else None,
            )
            classes[diff.change(comparison, one) or one.kind].setdefault(key, []).append(one)
    return {
        kind: [
            sorted(group, key=lambda one: -(one.ulps or 0))
            for group in sorted(groups.values(), key=len, reverse=True)
        ]
        for kind, groups in classes.items()
        if groups
    }
