"""The page as people use it. Any error in it, or any request beyond its own file, fails the test."""

import re
from pathlib import Path

import pytest

from tests.reports.chromium import EXECUTABLE, headless_chromium
from tests.runner.made_up import write_run

pytestmark = pytest.mark.browser


@pytest.fixture(scope="module")
def tab():
    pytest.importorskip("playwright")
    if EXECUTABLE is None:
        pytest.skip("Chromium is not on PATH")
    with headless_chromium() as browser:
        yield browser.new_page()


@pytest.fixture
def opened(tab, cli):
    address = Path("report.html").resolve().as_uri()
    troubles = []
    listeners = {
        "pageerror": lambda error: troubles.append(error),
        "console": lambda message: troubles.append(message.text),
        "request": lambda request: request.url == address or troubles.append(request.url),
    }

    def open_report(*arguments):
        assert cli("report", *arguments).status == 0
        tab.goto(address)
        return tab

    for event, listener in listeners.items():
        tab.on(event, listener)
    yield open_report
    for event, listener in listeners.items():
        tab.remove_listener(event, listener)
    assert not troubles


def texts(page, selector):
    return page.locator(selector).all_text_contents()


def test_a_click_shows_values_bits_and_the_command(opened, real_run):
    page = opened(real_run)
    assert texts(page, ".dtype") == ["float32", "int8", "int16"]
    assert texts(page, "td.target") == ["✓✓", "✓\N{EN DASH}", "✓V"]  # readable without colour
    page.click("td[title^='Abs, int16']")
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
    for key in ("Tab", "ArrowRight", "Enter"):
        page.keyboard.press(key)
    assert texts(page, "h2") == ["Abs · int8"]
    page.keyboard.press("ArrowLeft")
    assert texts(page, "h2") == ["Abs · float32"]
    assert [len(field) for field in texts(page.locator(".bits").first, "span")] == [1, 8, 23]
    page.keyboard.press("Tab")
    assert texts(page, "#panel :focus") == ["Close"]
    page.keyboard.press("Escape")
    assert page.is_hidden("#panel") and page.get_attribute(":focus", "title").startswith("Abs, float32")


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
    page.click("[data-table=findings]")
    page.click(".findings tbody td:last-child")
    assert texts(page, "h4") == ["Exp-13/T=float32/new"] and "Rounds twice." in page.inner_text(".notes")


def test_the_dtype_filter(opened, real_run):
    page = opened(real_run)
    page.select_option("#dtype", "int16")
    assert texts(page, "td.target") == ["✓V"]


def test_a_run_without_cases(opened):
    assert "Nothing to show" in opened(write_run(Path("a.db"), {})).inner_text("#table")


def test_hostile_text_stays_text(opened, hostile_run):
    page = opened(hostile_run)
    for table in ("ops", "findings"):
        page.click(f"[data-table={table}]")
        page.click(".target")
        for part in ("#sides", "#panel"):
            shown = page.inner_text(part)
            assert "</script><img src=x" in shown and r"\x00\x1b[31m\u202e" in shown and r"\ud800" in shown
        assert page.locator("img").count() == 0 and page.locator("script").count() == 3
