"""Joins the shards of a run into one run file."""

from __future__ import annotations

import dataclasses
from collections.abc import Sequence
from contextlib import closing
from pathlib import Path

from ..support.errors import UsageError
from ..support.files import check_distinct
from ..support.text import listed
from .database import reading
from .reader import Run
from .records import RunBackend, RunMetadata
from .writer import RunWriter, locked_for_writing


def merge_runs(shards: Sequence[Run], output: Path) -> None:
    check_distinct([output], [shard.path for shard in shards])
    _check_numbers(shards)
    about = _without_shard(shards[0].about)
    for shard in shards:
        if not shard.about.complete:
            raise UsageError(f"The shard {shard.path} is incomplete; finish it with 'run --resume'.")
        if difference := _without_shard(shard.about).difference(about):
            raise UsageError(f"{shard.path} and {shards[0].path} are not of one run: it has {difference}.")
    unusable = {label: words for shard in shards for label, words in shard.about.unusable.items()}
    backends = tuple(map(_with_common_cpu, zip(*(shard.about.backends for shard in shards), strict=True)))
    about = dataclasses.replace(about, unusable=unusable, backends=backends)
    with locked_for_writing(output) as paths, closing(RunWriter(paths, about)) as writer:
        for shard in shards:
            writer.add_tensors(shard.tensor_rows())
            for rows in shard.rows():
                writer.add([rows])
        writer.finish()


def _with_common_cpu(parts: Sequence[RunBackend]) -> RunBackend:
    common = (name for name in parts[0].cpu if all(name in part.cpu for part in parts))
    return dataclasses.replace(parts[0], cpu=tuple(common))


def _without_shard(about: RunMetadata) -> RunMetadata:
    # Shards run on different machines, whose Python may be a patch release apart.
    packages = {**about.packages, "python": about.packages.get("python", "").rpartition(".")[0]}
    selection = {**about.selection, "shard": None}
    return dataclasses.replace(about, packages=packages, selection=selection, complete=False)


def _check_numbers(shards: Sequence[Run]) -> None:
    if not shards:
        raise UsageError("There are no shards to merge.")
    paths: dict[int, Path] = {}
    total = 0
    for shard in shards:
        with reading(shard.path):
            number, count = map(int, shard.about.selection.get("shard") or (1, 1))
            if not 1 <= number <= count < 10**6:
                raise ValueError("it is a shard that cannot be")
        if total and count != total:
            raise UsageError(
                f"{shard.path} is one of {count} shards, but {shards[0].path} is one of {total}."
            )
        if number in paths:
            raise UsageError(f"{paths[number]} and {shard.path} are both shard {number}/{count}.")
        paths[number], total = shard.path, count
    if missing := [f"{number}/{total}" for number in range(1, total + 1) if number not in paths]:
        raise UsageError(f"Cannot merge: shard {listed(missing, 8)} is missing.")
