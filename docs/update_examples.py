"""Runs the manual's commands, and rewrites the output that its pages show.

    python docs/update_examples.py [PAGE]...

Every `dtypecheck` command in an `sh` block runs, in one scratch folder for each page. A block that opens
with "```text output" shows what the last command before it printed. With a regular expression after those
words, it shows only the lines that match.
"""

from __future__ import annotations

import contextlib
import io
import os
import re
import shlex
import shutil
import sys
import tempfile
from pathlib import Path
from unittest.mock import patch

import onnx
import onnx.parser

from dtypecheck.cli import main

DOCS = Path(__file__).resolve().parent
PAGES = [DOCS.parent / "README.md", *sorted(DOCS.glob("*.md"))]
COMMAND = re.compile(r"(?:^|&& \.venv/bin/)dtypecheck (.*)", re.MULTILINE)
BLOCK = re.compile(r"^```(sh|text output ?(.*))\n((?s:.*?))^```", re.MULTILINE)
YOUR_MODEL = """
<ir_version: 8, opset_import: ["": 17]>
g (float[batch_size, 3] x) => (float[batch_size, 3] y) { t = Relu(x) y = Sqrt(t) }
"""


def refreshed(text: str) -> str:
    printed = ""

    def block(found: re.Match[str]) -> str:
        nonlocal printed
        opening, wanted, body = found.groups()
        if opening == "sh":
            for command in COMMAND.findall(body):
                printed = _printed(command)
            return found[0]
        lines = [f"{line.rstrip()}\n" for line in printed.splitlines() if re.search(wanted, line)]
        if not lines:
            raise RuntimeError(f"No line of this output matches {wanted!r}:\n{printed}")
        return f"```{opening}\n{''.join(lines)}```"

    with (
        tempfile.TemporaryDirectory() as folder,
        contextlib.chdir(folder),
        patch.dict(os.environ, DTYPECHECK_LAST_FINDINGS=str(Path(folder, "last-findings.json"))),
    ):
        shutil.copytree(DOCS / "examples", Path("docs", "examples"))
        onnx.save(onnx.parser.parse_model(YOUR_MODEL), "model.onnx")
        return BLOCK.sub(block, text)


def _printed(command: str) -> str:
    with contextlib.redirect_stdout(io.StringIO()) as output:
        status = main(shlex.split(command, comments=True))
    if status not in (0, 1):
        raise RuntimeError(f"dtypecheck {command} ended with status {status}.")
    return output.getvalue()


if __name__ == "__main__":
    for page in list(map(Path, sys.argv[1:])) or PAGES:
        if "```text output" in (old := page.read_text(encoding="utf-8")) and (new := refreshed(old)) != old:
            page.write_text(new, encoding="utf-8", newline="\n")
            print(f"Rewrote {page}")
