"""The manual's commands run and print what its pages show, its links resolve, and its map is whole."""

import re
from importlib.metadata import version

import pytest

from docs.update_examples import COMMAND, DOCS, PAGES, refreshed
from dtypecheck.support.machine import platform_name

ROOT = DOCS.parent
PINS = (ROOT / ".ci" / "constraints.txt").read_text(encoding="utf-8").split()
IS_AS_SHOWN = platform_name() == "linux-x86_64" and all(
    f"{name}=={version(name)}" in PINS for name in ("onnx", "onnxruntime")
)
TEXTS = {page.name: page.read_text(encoding="utf-8") for page in PAGES}


@pytest.mark.parametrize(
    "name", [name for name, text in TEXTS.items() if "```sh" in text and COMMAND.search(text)]
)
def test_the_commands_run_and_print_what_is_shown(name):
    text = TEXTS[name] if IS_AS_SHOWN else TEXTS[name].replace("```text output", "```text")
    assert refreshed(text) == text, "if the new output is right, run python docs/update_examples.py"


def test_output_that_is_out_of_date_is_noticed():
    page = "```sh\ndtypecheck list Abs-13/T=int8/edges --cases\n```\n```text output edges\n{}\n```"
    assert refreshed(page.format("other")) == page.format("Abs-13/T=int8/edges")


def test_the_map_has_every_folder():
    folders = [path.parent.name for path in ROOT.glob("[rgc]*/dtypecheck*/*/__init__.py")]
    assert len(folders) > 20
    assert [name for name in folders if f"`{name}/`" not in TEXTS["architecture.md"]] == []


def links_of(page):
    return re.findall(r"\]\((?!https?:)([\w./-]*)#?([\w-]*)\)", page.read_text(encoding="utf-8"))


def leads_somewhere(page, target, anchor):
    linked = page.parent / target if target else page
    if not anchor or not linked.exists():
        return linked.exists()
    headings = re.findall(r"^#+ (.*)", linked.read_text(encoding="utf-8"), re.MULTILINE)
    return anchor in [re.sub(r"[^\w -]", "", heading).lower().replace(" ", "-") for heading in headings]


def test_links_lead_somewhere():
    links = [(page, *link) for page in [*PAGES, ROOT / "CHANGELOG.md"] for link in links_of(page)]
    assert len(links) > 100
    assert [link for link in links if not leads_somewhere(*link)] == []
    assert not leads_somewhere(ROOT / "README.md", "docs/ci.md", "no-such-heading")


def test_the_readme_leads_to_every_page():
    listed = {ROOT / target for target, _ in links_of(ROOT / "README.md")}
    assert [page.name for page in DOCS.glob("*.md") if page not in listed] == []
