import json
import random
import shutil
import sqlite3
import zlib
from contextlib import closing
from pathlib import Path

import numpy as np
import pytest
import zstandard

import dtypecheck
from dtypecheck import UsageError, open_run
from dtypecheck.judging.diagnosis import Trigger
from dtypecheck.runs.packing import pack, unpack
from dtypecheck.terminal.summary import summary_lines
from dtypecheck_reference.dtypes import DTYPES, STRING
from dtypecheck_reference.tensors import from_bits, strings
from tests.runner.made_up import write_run

SAMPLE = Path(__file__).with_name("samples") / "run-format-1.db"
CASE = "Op-1/T=a/x"


def read_whole(path):
    with open_run(path) as run:
        list(summary_lines(dtypecheck.assess(run), everything=True))
        dtypecheck.diff([run])
        return {
            (one.id, one.backend): (one, run.outputs(one), run.expected(one.case), run.reasons(one.case))
            for one in run.results()
        }


def changed(tmp_path, statement, *parameters):
    path = Path(shutil.copy(SAMPLE, tmp_path / "changed.db"))
    with closing(sqlite3.connect(path)) as connection, connection:
        connection.execute(statement, parameters)
    return path


def test_a_file_of_format_1_opens_whole():
    found = read_whole(SAMPLE)
    assert len(found) == 10
    result, (output,), (expected,), _ = found["ReduceSum-13/T=int64/all", "onnxruntime"]
    assert (result.verdict, result.cause) == ("wrong-value", "went through float64")
    assert (result.witness.actual, result.witness.allowed) == (str(output.item()), str(expected.item()))
    assert found["Div-14/T=int8/division-by-zero", "jit"][3][0].max() == 12
    assert found["invalid/Concat-13/T=int64/mixed-inputs-int32", "jit"][1:] == (None, None, None)
    with open_run(SAMPLE) as run:
        assert (run.about.complete, run.backends[1].version) == (True, "1.32.0")


def test_a_file_of_format_2_opens_whole():
    found = read_whole(SAMPLE.with_name("run-format-2.db"))
    assert len(found) == 8
    result, outputs, expected, _ = found["Neg-13/T=float32/ordinary+later-values", "onnxruntime"]
    assert (result.case.edition, len(outputs), len(expected)) == (2, 4, 4)
    crash = found["GRU-14/T=float32/empty-batch", "onnxruntime"][0]
    assert (crash.verdict, "terminate called" in crash.log) == ("crash", True)
    assert (crash.diagnosis.ops, crash.diagnosis.names(Trigger.EMPTY)) == (("GRU",), ("empty",))


def test_a_file_of_format_3_answers_also_where_it_holds_no_answer():
    found = read_whole(SAMPLE.with_name("run-format-3.db"))
    assert len(found) == 10
    result, outputs, expected, _ = found["Neg-13/T=bfloat16/ordinary", "onnxruntime"]
    assert (result.verdict, outputs, result.case.packed_expected) == ("unsupported", None, None)
    assert np.array_equal(expected[0], -next(iter(dtypecheck.build_case(result.id).feeds.values())))


def test_a_file_of_format_3_has_its_diagnoses():
    found = read_whole(SAMPLE.with_name("run-format-3.db"))
    fused = found["graphs/product/float32,transposed-by-vector/fed", "onnxruntime"][0].diagnosis
    assert (fused.cause.text, fused.passes) == ("drops the Transpose", ("MatmulTransposeFusion",))
    assert "MatMul-13" in fused.example.nodes
    assert found["LRN-13/T=float32/even-size", "onnxruntime"][0].diagnosis.symptom.site.place == "lrn.h:23"


def test_values_of_every_type_come_back_and_are_stored_once():
    arrays = [from_bits(np.arange(3, dtype=np.uint8) % 2, one) for one in DTYPES if 0 < one.bits <= 64]
    arrays += [np.array(1j, np.complex128), np.zeros((0, 2), np.int64), strings(["", "\0é\udc80"])]
    tensors = {}
    *back, sequence, nothing, empty = unpack(pack([*arrays, arrays, None, []], tensors), tensors.get)
    assert (nothing, empty, len(tensors)) == (None, [], len(arrays))
    for mine, theirs in zip(arrays * 2, back + sequence, strict=True):
        assert (mine.dtype, mine.shape) == (theirs.dtype, theirs.shape)
        assert (
            mine.tolist() == theirs.tolist()
            if mine.dtype == STRING.numpy
            else mine.tobytes() == theirs.tobytes()
        )


