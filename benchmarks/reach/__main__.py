"""Counts the parts of an optimiser that the cases reach, and lists those that none does.

    python benchmarks/reach onnxscript@0.7.2     the guards of its default rewrite rules, and the rules
    python benchmarks/reach onnxslim@0.1.99      both outcomes of each `if` in its patterns
    python benchmarks/reach onnxruntime@1.32.0   the graph transformers that change a model

A case is skipped if it lacks the operators of every part that is still to be reached.
"""

import argparse
import json
import pickle
import subprocess
from collections.abc import Iterable
from pathlib import Path

from dtypecheck.backends.installing.environments import environment_for
from dtypecheck.backends.runtimes import RUNTIMES, VENV_PYTHON
from dtypecheck_generators import Entry, Selection, build_case, select


class Probe:
    """Runs an optimiser in its own environment. `parts` gives the sets of operators that can reach each."""

    def __init__(self, tool: str) -> None:
        name, _, version = tool.partition("@")
        python = environment_for(RUNTIMES[name], version or "latest") / VENV_PYTHON
        self._command = [str(python), "-E", str(Path(__file__).with_name(f"in_{name}.py"))]
        self.parts: dict[str, list[list[str]]] = self._start()

    def reached_by(self, model: bytes) -> list[str]:
        pickle.dump(model, self._process.stdin)
        self._process.stdin.flush()
        if line := self._process.stdout.readline():
            return json.loads(line)
        self.close()  # The optimiser has crashed.
        self._start()
        return []

    def close(self) -> None:
        self._process.communicate()

    def _start(self) -> dict[str, list[list[str]]]:
        self._process = subprocess.Popen(self._command, stdin=subprocess.PIPE, stdout=subprocess.PIPE)
        return json.loads(self._process.stdout.readline())


def first_cases(probe: Probe, entries: Iterable[Entry], known: dict[str, str]) -> tuple[dict[str, str], int]:
    """Returns the first case that reaches each part, and the number of cases that were tried."""
    first, tried, needs = dict(known), 0, None
    for entry in entries:
        if needs is None:
            needs = {frozenset(ops) for part in probe.parts.keys() - first for ops in probe.parts[part]}
        if any(ops.issubset(entry.ops) for ops in needs):
            tried += 1
            for part in set(probe.reached_by(build_case(entry.id).model_bytes)) - first.keys():
                first[part], needs = entry.id, None
    return first, tried


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("tool")
    parser.add_argument("ids", nargs="*", help="cases to try in place of a selection")
    parser.add_argument("--suite", default="graphs,ops")
    parser.add_argument("--op", default="")
    parser.add_argument("--dtype", default="")
    parser.add_argument("--depth", default="standard")
    parser.add_argument("-k", default="", help="a text within the ids")
    parser.add_argument("--one-in", type=int, default=1, help="take a sample of the cases")
    parser.add_argument("--json", type=Path, help="keeps the first case of each part; later calls add to it")
    options = parser.parse_args()
    ops, dtypes, suites = (
        tuple(filter(None, x.split(","))) for x in (options.op, options.dtype, options.suite)
    )
    selection = Selection(ops, dtypes, suites, keyword=options.k, ids=options.ids, depth=options.depth)
    known = json.loads(options.json.read_text("utf-8")) if options.json and options.json.exists() else {}

    probe = Probe(options.tool)
    first, tried = first_cases(probe, list(select(selection))[:: options.one_in], known)
    probe.close()

    if options.json:
        options.json.write_text(json.dumps(first, indent=1, sort_keys=True), "utf-8")
    print(f"{options.tool}: {tried:,} cases tried")
    for kind in dict.fromkeys(part.split()[0] for part in probe.parts):
        parts = [part for part in probe.parts if part.split()[0] == kind]
        missed = [part for part in parts if part not in first]
        print(f"{kind}: {len(parts) - len(missed)} of {len(parts)} reached")
        for part in missed:
            print(f"  {part}")


if __name__ == "__main__":
    main()
