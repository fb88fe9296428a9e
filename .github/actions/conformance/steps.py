"""What the action and the reusable workflow do, run by the Python that dtypecheck is installed in.

    python -I steps.py run|summary|gather

Their inputs come through the environment, so that they stay text.
"""

from __future__ import annotations

import argparse
import json
import os
import subprocess
import sys
import tempfile
from pathlib import Path

from packaging.utils import canonicalize_name

from dtypecheck.backends.launch import split_command
from dtypecheck.backends.runtimes import RUNTIMES
from dtypecheck.backends.spec import split_options

# What a worker needs beside its runtime, and a job may have had no reason to install.
WORKER_NEEDS = ("numpy", "ml_dtypes", "onnx")
LIST_PACKAGES = """
import json
from importlib.metadata import distributions
print(json.dumps({one.metadata["Name"] or "": one.version for one in reversed(list(distributions()))}))
"""


def run() -> int:
    known, rest = parsed_arguments()
    python = os.environ["BACKEND_PYTHON"]
    given = [os.environ["BACKEND"], *known.backend]
    backends = [f"{one},python={python}" if is_in_the_job(one) else one for one in given]
    variables = dict(os.environ)
    if backends != given and (supplement := supply_what_is_missing(python)):
        variables["PYTHONPATH"] = os.pathsep.join(
            filter(None, (variables.get("PYTHONPATH"), str(supplement)))
        )
    options: list[str | Path] = [*(f"--backend={one}" for one in backends), *rest, *judging_options()]
    if model := os.environ.get("MODEL"):
        options += [f"--html={page}"] if (page := os.environ["PAGE"]) else []
        # A path that starts with a dash must not be taken for an option.
        models = [Path.cwd() / one for one in (os.environ["ORIGINAL"], model) if one]
        return summarised("compare" if models[1:] else "check", *models, *options, variables=variables)
    output = Path(os.environ["RUN_FILE"])
    output.parent.mkdir(parents=True, exist_ok=True)
    options += ["-o", output]
    options += ["--shard", shard] if (shard := os.environ["SHARD"]) else []
    return dtypecheck("run", *options, variables=variables)


def summary() -> int:
    if not Path(os.environ["RUN_FILE"]).is_file():
        return 0  # the step before has said why
    return summarised("report", os.environ["RUN_FILE"], *judging_options())


def gather() -> int:
    """From shards/SYSTEM/*.db to a run for each system, their diff, and one page."""
    results, statuses, runs = Path("dtypecheck-results"), [], []
    results.mkdir(exist_ok=True)
    for system in json.loads(os.environ["SYSTEMS"]):
        merged = results / f"{system}.db"
        statuses.append(dtypecheck("merge", Path("dtypecheck-shards", system, "*.db"), "-o", merged))
        if not statuses[-1]:
            runs.append(merged)
            # Some entries of a baseline are stale only in a run that has every case.
            statuses.append(dtypecheck("show", merged, *judging_options()))
    if runs:
        statuses.append(summarised("report", *runs, "-o", results / "report.html", *judging_options()))
    if len(runs) > 1:
        baseline = [option for option in judging_options() if option.startswith("--baseline=")]
        statuses.append(summarised("diff", *runs, "--complete", *baseline))
    return max(statuses)


def parsed_arguments() -> tuple[argparse.Namespace, list[str]]:
    parser = argparse.ArgumentParser(add_help=False, allow_abbrev=False)
    parser.add_argument("-b", "--backend", action="append", default=[])
    parser.add_argument("--baseline")
    parser.add_argument("--strict", action=argparse.BooleanOptionalAction)
    parser.add_argument("--no-settings", action="store_true")
    return parser.parse_known_args(os.environ["ARGUMENTS"].split())


def judging_options() -> list[str]:
    """Those that decide what fails, on which the run and every report of it must agree."""
    known, _ = parsed_arguments()
    baseline = os.environ["BASELINE"] or known.baseline
    options = [f"--baseline={baseline}"] if baseline else []
    options += {True: ["--strict"], False: ["--no-strict"], None: []}[known.strict]
    return options + ["--no-settings"] * known.no_settings


def is_in_the_job(backend: str) -> bool:
    """Not if it is dtypecheck's own, is no Python package, or says itself where it is."""
    name, *options = split_options(backend)
    if any(option.startswith("python=") for option in options):
        return False
    if name in RUNTIMES:
        return bool(RUNTIMES[name].adapter and RUNTIMES[name].packages)
    return name.lower().endswith(".py") or "@" not in name


def supply_what_is_missing(python: str) -> Path | None:
    """Into a folder of its own, at releases that fit the job's packages, which stay as they are."""
    command, folder = split_command(python), Path(tempfile.mkdtemp(dir=sys.prefix))
    listing = subprocess.check_output([*command, "-c", LIST_PACKAGES], cwd=sys.prefix)
    present = {canonicalize_name(name): version for name, version in json.loads(listing).items() if name}
    # Other builds of onnx go by other names, and must not be hidden.
    has = [*present, *(["onnx"] if "onnx-weekly" in present else [])]
    missing = [name for name in WORKER_NEEDS if canonicalize_name(name) not in has]
    if not missing:
        return None
    constraints = Path(sys.prefix, "job-constraints.txt")
    pins = (
        f"{name}=={present[name]}" for name in ("numpy", "ml-dtypes", "onnx", "protobuf") if name in present
    )
    constraints.write_text("\n".join([*pins, "ml_dtypes!=0.7.0"]), encoding="utf-8")
    uv = [sys.executable, "-I", "-m", "uv", "--quiet", "--no-config", "pip"]
    target = ["--python", command[0], "--only-binary", ":all:"]
    resolving = [
        *uv,
        "compile",
        "-",
        "--no-header",
        "--no-annotate",
        "--constraint",
        constraints.name,
        *target,
    ]
    try:
        needed = subprocess.check_output(
            resolving, input="\n".join(missing), text=True, cwd=sys.prefix
        ).split()
        lacking = [pin for pin in needed if canonicalize_name(pin.partition("==")[0]) not in has]
        subprocess.check_call([*uv, "install", "--no-deps", "--target", folder, *target, *lacking])
    except subprocess.CalledProcessError:  # the backend may well do without
        print(f"::warning::{python} lacks {', '.join(missing)}, and no release fits its other packages.")
        return None
    return folder


def summarised(*arguments: str | Path, variables: dict[str, str] | None = None) -> int:
    text = Path(os.environ["RUNNER_TEMP"], "dtypecheck.md")
    text.unlink(missing_ok=True)
    status = dtypecheck(*arguments, "--markdown", text, variables=variables)
    if text.exists():
        with Path(os.environ["GITHUB_STEP_SUMMARY"]).open("ab") as page:
            page.write(text.read_bytes() + b"\n")
    return status


def dtypecheck(*arguments: str | Path, variables: dict[str, str] | None = None) -> int:
    """With -I, neither the checkout nor the job's PYTHONPATH can hide one of dtypecheck's packages."""
    return subprocess.call([sys.executable, "-I", "-m", "dtypecheck", *arguments], env=variables)


if __name__ == "__main__":
    sys.exit({"run": run, "summary": summary, "gather": gather}[sys.argv[1]]())
