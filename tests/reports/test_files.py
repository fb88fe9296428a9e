"""The command, and its Markdown and XML."""

import re
from pathlib import Path
from xml.etree import ElementTree

from markdown_it import MarkdownIt

from tests.runner.made_up import Made, write_run


def junit_of(cli, *arguments):
    assert cli("report", *arguments, "--junit", "out.xml").status == 0
    return ElementTree.parse("out.xml").getroot()


def markdown_of(cli, *arguments):
    assert cli("report", *arguments, "--markdown", "out.md").status == 0
    return Path("out.md").read_text("utf-8")


def tags_of(suite):
    return {test.get("name").split("/")[-1]: [one.tag for one in test] for test in suite.iter("testcase")}


def test_the_page_is_written_unless_only_other_files_are_asked_for(cli, changed_run):
    run, _ = changed_run
    assert cli("report", run, "--markdown", "a.md", "--junit", "a.xml").status == 0
    assert not list(Path().glob("*.html"))
    assert cli("report", run).status == cli("report", run, "-o", "new/b.html", "--junit", "b.xml").status == 0
    assert Path("report.html").read_bytes() == Path("new/b.html").read_bytes()


def test_no_input_and_no_other_run_is_overwritten(refusal, changed_run):
    run, baseline = changed_run
    other = write_run(Path("other.db"), {})
    before = [path.read_bytes() for path in (run, baseline, other)]
    assert "given twice" in refusal("report", run, "-o", run)
    assert "given twice" in refusal("report", run, "--baseline", baseline, "--markdown", baseline)
    assert "given twice" in refusal("report", run, "--junit", "x", "--markdown", "x")
    assert "is a run file" in refusal("report", "--junit", other, run)
    assert "not a run file" in refusal("report", baseline)
    assert [path.read_bytes() for path in (run, baseline, other)] == before


def test_junit_follows_the_baseline(cli, changed_run):
    run, baseline = changed_run
    (suite,) = junit_of(cli, run, "--baseline", baseline)
    assert tags_of(suite) == {
        "fine": [],
        "open": ["system-out"],
        "known": ["skipped"],
        "gap": ["skipped"],
        **{name: ["failure"] for name in ("new", "fixed", "lost", "*")},
    }
    assert suite.attrib == {"name": "rt", "tests": "8", "failures": "4", "errors": "0", "skipped": "2"}


def test_junit_without_a_baseline_and_with_strict(cli, changed_run):
    assert junit_of(cli, changed_run[0])[0].get("failures") == "2"
    assert junit_of(cli, changed_run[0], "--strict")[0].get("failures") == "5"


def test_a_broken_off_run_and_our_own_fault_are_not_green(cli):
    run = write_run(Path("a.db"), {"Add-14/a": "suite-error"}, complete=False)
    assert tags_of(junit_of(cli, run)) == {"a": ["error"], "is complete": ["failure"]}
    assert markdown_of(cli, run).startswith("## dtypecheck: INCOMPLETE")


def test_a_failure_shows_its_values_and_its_command(cli, real_run):
    account = r"input +X = .*\nallowed +-?\d+\nactual +-?\d+ at Y.*\nnext +dtypecheck repro .?Abs-13/T=int16/"
    assert re.search(account, junit_of(cli, real_run).find(".//failure").text)
    assert re.search(account, markdown_of(cli, real_run))


def test_namesakes_are_told_apart(cli):
    linux, again = (write_run(Path(name), {}) for name in ("a.db", "b.db"))
    windows = write_run(Path("c.db"), {}, platform="windows-x86_64")
    names = [suite.get("name") for suite in junit_of(cli, linux, windows)]
    assert names == ["rt (linux-x86_64)", "rt (windows-x86_64)"]
    assert [suite.get("name") for suite in junit_of(cli, linux, again)] == ["rt (a.db)", "rt (b.db)"]


def test_markdown_lists_only_changes_from_a_baseline(cli, changed_run):
    run, baseline = changed_run
    text = markdown_of(cli, run, "--baseline", baseline)
    assert "1 new failure, 1 known, 2 stale, 1 no longer supported" in text
    assert "| crash | Exp |" in text and "| unsupported | Mul |" in text and "| Div |" not in text
    assert "Rounds twice" in text


def test_markdown_fits_a_job_summary_however_much_fails(cli):
    long = "<\U0001f600" * 1000
    made = Made("error", detail=long, witness=("y", [0], long, long, long))
    text = markdown_of(cli, write_run(Path("a.db"), {f"Op{n}-1/a": made for n in range(500)}))
    assert len(text.encode()) < 2**20 and "440 more findings" in text


def test_hostile_text_stays_text_in_xml(cli, hostile_run):
    root = junit_of(cli, hostile_run)
    tags = {"testsuites", "testsuite", "properties", "property", "testcase", "failure"}
    assert {element.tag for element in root.iter()} == tags
    for text in (root[0].get("name"), root.find(".//failure").text):
        assert "</script><img" in text and "]]> &amp;" in text and r"\x00\x1b" in text and r"\ud800" in text


def test_hostile_text_stays_text_in_markdown(cli, hostile_run):
    page = MarkdownIt("commonmark").enable("table").render(markdown_of(cli, hostile_run))
    ours = "h2 h3 p strong table thead tbody tr th td details summary pre code"
    assert set(re.findall(r"<([\w!]+)", page)) == set(ours.split())
    assert page.count("<pre>") == 1 and "&lt;/script&gt;&lt;img" in page
    assert page.count("<td") == 5 + 6
