"""What a reader of the page is told about a backend whose bugs are known, as they are planted."""

import shlex

import pytest

from dtypecheck import Verdict, open_run
from dtypecheck.findings.grouping import group_findings
from tests.reports.browsing import cell, texts

pytestmark = pytest.mark.browser
from_a_file_and_a_server = pytest.mark.parametrize("served", [False, True], ids=["file", "https"])

# Whether its middle and two corners are on the screen, with nothing over them.
IN_SIGHT = """(one) => {
  const { left, right, top, bottom } = one.getBoundingClientRect();
  const points = [[left + 3, top + 3], [(left + right) / 2, (top + bottom) / 2], [right - 3, bottom - 3]];
  return points.every(([x, y]) => one.contains(document.elementFromPoint(x, y)));
}"""
CUT_OFF = """(all) => all
  .filter((one) => one.getBoundingClientRect().right > innerWidth || one.scrollWidth > one.clientWidth + 1)
  .map((one) => one.outerHTML)"""


def examples_of_findings(page):
    for summary in page.locator(".finding:not([open]) > summary").element_handles():
        summary.click()
    return texts(page, ".finding h4")


def said_of(page, key):
    cell(page, key).click()
    return page.inner_text(".side > p").rpartition(": ")[2]


@from_a_file_and_a_server
def test_it_opens_on_the_worst_findings(visit, planted_page, planted_run, served):
    page = visit(planted_page, served=served)
    with open_run(planted_run) as run:
        ranked = group_findings(result for result in run.results() if result.verdict.fails())
    assert texts(page, "summary > code") == [finding.id for finding in ranked]
    assert texts(page, ".findings h2")[0] == "silently wrong on ordinary inputs"
    assert texts(page, ".findings h2").index("ending in an error") > 0
    assert page.locator(".finding").first.evaluate(IN_SIGHT)


@from_a_file_and_a_server
def test_the_address_holds_the_filters_and_the_open_cell(visit, planted_page, served):
    page = visit(planted_page, served=served)
    page.click("[data-tab=ops]")
    page.fill("#find", "gather, relu")
    page.select_option("#dtype", "string")
    page.select_option("#show", "fails")
    cell(page, "Gather/string").click()
    view, seen = "#" + page.url.partition("#")[2], page.inner_text("main")
    assert texts(page, "tbody th") == ["Gather"] and "Gather · string" in seen
    for come_back in (page.reload, lambda: visit(planted_page, view, served=served)):
        come_back()
        assert page.inner_text("main") == seen
        controls = [page.input_value(name) for name in ("#find", "#dtype", "#show")]
        assert controls == ["gather, relu", "string", "fails"]


@from_a_file_and_a_server
def test_links_lead_from_a_cell_to_its_finding_and_back(visit, planted_page, served):
    page = visit(planted_page, "#tab=ops&cell=ReduceSum/int64", served=served)
    page.click(".finding-link")
    page.wait_for_selector(".finding[open]")
    page.reload()
    assert texts(page, ".finding[open] h4") == ["ReduceSum-13/T=int64/ordinary"]
    page.go_back()
    page.wait_for_selector("#panel h2:text('ReduceSum · int64')")
    page.go_forward()
    page.click(".chip")
    page.wait_for_selector("#panel h2:text('ReduceSum · int64')")


def test_the_focus_stays_on_a_finding_that_enter_opens(visit, planted_page):
    page = visit(planted_page)
    page.focus(".finding > summary")
    for is_open in (True, False):
        page.keyboard.press("Enter")
        assert page.evaluate("document.activeElement.closest('.finding')?.open") is is_open
    page.keyboard.press("ArrowDown")
    assert texts(page, ":focus h3") == texts(page, ".finding h3")[1:2]


def test_an_address_from_another_run_still_shows_the_page(visit, planted_page):
    page = visit(planted_page, "#tab=gone&dtype=float5&show=constructor&cell=No/such&finding=%&hide=x")
    assert texts(page, ".finding") == texts(visit(planted_page), ".finding") != []