@pytest.mark.parametrize(
    ("content", "words"),
    [
        (b"", "is empty"),
        (b"version https://git-lfs.github.com/spec/v1\noid sha256:0\n", "Git LFS pointer"),
        (b"PK\3\4", "archive"),
        (b'{"results": []}', "not a run file"),
        (SAMPLE.read_bytes()[:5000], "damaged"),
    ],
    ids=["empty", "lfs", "zip", "json", "cut"],
)
def test_other_files_are_named_and_never_overwritten(refusal, content, words):
    Path("file").write_bytes(content)
    assert words in refusal("diff", SAMPLE, "file")
    if content:
        assert "Refusing to overwrite" in refusal("run", "--op", "Add", "-o", "file")
    assert Path("file").read_bytes() == content


@pytest.mark.parametrize(
    ("statement", "parameters", "words"),
    [
        ("PRAGMA user_version = 4", (), "format 4, newer"),
        ("CREATE TRIGGER t AFTER INSERT ON cases BEGIN DELETE FROM results; END", (), "tables"),
        ("UPDATE about SET json = ?", ("[" * 100_000,), "damaged"),
        ("UPDATE tensors SET shape = '1000000 1000000'", (), "limit"),
        ("UPDATE tensors SET data = ?", (zstandard.compress(bytes(10**7)),), "larger than its shape"),
        ("UPDATE tensors SET data = ?", (zstandard.compress(bytes(4))[:-2],), "damaged"),
        ("UPDATE tensors SET data = ?", (zlib.compress(bytes(10**7)),), "larger than its shape"),
        ("DELETE FROM tensors", (), "missing"),
        ("UPDATE results SET verdict = 'fine'", (), "damaged"),
    ],
    ids=["newer", "trigger", "nested", "huge", "bomb", "cut", "zlib-bomb", "missing", "verdict"],
)
def test_hostile_files_are_refused(tmp_path, statement, parameters, words):
    with pytest.raises(UsageError, match=words):
        read_whole(changed(tmp_path, statement, *parameters))


def test_damaged_files_are_read_or_refused(tmp_path):
    draw, content, refused = random.Random(0), SAMPLE.read_bytes(), 0
    used = [position for position, byte in enumerate(content) if byte]
    columns = [f"cases SET {name}" for name in ("ops", "digest", "exact", "expected", "reasons")]
    columns += [f"results SET {name}" for name in ("detail", "witness", "cause", "elements", "outputs")]
    columns += ["about SET json", "tensors SET dtype", "tensors SET shape", "tensors SET data"]
    for column in columns:
        for value in (-1, 1e999, "", "[[[1]]]", '{"a": 1}', "null", b"\xff"):
            refused += is_refused(changed(tmp_path, f"UPDATE {column} = ?", value))
    for _ in range(200):
        damaged = bytearray(content)
        for position in draw.sample(used, 3):
            damaged[position] = draw.randrange(256)
        (tmp_path / "damaged.db").write_bytes(damaged)
        refused += is_refused(tmp_path / "damaged.db")
    assert 50 < refused < 298


def is_refused(path):
    try:
        read_whole(path)
    except UsageError:
        return True
    return False


def test_odd_paths(tmp_path):
    with open_run(write_run(tmp_path / "new folder" / "é 100%#.db", {CASE: "pass"}, backends="ab")) as run:
        assert dtypecheck.diff([run]).comparisons[0].compared == 1


def test_shards_merge_into_the_whole_run(cli):
    selection = ["-b", "onnxruntime", "--op", "Concat", "--dtype", "int64", "--suite", "ops", "-j", 1]
    cli("run", *selection, "-o", "whole.db", "--json", "whole.json")
    for number in (1, 2):
        cli("run", *selection, "--shard", f"{number}/2", "-o", f"shard{number}.db")
    assert cli("merge", "shard2.db", "shard1.db", "-o", "merged.db").status == 0
    assert cli("diff", "whole.db", "merged.db", "--bitwise", "--complete").status == 0
    cli("show", "merged.db", "--json", "merged.json")
    whole, merged = (json.loads(Path(f"{name}.json").read_bytes()) for name in ("whole", "merged"))
    assert (whole["results"], whole["selection"]) == (merged["results"], merged["selection"])


@pytest.mark.parametrize(
    ("second", "words"),
    [
        (None, "shard 2/2 is missing"),
        ({"shard": (1, 2)}, "both shard 1/2"),
        ({"shard": (2, 3)}, "one of 3"),
        ({"complete": False}, "incomplete"),
        ({"seed": 1}, "seed 1, not 0"),
        ({"version": "2.0"}, "rt 2.0"),
        ({"keyword": "x"}, "keyword"),
    ],
)
def test_shards_that_do_not_make_a_run(refusal, second, words):
    shards = [write_run(Path("a.db"), {CASE: "pass"}, shard=(1, 2))]
    if second:
        shards.append(write_run(Path("b.db"), {"B-1/x": "pass"}, **{"shard": (2, 2), **second}))
    assert words in refusal("merge", *shards, "-o", "merged.db")
    assert not Path("merged.db").exists()
