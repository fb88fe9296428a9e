"""The page's examples, filters and keys, as people use them."""

import re
from pathlib import Path

import pytest

from tests.reports.browsing import cell, texts
from tests.runner.made_up import write_run

pytestmark = pytest.mark.browser


@pytest.fixture
def opened(visit, cli):
    def open_report(*arguments, view="#tab=ops"):
        assert cli("report", *arguments).status == 0
        return visit("report.html", view)

    return open_report


def test_a_click_shows_values_bits_and_the_command(opened, real_run):
    page = opened(real_run)
    signs = [
        cell(page, f"Abs/{dtype}").text_content() for dtype in ("float32", "int8", "int16", "int32", "bool")
    ]
    assert signs == ["✓◐", "✓\N{EN DASH}", "✓V", "○○", "··"]  # readable without colour
    cell(page, "Abs/int16").click()
    example = page.locator(".example").first
    _, allowed, right, wrong = texts(example, ".bits")
    assert allowed == right == wrong[:-1] + "0" and len(allowed) == 16
    assert int(allowed, 2) == int(texts(example, ".value b")[1])
    assert texts(example, "mark") == ["1"]
    assert re.fullmatch(
        r"dtypecheck repro .?Abs-13/T=int16/.* -b .*faulty.py.? -o repro", *texts(example, "code")
    )


def test_the_keyboard_reaches_a_cell_and_its_cases(opened, real_run):
    page = opened(real_run)
    page.focus("#show")
    for key in ("Tab", *["ArrowRight"] * 4, "Enter"):
        page.keyboard.press(key)
    assert texts(page, "#panel h2") == ["Abs · int8"]
    for _ in range(2):
        page.keyboard.press("ArrowLeft")
    assert texts(page, "#panel h2") == ["Abs · float32"]
    assert [len(field) for field in texts(page.locator(".bits").first, "span")] == [1, 8, 23]
    page.keyboard.press("Tab")
    assert texts(page, "#panel :focus") == ["Close"]
    page.keyboard.press("Escape")
    assert page.is_hidden("#panel") and page.get_attribute(":focus", "title").startswith("Abs · float32")


def test_filters(opened, changed_run):
    run, baseline = changed_run
    windows = write_run(Path("w.db"), {"Add-14/T=float32/fine": "error"}, platform="windows-x86_64")
    page = opened(run, windows, "--baseline", baseline)
    for show, names in {
        "fails": ["Add", "Div", "Exp"],
        "differs": ["Add"],
        "changed": ["Add", "Exp", "Log", "Mul"],
        "unsupported": ["Mul", "Neg"],
    }.items():
        page.select_option("#show", show)
        assert texts(page, "tbody th") == names
    page.select_option("#show", "fails")
    page.locator("#sides input").last.uncheck()
    assert texts(page, "tbody th") == ["Div", "Exp"] and texts(page, "td .known") == ["V"]
    page.fill("#find", "EX, neg")
    assert texts(page, "tbody th") == ["Exp"]
    page.click("[data-tab=findings]")
    page.click(".finding summary")
    assert texts(page, "h4") == ["Exp-13/T=float32/new"] and "Rounds twice." in page.inner_text(".notes")


def test_the_dtype_filter(opened, real_run):
    page = opened(real_run)
    page.select_option("#dtype", "int16")
    assert texts(page, "td.target") == ["✓passVwrong-value"]


def test_a_run_without_cases(opened):
    assert "Nothing to show" in opened(write_run(Path("a.db"), {}), view="").inner_text("#table")


def test_hostile_text_stays_text(opened, hostile_run):
    page = opened(hostile_run)
    for tab, opener, place in (
        ("ops", ".target:has(.fails)", "#panel"),
        ("findings", "#table summary", ".body"),
    ):
        page.click(f"[data-tab={tab}]")
        page.click(opener)
        page.reload()
        for part in ("#sides", place):
            shown = page.inner_text(part)
            assert "</script><img src=x" in shown and r"\x00\x1b[31m\u202e" in shown and r"\ud800" in shown
        assert page.locator("img").count() == 0 and page.locator("script").count() == 3


def test_known_findings_follow_the_new_ones(opened, changed_run):
    run, baseline = changed_run
    page = opened(run, "--baseline", baseline, view="")
    assert texts(page, ".finding h3") == ["Exp · float32", "Mul · float32", "Div · float32"]
    assert texts(page, ".finding.known h3") == ["Div · float32"]
    page.select_option("#show", "changed")
    assert texts(page, ".finding h3") == ["Exp · float32", "Mul · float32"]


def test_two_runs_of_one_backend_open_their_own_findings(opened):
    runs = [write_run(Path(name), {"Add-14/T=float32/a": "crash"}) for name in ("a.db", "b.db")]
    page = opened(*runs, view="")
    page.locator(".finding summary").last.click()
    page.reload()
    assert page.locator(".finding").evaluate_all("all => all.map((one) => one.open)") == [False, True]
