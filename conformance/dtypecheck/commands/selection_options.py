"""The SELECTION options say what cases a command is about."""

from __future__ import annotations

from collections.abc import Container
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from typer import Argument, Option

from ..support.errors import UsageError
from ..support.id_files import name_of, read_ids
from ..support.text import counted, listed
from . import options

if TYPE_CHECKING:
    from dtypecheck_generators import Selection

    from ..runs import Run


@dataclass(frozen=True)
class SelectionOptions:
    ids: Annotated[list[str] | None, Argument(metavar="CASE_ID", help="Only these cases.")] = None
    ids_from: Annotated[
        Path | None,
        Option("--ids-from", metavar="FILE", help="Only the cases that it lists; - is standard input."),
    ] = None
    op: options.Ops = None
    dtype: options.Dtypes = None
    suite: Annotated[
        list[str] | None,
        Option(
            "--suite",
            metavar="NAME",
            help="ops, graphs, invalid, exhaustive or vendor. Default: the first three.",
        ),
    ] = None
    opset: options.Opset = None
    depth: Annotated[
        str | None,
        Option(
            "--depth",
            metavar="NAME",
            help="smoke, standard (the default) or full. Each holds the one before.",
        ),
    ] = None
    keyword: Annotated[
        str, Option("-k", "--keyword", metavar="TEXT", help="Cases whose id contains TEXT.")
    ] = ""
    exclude_op: options.ExcludeOps = None
    exclude_dtype: options.ExcludeDtypes = None
    exclude: Annotated[
        list[str] | None,
        Option(
            "--exclude",
            metavar="TEXT",
            help="No case whose id contains TEXT, or fits a pattern with *. Repeatable.",
        ),
    ] = None
    shard: options.Shard = None

    def selection(self, present: Container[str] = ()) -> Selection:
        """The ids that are `present` are known to be right."""
        from dtypecheck_generators import Selection

        selection = Selection(
            ops=options.names(self.op),
            dtypes=options.names(self.dtype),
            suites=options.names(self.suite),
            opset=options.opset_of(self.opset),
            keyword=self.keyword,
            shard=options.shard_of(self.shard),
            ids=(*(self.ids or ()), *sorted(self._lines)),  # neighbours are found together, and so quicker
            depth="standard" if self.depth is None else self.depth,
            exclude_ops=options.names(self.exclude_op),
            exclude_dtypes=options.names(self.exclude_dtype),
            exclude=tuple(self.exclude or ()),
        )
        self._check([case_id for case_id in selection.ids if case_id not in present])
        return selection

    def within(self, run: Run) -> tuple[Selection, list[str] | None]:
        """Returns the selection, and the run's cases that meet it. Those are None if no option was given."""
        from ..runs.filtering import ids_within

        if self == SelectionOptions():
            return self.selection(), None
        selection = self.selection(present=set(run.ids()))
        return selection, list(ids_within(run, selection, has_depth=self.depth is not None))

    @cached_property
    def _lines(self) -> dict[str, int]:
        return {} if self.ids_from is None else read_ids(self.ids_from)

    def _check(self, ids: list[str]) -> None:
        from dtypecheck_generators.lookup import exists, no_such_case

        wrong = sorted((one for one in ids if not exists(one)), key=lambda one: self._lines.get(one, 0))
        if not wrong:
            return
        message = no_such_case(wrong[0][:300])
        if self.ids_from and wrong[0] in self._lines:
            message = f"{name_of(self.ids_from)}, line {self._lines[wrong[0]]}: {message}"
            if others := dict.fromkeys(str(self._lines[one]) for one in wrong[1:]):
                message += f" Also wrong: {counted(len(wrong) - 1, 'id')}, at line {listed(others, 5)}."
        raise UsageError(message)
