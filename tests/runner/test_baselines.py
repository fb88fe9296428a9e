import itertools
import random
import shutil
from pathlib import Path

import pytest

from dtypecheck import UsageError
from dtypecheck.baselines import load_baseline
from dtypecheck.baselines.condensing import condense
from dtypecheck_generators.catalog.id_patterns import expand
from tests.runner.made_up import Made, write_run

SAMPLE = Path(__file__).with_name("samples") / "baseline-format-1.toml"
FILE = Path("known.toml")
POW, ADD, DIV, MAX = (
    "Pow-15/T=int64/edges",
    "Add-14/T=int32/x",
    "Div-14/T=int32/x",
    "Max-13/T=float32/special",
)
WINDOWS = "windows-x86_64"


@pytest.fixture
def show(cli):
    shutil.copy(SAMPLE, FILE)

    def call(cases, *flags, keyword="some", **about):
        return cli(
            "show", write_run(Path("r.db"), cases, keyword=keyword, **about), "--baseline", FILE, *flags
        )

    return call


@pytest.mark.parametrize(
    ("cases", "about", "status", "words"),
    [
        ({POW: "wrong-value", ADD: "pass"}, {}, 0, "1 known"),
        ({POW: "wrong-value"}, {"backends": ["rt@2,python=wine python"]}, 0, "1 known"),
        ({POW: "wrong-value"}, {"backends": ["rt,optimize=off"]}, 1, "they are for rt."),
        ({"Pow-15/T=int64/other": "wrong-value"}, {}, 1, "1 new failure"),
        ({POW: "crash"}, {}, 1, "1 new failure"),
        ({POW: "pass"}, {}, 1, "entry 1 no longer holds"),
        ({POW: "unsupported"}, {}, 1, "1 stale"),
        ({POW: "pass"}, {"seed": 1}, 0, "0 stale"),
        ({POW: "suite-error"}, {}, 3, "0 stale"),
        ({ADD: "unsupported"}, {}, 1, "1 no longer supported"),
        ({"Add-14/T=int8/x": "unsupported"}, {}, 0, "NOT TESTED"),
        ({DIV: "crash"}, {"version": "1.22.1", "platform": WINDOWS}, 0, "1 known"),
        ({DIV: "timeout"}, {"version": "1.21.0-build", "platform": "windows-amd64"}, 0, "1 known"),
        ({DIV: "crash"}, {"version": "1.23.0", "platform": WINDOWS}, 1, "1 new failure"),
        ({DIV: "crash"}, {"version": "1.22.1"}, 1, "1 new failure"),
        ({DIV: "pass"}, {"version": "1.22.1", "platform": WINDOWS}, 0, "0 stale"),
        (
            {DIV: "pass"},
            {"version": "1.22.1", "platform": WINDOWS, "keyword": "", "ops": ["Div"]},
            1,
            "1 stale",
        ),
        ({MAX: "wrong-value"}, {}, 0, "1 known"),
        ({MAX: "pass"}, {}, 0, "0 stale"),
    ],
)
def test_what_fails_a_run(show, cases, about, status, words):
    ended = show(cases, **about)
    assert ended.status == status
    assert words in ended.out


def test_a_whole_run_finds_entries_for_cases_that_are_gone(show):
    entry = f'verdict = "crash"\nreason = "r"\ncases = ["{POW}", "Pow-15/T=int64,T1=int64/edges"]'
    FILE.write_text(f"format = 1\n[[known]]\n{entry}", "utf-8")
    ended = show({ADD: "pass"}, keyword="")
    assert f"cases    {POW}\n" in ended.out
    assert "1 stale" in ended.out


def test_an_update_keeps_what_people_wrote(show):
    cases = {
        POW: "pass",
        "Sub-14/T=int64/x": Made("wrong-value", cause="went through int32"),
        ADD: "unsupported",
    }
    assert show(cases, "--update-baseline").status == 0
    text = FILE.read_text("utf-8")
    assert [line for line in SAMPLE.read_text("utf-8").splitlines() if line not in text] == [
        "format = 1",
        '    "Pow-{13|15}/T=int64/{edges|full}",  # the large ones',
        'cases = ["Add-14/T={int32|int64}"]',
    ]
    assert "# the large ones" in text
    assert 'reason = "Sub: went through int32"' in text
    left = {case_id for pattern in load_baseline(FILE).known[0].cases for case_id in expand(pattern)}
    assert left == {
        "Pow-13/T=int64/edges",
        "Pow-13/T=int64/full",
        "Pow-15/T=int64/full",
        "Pow-15/T=int32/edges",
    }
    assert "up to date" in show(cases, "--update-baseline").out


def test_a_fixed_entry_takes_only_its_own_comments_along(show):
    fixed = [case_id for pattern in load_baseline(FILE).known[0].cases for case_id in expand(pattern)]
    assert show(dict.fromkeys(fixed, "pass"), "--update-baseline").status == 0
    text = FILE.read_text("utf-8")
    assert "Reported upstream" not in text
    assert "# What is known of rt.\n" in text
    assert "# Only some releases.\n[[known]]" in text


def test_updates_from_two_platforms_do_not_undo_each_other(show):
    linux, windows = {POW: "wrong-value", ADD: "pass"}, {POW: "pass", ADD: "crash"}
    show(windows, "--update-baseline", platform=WINDOWS)
    assert show(linux).status == show(windows, platform=WINDOWS).status == 0
    assert show(windows).status == show(linux, platform=WINDOWS).status == 1


