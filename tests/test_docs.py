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


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    for target, anchor in re.findall(
        r"\]\((?!https?:)([\w./-]*)#?([\w-]*)\)", page.read_text(encoding="utf-8")
    ):
        linked = page.parent / target if target else page
        assert linked.exists(), target
        if anchor:
            headings = re.findall(r"^#+ (.*)", linked.read_text(encoding="utf-8"), re.MULTILINE)
            assert anchor in [
                re.sub(r"[^\w -]", "", heading).lower().replace(" ", "-") for heading in headings
            ]
