"""What the page's search finds, among the findings and in the table."""

import pytest

import dtypecheck
from tests.reports.browsing import texts
from tests.runner.made_up import Made, write_run

pytestmark = pytest.mark.browser

CASES = {
    "Gather-13/T=int64,Tind=int32/edges": Made("crash", detail="The worker died of SIGSEGV."),
    "Gather-13/T=bool,Tind=int32/ordinary": "pass",
    "Gather-1/T=string,Tind=int32/edges": Made("error", detail="Gather has no string kernel, sorry"),
    "PRelu-16/T=uint64/edges": Made("error", detail="no slope"),
    "Relu-14/T=int64/edges": "wrong-shape",
}
DIED, OLD, PRELU, RELU = "Gather · int64", "Gather · string", "PRelu · uint64", "Relu · int64"


@pytest.fixture(scope="module")
def searched_page(tmp_path_factory):
    path = write_run(tmp_path_factory.mktemp("search") / "a.db", CASES)
    with dtypecheck.open_run(path) as run:
        dtypecheck.report([run], path.with_suffix(".html"))
    return path.with_suffix(".html")


def test_among_findings(visit, searched_page):
    page = visit(searched_page)
    for words, titles in {
        "int64": {DIED, RELU},
        "Gather-13": {DIED},
        "Gather-1": {OLD},
        "Relu-16": set(),
        "Gather-13/T=int64,Tind=int32/edges": {DIED},
        "SIGSEGV": {DIED},
        "Gather has no string kernel": {OLD},
        "gather int64": {DIED},
        "relu,slope": {RELU, PRELU},
        "(": set(),
    }.items():
        page.fill("#find", words)
        assert set(texts(page, ".finding h3")) == titles, words


def test_in_the_table(visit, searched_page):
    page = visit(searched_page, "#tab=ops")
    for words, keys in {
        "relu int64": ["Relu/int64"],
        "PRelu-16 uint64": ["PRelu/uint64"],
        "SIGSEGV": ["Gather/int64"],
        "Relu-14/T=int64/edges": ["Relu/int64"],
    }.items():
        page.fill("#find", words)
        wanted = page.locator(".target:not(.faded)").evaluate_all("all => all.map((one) => one.dataset.key)")
        assert [key for key in wanted if "indices" not in key] == keys, words


def test_a_case_that_passes_leads_to_its_cell(visit, searched_page):
    page = visit(searched_page)
    page.fill("#find", "Gather-13/T=bool,Tind=int32/ordinary")
    page.click("text=Show its cells")
    page.wait_for_selector("td[data-key='Gather/bool']:not(.faded)")
