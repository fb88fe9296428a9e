"""What a runtime left in an exported folder is moved aside by the next export, lest it pass for another's."""

from __future__ import annotations

import os
import shutil
import sys
from collections.abc import Iterator
from fnmatch import fnmatch
from pathlib import Path

from dtypecheck_generators.lookup import exists

from ..backends.folders.returned import CONTROLS
from ..support.errors import UsageError
from ..support.text import printable

# run-all.sh has these names too.
_EARLIER, _MOVING = "earlier-results", "earlier-results.partial"
_OF_A_RUN = ("platform.txt", "unfinished.txt")


def set_results_aside(root: Path) -> None:
    """Moves the results aside. They replace the earlier ones, but only once all have been moved."""
    earlier, moving = root / _EARLIER, root / _MOVING
    try:
        for path in list(_results_in(root)):
            target = moving / path.relative_to(root)
            target.parent.mkdir(parents=True, exist_ok=True)
            path.replace(target)
        if moving.exists():
            if earlier.exists():
                shutil.rmtree(earlier)
            moving.rename(earlier)
            print(printable(f"Moved the results of an earlier run to {earlier}."), file=sys.stderr)
    except OSError as error:
        raise UsageError(f"Cannot move the earlier results in {root} aside: {error}.") from error


def _results_in(root: Path) -> Iterator[Path]:
    """Yields the results of unselected cases too, since `collect` may read them, and no other file."""
    yield from filter(Path.is_file, (root / name for name in _OF_A_RUN))
    for place, folders, files in os.walk(root):
        folder = Path(place)
        if folder == root:
            folders[:] = [name for name in folders if name not in (_EARLIER, _MOVING)]
            continue
        if folder.match("test_data_set_*"):
            owner, found = folder.parent, [name for name in files if fnmatch(name, "actual_*.pb")]
        else:
            owner, found = folder, [name for name in files if name in ("status.txt", "log.txt")]
        case = owner.relative_to(root)
        if found and exists((case.parent if case.name.startswith(CONTROLS) else case).as_posix()):
            yield from (folder / name for name in found)
