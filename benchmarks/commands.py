"""Times every command on a small and a large input, with an empty cache, and prints a table.

Usage: python benchmarks/commands.py [COMMAND...]

The small input is one operator's cases or a model of a few nodes. The large one is the default run on
onnxruntime, `smoke` where each case is a folder, or MiniLM-L6.
"""

import os
import re
import shlex
import shutil
import sys
from pathlib import Path

from run_timing import cost_of, empty_cache, measure
from sample_models import path_of

DOCS = Path(__file__).resolve().parents[1] / "docs"
EXAMPLES = shlex.quote(str(DOCS / "examples"))
ONE_OPERATOR = "--op ReduceSum --dtype int64 --suite ops"
NETWORK = "graphs/network-gpt/int8,dynamo23/fixed"

# Each has its small arguments and its large ones. Later commands read the files of earlier ones.
COMMANDS = {
    "run": (f"-b onnxruntime {ONE_OPERATOR} -o small.db", "-b onnxruntime -j 2 -o large.db"),
    "show": ("small.db", "large.db"),
    "report": ("small.db -o small.html", "large.db -o large.html"),
    "diff": ("small.db small-copy.db", "large.db large-copy.db"),
    "merge": ("small-1.db small-2.db -o small-merged.db", "large-1.db large-2.db -o large-merged.db"),
    "list": (ONE_OPERATOR, "--cases"),
    "export": (f"small {ONE_OPERATOR}", "large --depth smoke"),
    "collect": ("small-asked", "large-asked -j 2"),
    "repro": ("ReduceSum-13/T=int64/large -b onnxruntime -o repro", f"{NETWORK} -b onnxruntime -o repro"),
    "bisect": (
        "Max-13/T=int64/edges -b onnxruntime --from 1.30.0 --to 1.32.0",
        "Max-13/T=int64/edges -b onnxruntime --from 1.20.1 --to 1.32.0",
    ),
    "fuzz": ("-b onnxruntime --count 20", "-b onnxruntime --count 2000"),
    "sweep": ("Erf --dtype float16 -b onnxruntime", "Sqrt --dtype float32 -b onnxruntime"),
    "ir": ("Add-14/T=float32/ordinary", NETWORK),
    "check": (f"{EXAMPLES}/norm.onnxtxt -b onnxruntime", "minilm.onnx -b onnxruntime"),
    "inspect": (f"{EXAMPLES}/norm.onnxtxt -b onnxruntime", "minilm.onnx -b onnxruntime"),
    "compare": (
        f"{EXAMPLES}/norm.onnxtxt {EXAMPLES}/norm_float16.onnxtxt",
        "minilm.onnx minilm-float16.onnx",
    ),
    "mend": (f"{EXAMPLES}/norm.onnxtxt --float16 -o mended.onnx", "minilm.onnx --float16 -o mended.onnx"),
    "backends": ("", "onnxruntime"),
    "protocol": (shlex.quote(f'"{sys.executable}" worker.py'),),
}


def unmeasured(arguments):
    cost_of([sys.executable, "-m", "dtypecheck", *shlex.split(arguments), "--no-settings"])


def prepare(command):
    """Writes the files that the command reads, other than those of `run` and `export`."""
    selections = {"small": ONE_OPERATOR, "large": ""}
    for size, selection in selections.items():
        if command == "diff":
            shutil.copy(f"{size}.db", f"{size}-copy.db")
        elif command == "merge":
            for part in 1, 2:
                unmeasured(f"run -b onnxruntime {selection} --no-blame --shard {part}/2 -o {size}-{part}.db")
        elif command == "collect":
            unmeasured(f"export {size}-asked --no-answers {selection or '--depth smoke'}")
            for answer in Path(size).glob("**/output_*.pb"):
                asked = Path(f"{size}-asked", *answer.parts[1:-1], answer.name.replace("output", "actual"))
                shutil.copy(answer, asked)
    if command == "bisect":  # It installs the releases once.
        for arguments in COMMANDS[command]:
            unmeasured(f"bisect {arguments}")
    elif command == "protocol":
        page = (DOCS / "protocol.md").read_text(encoding="utf-8")
        Path("worker.py").write_text(re.search(r"```python\n(.*?)```", page, re.DOTALL)[1], encoding="utf-8")
    elif "minilm" in COMMANDS[command][-1]:
        path_of("minilm-float16", Path())


with empty_cache() as folder:
    os.chdir(folder)
    print("| Command | Small | Large |\n|---|--:|--:|")
    for name in sys.argv[1:] or COMMANDS:
        prepare(name)
        costs = [measure(name, *shlex.split(arguments), every=0.05) for arguments in COMMANDS[name]]
        cells = (f"{cost.seconds:.1f} s, {cost.megabytes:,.0f} MB" for cost in costs)
        print(f"| `{name}` | {' | '.join(cells)} |", flush=True)
    os.chdir(DOCS)  # Windows does not remove a folder that a process is in.
