"""Made-up runs whose cases have operators, dtypes and a suite of their own."""

from contextlib import closing
from pathlib import Path

from dtypecheck.runs import open_run
from dtypecheck.runs.writer import RunFilePaths, RunWriter
from tests.runner.made_up import write_run


def run_of(cases, diagnosis=None):
    """`cases` maps (id, operators, dtypes) to a verdict. Every failure gets the `diagnosis`."""
    plain = write_run(Path("plain.db"), {case[0]: verdict for case, verdict in cases.items()})
    by_id = {case[0]: case for case in cases}
    with open_run(plain) as run, closing(RunWriter(RunFilePaths(Path("run.db")), run.about)) as writer:
        writer.add_tensors(run.tensor_rows())
        for rows in run.rows():
            case_id, ops, dtypes = by_id[rows.case.id]
            suite = case_id.partition("/")[0] if case_id.startswith(("graphs/", "invalid/")) else "ops"
            case = rows.case._replace(ops=tuple(ops.split()), dtypes=tuple(dtypes.split()), suite=suite)
            results = [
                one._replace(diagnosis=diagnosis) if one.verdict.fails() else one for one in rows.results
            ]
            writer.add([rows._replace(case=case, results=results)])
        writer.finish()
    return "run.db"
