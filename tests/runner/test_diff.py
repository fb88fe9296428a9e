import json
from pathlib import Path

import ml_dtypes
import numpy as np
import pytest

import dtypecheck
from dtypecheck.diffs.elements import steps_between
from tests.runner.made_up import ONE, Made, write_run

CASE = "Op-1/T=a/x"


def floats(*numbers):
    return np.array(numbers, np.float32)


def bits(*patterns):
    return np.array(patterns, np.uint32).view(np.float32)


NEXT = bits(0x3F800003, 0x3F800000)
TEXTS = [np.array([text], object) for text in ("1e3", "1000")]


def diff(cli, *arguments):
    ended = cli("diff", *arguments, "--json", "diff.json")
    return ended, json.loads(Path("diff.json").read_bytes())


@pytest.mark.parametrize(
    ("left", "right", "kind", "ulps"),
    [
        (Made(), Made("wrong-value", floats(1, 2)), "failure", None),
        (Made("unsupported"), Made("crash"), "failure", None),
        (Made("error"), Made("crash"), "failure", None),
        (Made("wrong-value", floats(1, 2)), Made("wrong-value", floats(1, 4)), "failure", 2**23),
        (Made("wrong-dtype", ONE.astype("i4")), Made("wrong-dtype", ONE.astype("i8")), "failure", None),
        (Made(), Made(output=ONE[:1]), "failure", None),
        (Made(), Made("wrong-value", floats(1, 2), digest="other"), "inputs", None),
        (Made(), Made("unsupported"), "support", None),
        (Made(), Made("unspecified"), "unspecified", None),
        (Made(reasons=[0, 13]), Made("unspecified", floats(1, np.nan), reasons=[0, 13]), "unspecified", None),
        (Made(output=floats(0)), Made("unspecified", floats(-0.0)), "unspecified", 0),
        (
            Made("wrong-value", floats(2, 3), reasons=[0, 13]),
            Made("wrong-value", floats(2, 3.0000002), reasons=[0, 13]),
            "unspecified",
            1,
        ),
        (Made(), Made("imprecise", NEXT), "rounding", 3),
        (Made(output=TEXTS[0]), Made(output=TEXTS[1]), "rounding", None),
        (Made(output=ONE), Made(output=ONE, expected=NEXT), "interpreter-rounding", 3),
        (Made(output=ONE, exact=True), Made(output=ONE, expected=NEXT, exact=True), "interpreter", 3),
        (Made(output=ONE), Made(output=ONE, expected=floats(1, 2)), "interpreter", 2**23),
        (Made(exact=True), Made(exact=True, reasons=[0, 13]), "interpreter", None),
        (Made("error", detail="at C:\\a"), Made("error", detail="at /a"), None, None),
        (Made(output=bits(0x7FC00000)), Made(output=bits(0xFFC00001)), None, None),
    ],
)
def test_each_class(cli, left, right, kind, ulps):
    write_run(Path("a.db"), {CASE: left, "Op-1/T=a/same": "pass"})
    write_run(Path("b.db"), {CASE: right, "Op-1/T=a/same": "pass"}, platform="windows-x86_64")
    for order in (["a.db", "b.db"], ["b.db", "a.db"]):
        ended, found = diff(cli, *order)
        assert [(one["id"], one["class"], one["ulps"]) for one in found["divergences"]] == [
            (CASE, kind, ulps)
        ] * bool(kind)
        assert ended.status == (kind in ("failure", "inputs", "interpreter"))
    assert cli("diff", "a.db", "b.db", "--bitwise").status == bool(kind)


def test_an_answer_far_from_another_is_held_against_the_real_bounds(cli):
    case = dtypecheck.build_case("ReduceSum-13/T=float32/all-fed")
    (allowance,) = case.expected
    low = allowance.bands[0].low
    inside = ((allowance.value + low) / 2).astype(np.float32)
    assert steps_between(inside, allowance.value).max() > 4
    for name, answer in (("a.db", allowance.value), ("b.db", inside)):
        write_run(Path(name), {case.id: Made(output=ONE, expected=answer, digest=case.digest)})
    assert [one["class"] for one in diff(cli, "a.db", "b.db")[1]["divergences"]] == ["interpreter-rounding"]


@pytest.mark.parametrize(
    ("dtype", "left", "right", "steps"),
    [
        (np.int64, -(2**63), 2**63 - 1, 2**64 - 1),
        (np.uint64, 2**64 - 1, 2**64 - 3, 2),
        (np.float64, -5e-324, 5e-324, 2),
        (np.float64, np.inf, 1.7976931348623157e308, 1),
        (ml_dtypes.bfloat16, 1, 2, 128),
        (ml_dtypes.float4_e2m1fn, -0.5, 6, 8),
        (ml_dtypes.float8_e8m0fnu, 1, 8, 3),
        (ml_dtypes.int4, -8, 7, 15),
        (np.complex64, 1 + 1j, 1 + 2j, 2**23),
    ],
)
def test_distances(dtype, left, right, steps):
    assert steps_between(np.array([left], dtype), np.array([right], dtype)).tolist() == [steps]