def test_a_new_baseline_is_small_and_guards_support(show):
    types = [f"t{n}" for n in range(16)]
    product = itertools.product((13, 19, 21), types, types, ("edges", "full", "long"))
    cases = {"Cast-{}/T1={},T2={}/{}".format(*parts): "error" for parts in product}
    cases |= {ADD: "pass", "Add-14/T=int32/odd": "unsupported", "Add-14/T=int8/x": "unsupported"}
    FILE.unlink()
    assert show(cases, "--update-baseline").status == 0
    assert FILE.stat().st_size < 800
    assert show({"Add-14/T=int32/odd": "unsupported"}).status == 0
    assert show({ADD: "unsupported"}).status == 1


@pytest.mark.parametrize(
    ("seen", "later", "verdict", "status"),
    [
        ("Neg-13/T=int8/x", "Neg-6/T=int32/y", "unstable", 0),
        ("Neg-13/T=int8/x", "Neg-6/T=int32/y", "wrong-value", 1),
        ("Neg-13/T=int8/x", "Abs-13/T=int8/x", "unstable", 1),
        ("graphs/Neg-13/T=int8/x", "graphs/Abs-13/T=int8/x", "unstable", 1),
        ("graphs/qdq/int8,Gemm/x", "graphs/qdq/int8,Gemm/y", "unstable", 0),
        ("graphs/qdq/int8,Gemm/x", "graphs/qdq/int8,Conv/x", "unstable", 1),
    ],
)
def test_an_unstable_fault_may_move_only_within_its_operator(show, seen, later, verdict, status):
    assert show({seen: "unstable"}, "--update-baseline").status == 0
    assert load_baseline(FILE).known[-1].cases == (seen,)
    assert show({seen: "pass", later: verdict}).status == status


def test_an_entry_for_every_unstable_case_holds_and_is_pointed_out(show):
    FILE.write_text('format = 1\n[[known]]\nverdict = "unstable"\nreason = "r"\ncases = ["*"]\n', "utf-8")
    ended = show({ADD: "unstable"})
    assert (ended.status, "hides every unstable case" in ended.out) == (0, True)


def test_patterns_stand_for_exactly_their_ids():
    draw = random.Random(0)
    ids = ["A-{}/T={},U={}/v-{}".format(*parts) for parts in itertools.product("123", "abc", "abc", "xyz")]
    for size in (1, 10, 40, 81):
        chosen = [*draw.sample(ids, size), "graphs/a+b/T=a/x"]
        assert sorted(case_id for pattern in condense(chosen) for case_id in expand(pattern)) == sorted(
            chosen
        )


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16", "utf-16-be"])
def test_a_baseline_as_people_save_it(show, encoding):
    text = SAMPLE.read_text("utf-8").upper().replace("TRUE", "true").replace("CPU-DEP", "CPU_DEP")
    FILE.write_text(text, encoding, newline="\r\n")
    assert (show({POW: "wrong-value", MAX: "pass"}).status, show({POW: "pass"}).status) == (0, 1)
    assert show({POW: "pass"}, "--update-baseline").status == 0
    assert FILE.read_bytes().count(b"\n") == FILE.read_bytes().count(b"\r\n")


@pytest.mark.parametrize(
    ("old", "new", "words"),
    [
        ("format = 1", "format = 3", "newer format"),
        ("seed = 0", "seed =\xa00", "'seed =\\xa00'"),
        ("format = 1", "", "format = 2"),
        ("reason", "raeson", "did you mean reason?"),
        ('reason = "Computed in float64."', "", "entry 1 needs 'reason'"),
        ('"crash"', '"crashes"', "did you mean crash?"),
        ('["windows"]', '["win32"]', "unknown platform"),
        (">=1.21", "from 1.21", "'versions'"),
        ("{13|15}", "{13|15", "no case id"),
        ("{13|15}", "{a|b|c|d}" * 40, "past the limit"),
        ("seed = 0", "seed = " + "[" * 5000, "nested too deeply"),
        ("[[supported]]", "[supported]", "double brackets"),
        ("# What is known of rt.", "version https://git-lfs.github.com/spec/v1", "Git LFS"),
    ],
)
def test_a_bad_baseline_is_named_and_left_alone(refusal, old, new, words):
    text = SAMPLE.read_text("utf-8").replace(old, new)
    FILE.write_text(text, "utf-8")
    assert words in refusal("run", "--baseline", FILE, "--update-baseline")
    assert FILE.read_text("utf-8") == text


def test_damaged_baselines_are_read_or_refused(tmp_path):
    draw, refused = random.Random(0), 0
    lines = SAMPLE.read_bytes().split(b"\n")
    values = [
        b"1",
        b"[]",
        b"[[]]",
        b"{}",
        b"true",
        b'""',
        b'"*{"',
        b"1979-05-27",
        b"nan",
        b"\xff",
        b'["a", 1]',
    ]
    for _ in range(400):
        changed = list(lines)
        for position in draw.sample(range(len(lines)), 2):
            key = changed[position].partition(b"=")[0]
            changed[position] = draw.choice([b"", draw.choice(lines), key + b"= " + draw.choice(values)])
        (tmp_path / "b.toml").write_bytes(b"\n".join(changed))
        try:
            load_baseline(tmp_path / "b.toml")
        except UsageError:
            refused += 1
    assert 0 < refused < 400
