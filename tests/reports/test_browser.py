"""The page's examples, filters and keys, as people use them."""

import json
import re
import shlex
import shutil
from pathlib import Path

import pytest

from dtypecheck_generators import Selection, build_case, select
from tests.reports.browsing import cell, texts
from tests.runner.made_up import Made, write_run

pytestmark = pytest.mark.browser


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
        r"dtypecheck repro .?Abs-13/T=int16/.* -b .*faulty.py.? -o repro", *texts(example, ".command code")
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


def test_each_backend_is_named_over_its_column_of_one_dtype(opened, real_run):
    page = opened(real_run, view="#tab=ops&dtype=int16")
    first, second = texts(page, "thead .worded")
    assert first == "1 interpreter" and "faulty" in second
    lefts = "(all) => all.map((one) => Math.round(one.getBoundingClientRect().left))"
    assert page.locator("thead .worded").evaluate_all(lefts) == page.locator("td .worded").evaluate_all(lefts)


def test_the_commands_of_a_finding_need_only_the_page(opened, cli, real_run):
    shutil.copy(real_run, "private.db")
    page = opened("private.db", view="")
    Path("private.db").unlink()
    page.click(".finding > summary")
    again, shrink = (shlex.split(one.replace("\\", "/"))[1:] for one in texts(page, ".body > .command code"))
    ran = cli(*again, "-j", 1)
    assert ran.status == 1 and page.text_content("summary > code") in ran.out
    assert cli(*shrink, "--seconds", 0).status == 0 and Path("repro/repro.py").is_file()


def test_an_example_has_its_attributes_and_its_small_inputs_whole(opened, cli):
    case = build_case(next(one.id for one in select(Selection("Gather", "int32")) if "axis" in one.id))
    cli("run", case.id, "-b", "interpreter", "-j", 1, "-o", "a.db")
    page = opened("a.db")
    page.click("td:has(.pass)")
    (axis,) = case.model.graph.node[0].attribute
    assert f"<axis={axis.i}>(data, indices)" in page.inner_text(".node")
    assert case.operands["data"].size > 6
    assert json.loads(texts(page, ".whole")[0]) == case.operands["data"].tolist()


def test_findings_of_one_operator_and_dtype_have_different_titles(opened):
    cases = {
        "Pad-13/T=float32/a": Made("error", detail="negative pads"),
        "Pad-13/T=float32/b": Made("error", detail="rank too high"),
        "Pad-13/T=float32/c": Made("crash", detail="died"),
        "Neg-13/T=float32/a": Made("crash", detail="hung up"),
    }
    assert set(texts(opened(write_run(Path("a.db"), cases), view=""), ".finding h3")) == {
        "Pad · float32: error, negative pads",
        "Pad · float32: error, rank too high",
        "Pad · float32: crash",
        "Neg · float32",
    }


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


def test_two_platforms_of_one_backend_open_their_own_findings(opened):
    runs = [write_run(Path(f"{name}.db"), {"Add-14/T=float32/a": "crash"}, platform=name) for name in "ab"]
    page = opened(*runs, view="")
    page.locator(".finding summary").last.click()
    page.reload()
    assert page.locator(".finding").evaluate_all("all => all.map((one) => one.open)") == [False, True]