def test_a_search_finds_the_graphs_that_contain_an_operator(visit, planted_page):
    fused = "graphs/product-affine/float32,bias-relu/constant"
    page = visit(planted_page)
    page.fill("#find", "Relu")
    assert examples_of_findings(page) == [fused]
    page.fill("#find", "MatMul")
    assert examples_of_findings(page) == ["graphs/product/float32,transposed-by-vector/constant", fused]
    last = texts(page, "summary > code")[-1]
    page.fill("#find", last)
    assert examples_of_findings(page) == [fused]


@pytest.mark.parametrize(
    ("op", "fine", "wrong"), [("ReduceSum", "float32", "int64"), ("Gather", "int64", "string")]
)
def test_a_cell_that_passes_has_no_finding(visit, planted_page, op, fine, wrong):
    page = visit(planted_page, f"#find={op}&dtype={fine}")
    assert not texts(page, ".finding") and f"No finding blames {op} in {fine}" in page.inner_text("#table")
    page.select_option("#dtype", wrong)
    assert set(texts(page, ".finding h3")) == {f"{op} · {wrong}"}


def test_a_cell_is_about_the_data_and_says_why_it_is_empty(visit, planted_page):
    page = visit(planted_page, "#tab=ops")
    expected = {
        "Attention/bfloat16": "unsupported",
        "Attention/attn_mask/bfloat16": "pass",
        "Gather/int64": "pass",
        "Gather/string": "wrong-value",
        "Gather/indices/int64": "pass",
        "MatMul/string": "not allowed by the spec",
        "MatMul/int32": "not asked",
    }
    assert {key: said_of(page, key) for key in expected} == expected
    assert "not allowed by the spec" in cell(page, "MatMul/string").get_attribute("title")


def test_a_cell_shows_each_case_once_and_a_wrong_element_beside_a_failure(visit, planted_page):
    page = visit(planted_page, "#tab=ops&cell=Gather/string")
    ids = texts(page, "#panel h4")
    assert len(ids) == len(set(ids)) >= 2
    failing = page.locator(".example:has(.fails)").all()
    assert failing
    for example in failing:
        allowed, actual = texts(example, ".value > b")[-2:]
        assert allowed != actual == "'lost'"


@pytest.mark.parametrize("width", [390, 760, 1280])
def test_no_finding_is_cut_off(visit, planted_page, width):
    page = visit(planted_page, width=width)
    assert examples_of_findings(page)
    assert page.locator("html, #view, .finding :is(div, p, h3, h4, dd, dt, a)").evaluate_all(CUT_OFF) == []


@pytest.mark.parametrize("width", [390, 760, 1280])
def test_the_focused_cell_stays_in_sight_beside_its_panel(visit, planted_page, width):
    page = visit(planted_page, "#tab=ops&cell=Gather/string", width=width)
    for key in ("Shift", "End", "PageDown", "Home", "PageUp"):
        page.keyboard.press(key)
        assert page.locator("td.open:focus").evaluate(IN_SIGHT), key
        assert page.locator("#panel h2").evaluate(IN_SIGHT), key
    assert page.locator("html, #panel").evaluate_all(CUT_OFF) == []


def test_every_verdict_and_sign_is_explained(visit, planted_page):
    page = visit(planted_page)
    page.click("text=Verdicts >> visible=true")
    page.wait_for_selector("#key")
    terms = [term.split(maxsplit=1) for term in texts(page, "#key dt")]
    assert {name for _, name in terms} > {*Verdict, "not allowed by the spec"}
    assert all(len(meaning.split()) > 3 for meaning in texts(page, "#key dd"))


def test_the_command_of_a_cell_runs_its_cases(visit, cli, real_run):
    cli("report", real_run)
    page = visit("report.html", "#tab=ops&cell=Abs/int16")
    counts = page.locator(".side .counts").last.inner_text()
    ended = cli(*shlex.split(page.text_content(".side code").replace("\\", "/"))[1:], "-j", 1)
    assert ended.status == 1 and " ".join(counts.split()[-2:]) in ended.out
