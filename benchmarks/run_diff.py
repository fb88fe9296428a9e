"""The time of `diff`, on two given runs or on a real sample that is repeated to 100,000 cases.

Usage: python benchmarks/run_diff.py [RUN RUN]
"""

import itertools
import sys
import tempfile
from contextlib import closing
from pathlib import Path

from run_timing import measure

import dtypecheck
from dtypecheck.runs.writer import RunFilePaths, RunWriter

CASES = 100_000


def repeated(sample, path, swap_every):
    """The two backends swap results in some cases, so that the runs differ as two runtimes do."""
    with closing(RunWriter(RunFilePaths(path), sample.about)) as writer:
        writer.add_tensors(sample.tensor_rows())
        for number, rows in enumerate(itertools.islice(itertools.cycle(sample.rows()), CASES)):
            results = rows.results[::-1] if number % swap_every == 0 else rows.results
            writer.add([rows._replace(case=(f"{rows.case[0]}-{number}", *rows.case[1:]), results=results)])
        writer.finish()
    return path


with tempfile.TemporaryDirectory() as folder:
    paths = sys.argv[1:]
    if not paths:
        with dtypecheck.run(Path(folder, "sample"), selection=dtypecheck.Selection(shard=(1, 100))) as sample:
            paths = [repeated(sample, Path(folder, str(every)), every) for every in (CASES, 5)]
    print(measure("diff", *paths, every=0.05))
