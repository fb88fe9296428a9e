"""Reads the tutorial for runtimes as its reader would."""

import re
import shlex
import shutil
from pathlib import Path

import yaml

from docs.update_examples import COMMAND, DOCS
from dtypecheck.cli import main

TEXT = (DOCS / "tutorial-runtime.md").read_text(encoding="utf-8")
BACKEND = Path("docs", "examples", "my_backend.py")


def blocks(language):
    return re.findall(f"```{language}\n(.*?)```", TEXT, re.DOTALL)


def ci_inputs():
    ((step,),) = map(yaml.safe_load, blocks("yaml"))
    return step["with"]


def commands():
    return [shlex.split(command) for command in COMMAND.findall("".join(blocks("sh")))]


def follow():
    """Copies the importer to the working folder, types each command there, and gives their exit statuses."""
    BACKEND.parent.mkdir(parents=True)
    shutil.copy(DOCS.parent / BACKEND, BACKEND)
    return [main(command) for command in commands()]


def edit_backend(old, new):
    source = BACKEND.read_text(encoding="utf-8")
    assert old in source
    BACKEND.write_text(source.replace(old, new), encoding="utf-8")
