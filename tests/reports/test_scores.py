"""The score, where it is shown, and the scoreboard."""

import json
import re
from fractions import Fraction
from pathlib import Path
from xml.etree import ElementTree

import pytest

from dtypecheck import Selection, open_run
from dtypecheck.runs.scores import Credit, Score, scores_of
from dtypecheck_generators import groups, select
from dtypecheck_generators.catalog.files import EDITION
from dtypecheck_generators.catalog.ids import subject_of
from tests.reports.browsing import texts
from tests.runner.made_up import write_run

BASE = {
    "Add-13/T=float32/a": "pass",
    "Add-14/T=float32/a": "pass",
    "Add-14/T=float32/b": "wrong-value",
    "Add-14/T=int8/a": "unsupported",
    "Neg-13/T=float32/a": "imprecise",
}


@pytest.fixture(scope="module")
def operators():
    return len(set(map(subject_of, groups(Selection(suites=("ops",))))))


@pytest.fixture
def shares_of(tmp_path, operators):
    """Gives the shares that are right, wrong and declined, in operators."""

    def read(cases, **about):
        (tmp_path / "a.db").unlink(missing_ok=True)
        with open_run(write_run(tmp_path / "a.db", cases, **about)) as run:
            shares = scores_of(run)["rt"].shares
        assert sum(shares.values()) == 1
        return [shares[one] * operators for one in (Credit.RIGHT, Credit.WRONG, Credit.DECLINED)]

    return read


def test_operators_weigh_the_same_and_share_that_among_their_cells(shares_of):
    assert shares_of(BASE) == [1 + 1 / 4, 1 / 4, 1 / 2]


def test_declining_what_fails_earns_nothing(shares_of):
    assert shares_of(BASE | {"Add-14/T=float32/b": "unsupported"}) == [1 + 1 / 4, 0, 3 / 4]


def test_the_count_of_cases_earns_nothing(shares_of):
    more = {f"{cell}/{n}": "pass" for cell in ("Neg-13/T=float32", "Add-14/T=float32") for n in range(50)}
    assert shares_of(BASE | more | {"invalid/Add-14/T=int8/disallowed-A-bool": "pass"}) == shares_of(BASE)


def test_our_own_fault_is_neither_right_nor_wrong(shares_of):
    assert shares_of({"Neg-13/T=float32/a": "suite-error"}) == [0, 0, 0]


@pytest.mark.parametrize(
    "narrowed", [{"exclude": ["x"]}, {"depth": "smoke"}, {"shard": [1, 2]}, {"complete": False}]
)
def test_leaving_out_what_fails_earns_nothing(shares_of, narrowed):
    cases = {entry.id: "pass" for entry in select(Selection(("Neg",), suites=("ops",)))}
    assert shares_of(cases, ops=["Neg"], edition=EDITION) == [1, 0, 0]
    right, wrong, _ = shares_of(cases | {"Neg-13/T=int8/ordinary": "crash"}, ops=["Neg"], edition=EDITION)
    del cases["Neg-13/T=int8/ordinary"]
    assert wrong > 0 and shares_of(cases, edition=EDITION, **narrowed) == [right, 0, 0]


def test_rounding_never_flatters():
    hair = Fraction(1, 10**6)
    score = Score(dict.fromkeys(Credit, Fraction()) | {Credit.RIGHT: 1 - hair, Credit.WRONG: hair})
    assert str(score) == "score 99.99% (0.01% wrong)"


def test_what_is_out_of_scope_is_declined(cli, operators):
    scope = ["--supports", "ops=BitwiseNot,Constant,Identity", "--supports", "dtypes=int8"]
    ran = cli("run", "-b", "interpreter", *scope, "--suite", "ops", "-j", 1, "--json", "a.json")
    (score,) = json.loads(Path("a.json").read_text("utf-8"))["scores"].values()
    # BitwiseNot has int8 among 8 dtypes, and each of the others among more than 16.
    assert 1 / 8 <= score["right"] * operators < 1 / 8 + 2 / 16
    assert score["right"] + score["declined"] == pytest.approx(1)
    assert re.search(r"\n  score 0\.0[1-9]% \(0\.0% wrong, 99\.9\d% declined\)\n", ran.out)


@pytest.fixture
def ranked_runs(cli):
    verdicts = {"wrong": "wrong-value", "best": "pass", "careful": "unsupported", "Careful": "unsupported"}
    return [
        write_run(Path(f"{n}.db"), {f"Op{op}-1/a": one for op in range(20)}, backends=[name])
        for n, (name, one) in enumerate(verdicts.items())
    ]


def test_the_job_summary_ranks_by_score(cli, ranked_runs, operators):
    cli("report", *ranked_runs, "--markdown", "a.md")
    rows = [line.split(" | ")[:3] for line in Path("a.md").read_text("utf-8").splitlines()[4:10]]
    assert rows[0] == ["| Backend", "Score", "Wrong"]
    assert [row[0].split()[1] for row in rows[2:]] == ["best", "careful", "Careful", "wrong"]
    assert rows[2][1:] == [f"**{20_000 // operators / 10}%**", "0.0%"]


def test_each_backend_has_a_rank_a_report_and_a_badge(cli, ranked_runs):
    assert cli("report", *ranked_runs, "--scoreboard", "site").status == 0
    rows = json.loads(Path("site/scores.json").read_text("utf-8"))
    assert [(row["rank"], row["badge"]) for row in rows] == [
        (1, "badges/best.svg"),
        (2, "badges/careful.svg"),
        (2, "badges/careful-2.svg"),
        (4, "badges/wrong.svg"),
    ]
    assert all(Path("site", row["report"]).is_file() for row in rows) and not Path("report.html").exists()
    said = ElementTree.parse("site/badges/wrong.svg").getroot().get("aria-label")
    assert said.startswith("dtypecheck: 0.0% right, ") and said.endswith("% not asked")


def test_a_run_prints_a_score_only_if_it_asked_something_that_counts(cli):
    vendor = cli("run", "-b", "jit", "--op", "QuickGelu", "--depth", "smoke")
    assert vendor.status == 0 and "score" not in vendor.out
    assert "  score " in cli("run", "-b", "jit", "--op", "Not").out


def test_a_name_is_text_and_leads_to_no_other_folder(cli, hostile_run):
    others = [write_run(Path(f"{n}.db"), {}, backends=[name]) for n, name in enumerate(["../..", "NUL"])]
    assert cli("report", hostile_run, *others, "--scoreboard", "site").status == 0
    names = sorted(path.stem for path in Path("site/badges").iterdir())
    assert len(names) == 3 and {"backend", "backend-nul"} < set(names)
    page = Path("site/index.html").read_text("utf-8")
    assert "<script" not in page and "&lt;/script&gt;&lt;img" in page


@pytest.mark.browser
def test_the_scoreboard_shows_its_badges_and_leads_to_the_reports(cli, ranked_runs, tab):
    cli("report", *ranked_runs, "--scoreboard", "site")
    tab.goto(Path("site/index.html").resolve().as_uri())
    assert texts(tab, "tbody th a") == ["best", "careful", "Careful", "wrong"]
    assert tab.locator("img").evaluate_all("all => all.every((one) => one.naturalWidth > 0)")
    for width in (390, 800, 1280):
        tab.set_viewport_size({"width": width, "height": 720})
        assert tab.locator(".board").evaluate("(one) => one.scrollWidth <= one.clientWidth"), width
    said = tab.locator("img").last.get_attribute("alt")
    tab.click("tbody tr:last-child th a")
    assert tab.text_content("#sides .score") == said