@pytest.mark.parametrize(
    ("runs", "pairs"),
    [
        (["jit rt"], ["0jit 0rt"]),
        (["jit rt", "rt jit"], ["0rt 1rt", "0jit 1jit"]),
        (["jit rt@1", "jit rt@2"], ["0jit 1jit", "0rt@1 1rt@2"]),
        (["jit sound", "jit faulty"], ["0jit 1jit", "0sound 1faulty"]),
        (["jit rt", "rt"], ["0rt 1rt"]),
        (["rt", "rt", "rt other"], ["0rt 1rt", "0rt 2rt", "0rt 2other"]),
    ],
)
def test_pairing(cli, runs, pairs):
    paths = [write_run(Path(str(n)), {CASE: "pass"}, backends=run.split()) for n, run in enumerate(runs)]
    ended, found = diff(cli, *paths)
    sides = [(one["left"], one["right"]) for one in found["comparisons"]]
    assert [" ".join(side["run"] + side["label"] for side in pair) for pair in sides] == pairs
    assert ("Not compared" in ended.out) == (runs == ["jit rt", "rt"])


def test_missing_cases_are_counted_and_a_shard_hides_nothing(cli, refusal):
    write_run(Path("arm.db"), {"A-1/x": "pass"})
    write_run(Path("linux.db"), {"A-1/x": "pass", "B-1/x": "pass"})
    write_run(Path("windows.db"), {"A-1/x": "pass", "B-1/x": "crash"})
    ended, found = diff(cli, "*.db")
    assert (ended.status, [one["id"] for one in found["divergences"]]) == (1, ["B-1/x"])
    ended = cli("diff", "arm.db", "linux.db")
    assert ended.status == 0
    assert "1 missing from A" in ended.out
    assert cli("diff", "arm.db", "linux.db", "--complete").status == 1
    assert "no case in common" in refusal("diff", "arm.db", write_run(Path("other"), {"C-1/x": "pass"}))
    assert "nothing to compare" in refusal("diff", "arm.db")


def test_an_accept_file_is_narrow(cli):
    write_run(Path("a.db"), {CASE: "pass"})
    write_run(Path("b.db"), {CASE: "crash"}, platform="windows-x86_64")

    def status(kind="failure", platform="windows", cases="Op-1/*"):
        entry = f'class = "{kind}"\nplatforms = "{platform}"\ncases = ["{cases}"]\nreason = "Known."'
        Path("accept.toml").write_text(f"format = 1\n[[accept]]\n{entry}\n", "utf-8")
        return cli("diff", "a.db", "b.db", "--accept", "accept.toml").status

    assert [status(), status(kind="rounding"), status(platform="macos"), status(cases="B*")] == [0, 1, 1, 1]


def test_markdown_keeps_messages_as_text(cli):
    write_run(Path("a.db"), {CASE: "pass"})
    write_run(Path("b.db"), {CASE: Made("error", detail="</details><script>|\n# [x](y)")})
    cli("diff", "a.db", "b.db", "--markdown", "summary.md")
    text = Path("summary.md").read_text("utf-8")
    (row,) = [line for line in text.splitlines() if CASE in line]
    assert row.count("|") == 7
    assert not set("<[") & set(row)
    assert "FAILED: 1 divergence" in text


@pytest.mark.parametrize(
    ("old", "new", "change", "status"),
    [
        ("pass", "crash", "broke", 1),
        ("unsupported", "error", "broke", 1),
        ("error", "wrong-value", "broke", 1),
        ("imprecise", "unsupported", "lost", 1),
        ("crash", "pass", "fixed", 0),
        ("unsupported", "pass", "gained", 0),
        ("crash", "error", "changed", 0),
        ("error", "unsupported", "changed", 0),
        ("pass", "suite-error", None, 1),
        ("crash", Made(digest="other"), None, 1),
    ],
)
def test_two_releases(cli, old, new, change, status):
    write_run(Path("old.db"), {CASE: old, "A-1/x": "pass"})
    write_run(Path("new.db"), {CASE: new, "A-1/x": "pass"}, version="2.0")
    ended, found = diff(cli, "old.db", "new.db", "--regressions")
    assert [(one["change"], one["fails"]) for one in found["divergences"]] == [(change, status)]
    assert ended.status == status
    ended = cli("diff", "old.db", "new.db")
    assert ended.status == (change not in ("lost", "gained"))
    assert (f"  1 {change}: " in ended.out) == (f"(1 {change})" in ended.out) == bool(change)


def test_two_platforms_are_not_told_as_releases(cli, refusal):
    write_run(Path("a.db"), {CASE: "crash"})
    write_run(Path("b.db"), {CASE: "pass"}, platform="windows-x86_64")
    assert "1 failure: " in cli("diff", "a.db", "b.db").out
    assert "1 fixed: " in cli("diff", "a.db", "b.db", "--regressions").out
    assert "two runs" in refusal("diff", "a.db", "b.db", "a.db", "--regressions")


def test_a_backend_that_was_added_fixes_nothing(cli):
    write_run(Path("a.db"), {CASE: "crash"})
    write_run(Path("b.db"), {CASE: "pass"}, backends=["other", "rt"])
    ended = cli("diff", "a.db", "b.db", "--regressions")
    assert ("(1 fixed)" in ended.out, "Not compared" in ended.out) == (True, True)
