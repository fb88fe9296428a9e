"""Maps on their way through workers, run files, test folders and scripts."""

import json
import subprocess
import sys

import pytest

from dtypecheck.backends import Backend
from dtypecheck.backends.outcomes import Status
from dtypecheck.cli import main
from dtypecheck.diffs.elements import form_of
from dtypecheck.judging.outputs.grading import judge
from dtypecheck.models.loading.reading import read_data_sets
from dtypecheck.runs.packing import pack, unpack
from dtypecheck_generators import build_case
from dtypecheck_reference.interpreter.operators import conventional
from dtypecheck_reference.nesting import Map
from tests.backends.test_protocol import EXAMPLE

GIVES = "ai.onnx.ml.ZipMap-1/T=seq.map.int64.float32/ordinary"
TAKES = "ai.onnx.ml.DictVectorizer-1/T1=map.string.float32,T2=float32/ordinary"

# Faulty for as long as the file `bug` lies beside it.
BACKEND = """
from pathlib import Path
from types import SimpleNamespace
from dtypecheck_reference import interpreter

def prepare(model, device="CPU"):
    sound = interpreter.prepare(model)
    if not Path(__file__).with_name("bug").exists():
        return sound
    def spoiled(y):
        return [{key: -value for key, value in row.items()} for row in y] if isinstance(y, list) else -y
    return SimpleNamespace(run=lambda inputs: list(map(spoiled, sound.run(inputs))))
"""


def test_a_map_is_judged_on_its_keys_and_its_values():
    case = build_case(GIVES)
    first, *rest = conventional(case.expected[0])

    def verdict(*maps):
        return judge(case.expected, [[*maps, *rest]], ["z"]).verdict.value

    keys, values = first.keys, first.values
    assert verdict(first) == "pass"
    assert verdict(Map(keys >> 1, values)) == verdict(Map(keys, values[::-1])) == "wrong-value"
    assert verdict(Map(keys, values.astype("float64"))) == verdict(values) == "wrong-dtype"
    assert verdict(Map(keys[1:], values[1:])) == verdict() == "wrong-shape"


def test_a_run_file_keeps_maps():
    case, tensors = build_case(GIVES), {}
    kept = unpack(pack(list(map(conventional, case.expected)), tensors), tensors.__getitem__)
    assert judge(case.expected, kept, ["z"]).verdict.value == "pass"
    assert form_of(kept).startswith("sequence(map(int64[8], float32[8]), ")


@pytest.mark.parametrize("says_so", [False, True])
def test_only_a_worker_that_says_that_it_carries_maps_is_sent_any(tmp_path, says_so):
    source = EXAMPLE.replace('version="1.0"', 'version="1.0", maps=True') if says_so else EXAMPLE
    (tmp_path / "w.py").write_text(source, encoding="utf-8")
    takes, gives = build_case(TAKES), build_case(GIVES)
    with Backend(f'worker,command="{sys.executable}" "{tmp_path / "w.py"}"') as backend:
        echo = backend.execute(takes.model_bytes, takes.feeds)
        again = backend.execute_runs(gives.model_bytes, [gives.feeds] * 2)
    assert echo.status is again.status is (Status.RAN if says_so else Status.UNCARRIED)
    if says_so:
        sent, back = (
            dict(zip(one.keys, one.values, strict=True)) for one in (takes.feeds["X"], echo.outputs[0])
        )
        assert sent == back


@pytest.mark.parametrize("case_id", [GIVES, TAKES])
def test_an_exported_case_is_read_back_and_checked(tmp_path, case_id):
    case = build_case(case_id)
    assert main(["export", str(tmp_path), "--op", case.ops[0], "-k", case_id, "--suite", "ops"]) == 0
    (stored,) = read_data_sets(tmp_path / case_id, case.model)
    assert judge(case.expected, list(stored.outputs.values()), ["z"]).verdict.value == "pass"
    assert main(["check", str(tmp_path / case_id), "--json", str(tmp_path / "r.json")]) == 0
    results = json.loads((tmp_path / "r.json").read_text(encoding="utf-8"))["results"]
    assert [one["verdict"] for one in results] == ["pass", "pass"]
    assert main(["check", str(tmp_path / case_id / "model.onnx"), "-b", "onnxruntime"]) == 0


@pytest.mark.parametrize("case_id", [GIVES, TAKES])
def test_a_script_shows_a_fault_with_maps_until_it_is_fixed(tmp_path, case_id):
    (tmp_path / "faulty.py").write_text(BACKEND, encoding="utf-8")
    (tmp_path / "bug").touch()
    assert main(["repro", case_id, "-b", str(tmp_path / "faulty.py"), "-o", str(tmp_path / "out")]) == 0
    script = [sys.executable, str(tmp_path / "out" / "repro.py")]
    ended = subprocess.run(script, capture_output=True, check=False)
    assert (ended.returncode, ended.stderr) == (1, b"")
    (tmp_path / "bug").unlink()
    assert subprocess.run(script, capture_output=True, check=False).returncode == 0
