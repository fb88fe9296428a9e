"""As much of GitHub's runner as this repository's workflows use, so that their own steps can be run here."""

import fnmatch
import itertools
import json
import os
import re
import shutil
import subprocess
import sys
import tempfile
from dataclasses import dataclass, field
from pathlib import Path

import yaml

ROOT = Path(__file__).parents[2]
_TOKEN = re.compile(r"'[^']*'|[A-Za-z_][\w.-]*|&&|\|\||!=|!")
_OPERATORS = {"&&": " and ", "||": " or ", "!": " not ", "!=": "!="}
_FUNCTIONS = {"fromJSON": json.loads, "cancelled": lambda: False}


def read(name):
    document = yaml.safe_load((ROOT / ".github" / name).read_text(encoding="utf-8"))
    return {"on" if key is True else key: value for key, value in document.items()}


def evaluated(value, context):
    """With each `${{ }}` replaced. A value that is one expression keeps its type."""
    if isinstance(value, dict):
        return {key: evaluated(item, context) for key, item in value.items()}
    if not isinstance(value, str):
        return value
    if whole := re.fullmatch(r"\$\{\{([^{}]*)\}\}", value):
        return _expression(whole[1], context)
    return re.sub(r"\$\{\{(.*?)\}\}", lambda found: str(_expression(found[1], context)), value)


def _expression(text, context):
    def as_python(found):
        token = found[0]
        if token.startswith("'") or token in _FUNCTIONS or token in _OPERATORS:
            return _OPERATORS.get(token, token)
        first, *keys = token.split(".")
        value = context[first]
        for key in keys:
            value = value.get(key, "") if value else ""
        return repr(value)

    return eval(_TOKEN.sub(as_python, text).strip(), dict(_FUNCTIONS))


def legs(job, context=None):
    """Each combination of its matrix. Every `include` here is a leg of its own."""
    matrix = evaluated(job.get("strategy", {}).get("matrix", {}), context)
    included, excluded = matrix.pop("include", []), matrix.pop("exclude", [])
    rows = (dict(zip(matrix, values, strict=True)) for values in itertools.product(*matrix.values()))
    return [row for row in rows if not any(row | one == row for one in excluded)] + included


def copy_checkout(target):
    """What a clone would have."""
    names = subprocess.check_output(["git", "ls-files", "-zco", "--exclude-standard"], cwd=ROOT, text=True)
    for name in names.split("\0"):
        if (ROOT / name).is_file():
            (target / name).parent.mkdir(parents=True, exist_ok=True)
            shutil.copy(ROOT / name, target / name)


@dataclass
class Runner:
    """A job's machine. Its workspace stands for the first checkout, and `path` for setup-python's work."""

    workspace: Path
    temp: Path
    artifacts: Path
    path: Path
    variables: dict = field(default_factory=dict)
    failed: list = field(default_factory=list)  # the names of steps
    used: list = field(default_factory=list)  # other people's actions

    @property
    def summary(self):
        return (self.temp / "summary.md").read_text(encoding="utf-8")

    def job(self, job, **context):
        context = {"inputs": {}, "job": {"workflow_repository": "owner/dtypecheck"}, "steps": {}, **context}
        context["env"] = evaluated(job.get("env", {}), context)
        self._steps(job["steps"], context)
        return evaluated(job.get("outputs", {}), context)

    def action(self, folder, given):
        action = yaml.safe_load((folder / "action.yml").read_text(encoding="utf-8"))
        assert given.keys() <= action["inputs"].keys()
        inputs = {name: one.get("default") for name, one in action["inputs"].items()} | given
        context = {"inputs": inputs, "steps": {}, "env": {"GITHUB_ACTION_PATH": folder}}
        self._steps(action["runs"]["steps"], context)
        return {name: evaluated(one["value"], context) for name, one in action["outputs"].items()}

    def _steps(self, steps, context):
        for step in steps:
            condition = step.get("if", True)
            if evaluated(condition, context) and (not self.failed or "cancelled()" in str(condition)):
                step = evaluated(step, context)
                outputs = self._run(step, context["env"]) if "run" in step else self._use(step)
                context["steps"][step.get("id")] = {"outputs": outputs}

    def _run(self, step, job_variables):
        self.temp.mkdir(parents=True, exist_ok=True)
        output = Path(tempfile.mkdtemp(dir=self.temp), "output")
        output.touch()
        ours = {
            name: text for name, text in os.environ.items() if name not in ("PYTHONPATH", "PIP_CONSTRAINT")
        }
        variables = ours | self.variables | job_variables | step.get("env", {})
        variables |= {"RUNNER_TEMP": self.temp, "RUNNER_OS": "Linux", "GITHUB_OUTPUT": output}
        variables |= {"GITHUB_STEP_SUMMARY": self.temp / "summary.md"}
        variables |= {"PATH": f"{self.path}{os.pathsep}{os.environ['PATH']}"}
        command = ["bash", "--noprofile", "--norc", "-eo", "pipefail", "-c", step["run"]]
        if subprocess.call(command, cwd=self.workspace, env={k: str(v) for k, v in variables.items()}):
            self.failed.append(step.get("name", step["run"]))
        return dict(line.split("=", 1) for line in output.read_text(encoding="utf-8").splitlines())

    def _use(self, step):
        name, given = step["uses"].partition("@")[0], step.get("with", {})
        if name.startswith("./"):
            return self.action(self.workspace / name, given)
        self.used.append(name)
        if name == "actions/setup-python":
            return {"python-path": sys.executable}
        if name == "actions/checkout":
            if given.get("repository"):
                copy_checkout(self.workspace / given["path"])
        elif name == "actions/upload-artifact":
            if any((self.workspace / given["path"]).rglob("*.*")):
                shutil.copytree(self.workspace / given["path"], self.artifacts / given["name"])
            elif given.get("if-no-files-found") == "error":
                self.failed.append(name)
        else:
            assert (name, given["merge-multiple"]) == ("actions/download-artifact", True)
            for artifact in fnmatch.filter(
                map(str, self.artifacts.iterdir()), f"*{os.sep}{given['pattern']}"
            ):
                shutil.copytree(artifact, self.workspace / given["path"], dirs_exist_ok=True)
        return {}
