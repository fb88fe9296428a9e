"""The commands beside an earlier release, with an empty cache. The default runs are also compared.

PYTHON is that of an environment in which the release is installed, with the same libraries.
"""

import argparse
import sys
import tempfile
from collections import Counter
from contextlib import chdir
from pathlib import Path

from run_timing import cost_of, empty_cache, measure

from dtypecheck import open_run
from dtypecheck.support.machine import cache_folder

COMMANDS = {
    "list": "list --json list.json",
    "shard": "run -b onnxruntime --shard 1/100",
    "neg": "run -b onnxruntime --op Neg",
    "default": "run -j 2",
    "samediff": "run -b samediff --op Add,Gather,Concat --dtype float32 --suite ops",
}
TEST = """
from dtypecheck.pytest_support import conformance_tests
test_conformance = conformance_tests("onnxruntime")
"""


def cost(work, python, run_file):
    environments = cache_folder() / "environments"
    with empty_cache() as folder:
        if work == "collection":
            Path("test_it.py").write_text(TEST, encoding="utf-8")
            return cost_of([python, "-m", "pytest", "-q", "--collect-only", "test_it.py"])
        if work == "samediff":  # installing it is not what is timed
            (folder / "environments").symlink_to(environments, target_is_directory=True)
        kept = ["-o", run_file] if work == "default" else []
        return measure(*COMMANDS[work].split(), *kept, python=python, every=1 if kept else 0.2)


def changed_verdicts(old_file, new_file):
    with open_run(old_file) as old, open_run(new_file) as new:
        for backend in old.backends:
            before, after = dict(old.verdicts(backend.label)), dict(new.verdicts(backend.label))
            changed = {key: (before.get(key), after.get(key)) for key in before | after}
            changed = {key: pair for key, pair in changed.items() if pair[0] != pair[1]}
            print(f"  {backend.label}: {len(changed)} of {len(before):,} verdicts differ")
            for (was, now), count in Counter(changed.values()).items():
                example = next(key for key, pair in changed.items() if pair == (was, now))
                print(f"    {count} from {was} to {now}, such as {example}")


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("python", type=lambda text: str(Path(text).absolute()))
    parser.add_argument("--work", action="append", choices=["collection", *COMMANDS])
    parser.add_argument("--folder", help="where to keep the run files")
    arguments = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder, chdir(arguments.folder or folder):
        for work in arguments.work or ["collection", *COMMANDS]:
            old, new = cost(work, arguments.python, "old.db"), cost(work, sys.executable, "new.db")
            print(f"{work}: {new}; the release: {old}; ratio {new.seconds / old.seconds:.3f}", flush=True)
            if work == "default":
                changed_verdicts("old.db", "new.db")


if __name__ == "__main__":
    main()
