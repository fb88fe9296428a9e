"""The page of two releases, held against `diff --regressions`."""

import itertools
import json
from pathlib import Path

import pytest

from dtypecheck.diffs import ReleaseChange
from tests.reports.browsing import texts
from tests.runner.made_up import Made, write_run

pytestmark = pytest.mark.browser

VERDICTS = ["pass", "imprecise", "unsupported", "wrong-value", "error", "crash"]
# All are in one cell, whose own verdict is the same in both releases.
STEPS = {f"Add-14/T=float32/{old}-to-{new}": (old, new) for old, new in itertools.product(VERDICTS, repeat=2)}


def releases(steps, label="rt"):
    return [
        write_run(
            Path(f"{version}.db"),
            {case_id: step[side] for case_id, step in steps.items() if step[side]},
            version=version,
            backends=[label],
        )
        for side, version in enumerate(["1.0", "2.0"])
    ]


def listed_cases(page, within):
    for summary in page.locator(f"{within} .finding > summary").element_handles():
        summary.dispatch_event("click")
    return sorted(line for text in texts(page, f"{within} .cases pre") for line in text.splitlines())


def test_the_changes_are_those_of_diff(opened, cli):
    runs = releases(STEPS)
    assert cli("diff", *runs, "--regressions", "--json", "diff.json").status == 1
    divergences = json.loads(Path("diff.json").read_text("utf-8"))["divergences"]
    page = opened(*runs, view="")
    for change in ReleaseChange:
        expected = sorted(one["id"] for one in divergences if one["change"] == change)
        assert expected and listed_cases(page, f".change.{change}") == expected
    broke = sum(one["change"] == "broke" for one in divergences)
    page.goto(page.url.partition("#")[0] + "#tab=ops&show=release-broke&cell=Add/float32")
    page.wait_for_selector(f"#panel >> text={broke} broke")
    assert page.locator(".target:not(.faded)").count() == 1


def test_a_bug_that_both_have_is_one_card_though_its_message_changed(opened):
    before, after = Made("error", detail="bad pads"), Made("error", detail="the pads are wrong")
    steps = {
        "Pad-13/T=float32/a": (before, after),
        "Pad-13/T=float32/b": ("pass", after),
        "Neg-13/T=float32/a": ("wrong-value", "pass"),
    }
    page = opened(*releases(steps), view="#tab=findings")
    assert texts(page, ".finding h3") == ["Pad · float32", "Neg · float32"]
    both, gone = (texts(card, ".facts > span") for card in page.locator(".finding").all())
    assert both[:4] == ["error", "1 rt (1.0): 1 case", "2 rt (2.0): 2 cases", "1 broke"]
    assert gone == ["wrong-value", "1 rt (1.0): 1 case", "1 fixed"]
    assert texts(page, ".findings h2")[1].startswith("Only in rt (1.0)")
    for show, titles in {"release-broke": ["Pad · float32"], "release-fixed": ["Neg · float32"]}.items():
        page.select_option("#show", show)
        assert texts(page, ".finding h3") == titles


def test_backends_differ_by_their_cases_and_not_by_the_verdict_of_a_cell(opened):
    steps = {"Add-14/T=float32/a": ("crash", "crash"), "Add-14/T=float32/b": ("pass", "crash")}
    page = opened(*releases(steps | {"Neg-13/T=float32/a": ("error", "error")}), view="#tab=ops&show=differs")
    assert texts(page, "tbody th") == ["Add"]
    page.click("[data-tab=findings]")
    page.wait_for_selector(".finding")
    assert texts(page, ".finding h3") == ["Add · float32"]


def test_a_smaller_selection_of_one_release_is_no_difference(opened):
    smoke = {"Add-14/T=float32/a": "pass", "Neg-13/T=float32/a": "crash"}
    runs = [
        write_run(Path("smoke.db"), smoke, depth="smoke"),
        write_run(Path("default.db"), smoke | {"Add-14/T=float32/b": "wrong-value"}),
    ]
    page = opened(*runs, view="#tab=ops&show=differs")
    assert not texts(page, "tbody th") and "The selections differ" in page.inner_text("body > .warning")
    page.click("[data-tab=findings]")
    page.wait_for_selector("text=No finding fits")
    assert "Nothing broke and nothing was fixed" in opened(*runs, view="#tab=changes").inner_text("#table")


def test_commands_name_the_release_that_has_the_bug(opened):
    page = opened(*releases({"Neg-13/T=float32/a": ("crash", "pass")}, "onnxruntime"), view="")
    page.click(".finding > summary")
    commands = texts(page, ".command code")
    assert commands and all("-b onnxruntime@1.0" in command for command in commands)
