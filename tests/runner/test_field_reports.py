"""Failures that users met in real importers: each gets its verdict, and a diff names just its cases."""

import json
from pathlib import Path

import pytest

IMPORTER = str(Path(__file__).with_name("importer.py"))
VERDICTS = {
    "bert": {
        "Expand-13/T=int64/ordinary": "unsupported",
        "invalid/Concat-13/T=int64/mixed-inputs-int32": "accepted-invalid",
        "Concat-13/T=int64/numeric-names": "error",
        "Concat-13/T=int64/edges": "pass",
        "Concat-13/T=int32/edges": "pass",
    },
    "lenet": {
        "Constant-21/T=int64/small": "wrong-dtype",
        "Constant-21/T=int64/list-small": "wrong-dtype",
        "Constant-21/T=int32/small": "pass",
        "MaxPool-12/T=float32/same-upper": "error",
        "MaxPool-12/T=float32/pads": "pass",
    },
    "view": {
        "Shape-21/T=float32/mixed": "wrong-dtype",
        "graphs/flatten-chain/float32/exported": "error",
        "Gather-13/T=int64,Tind=int64/scalar-index": "pass",
    },
    "embedding": {
        "Gather-13/T=float32,Tind=int64/exported-embedding": "error",
        "Gather-13/T=float32,Tind=int64/ordinary": "pass",
    },
}


@pytest.fixture(scope="module")
def sound_run(tmp_path_factory):
    import dtypecheck

    ids = tuple(case_id for verdicts in VERDICTS.values() for case_id in verdicts)
    path = tmp_path_factory.mktemp("sound") / "sound.db"
    with dtypecheck.run(path, [IMPORTER], dtypecheck.Selection(ids=ids)) as run:
        assert {result.verdict for result in run.results()} == {"pass"}
    return path


@pytest.mark.parametrize("fault", VERDICTS)
def test_the_fault_is_caught_and_diff_names_its_cases(cli, sound_run, fault):
    verdicts, backend = VERDICTS[fault], f"{IMPORTER},fault={fault}"
    ended = cli("run", *verdicts, "-b", backend, "-j", 1, "-o", "faulty.db", "--json", "run.json")
    assert ended.status == 1
    assert "dtypecheck repro " in ended.out
    results = json.loads(Path("run.json").read_bytes())["results"]
    assert {result["id"]: result["verdict"] for result in results} == verdicts
    assert all(result["backend"] == backend and result["ops"] and result["dtypes"] for result in results)

    assert cli("diff", sound_run, "faulty.db", "--json", "diff.json").status == 1
    found = {one["id"]: one["class"] for one in json.loads(Path("diff.json").read_bytes())["divergences"]}
    assert found == {
        case_id: "support" if verdict == "unsupported" else "failure"
        for case_id, verdict in verdicts.items()
        if verdict != "pass"
    }
