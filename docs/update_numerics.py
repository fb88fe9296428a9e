"""Rewrites the tables at the end of numerics.md from the code: `python docs/update_numerics.py`."""

from __future__ import annotations

from collections import defaultdict
from pathlib import Path

from dtypecheck_reference.allowed import Reason
from dtypecheck_reference.interpreter.operators import OPERATORS

PAGE = Path(__file__).with_name("numerics.md")
MARK = "<!-- The rest is written by update_numerics.py. -->\n"


def tables() -> str:
    names = defaultdict(list)
    for op, since, operator in OPERATORS:
        names[str(operator.accuracy), operator.unspecified].append(op if since == 1 else f"{op} from {since}")
    lines = ["", "## Operators", "", "| Operators | Float results | Also unspecified |", "|---|---|---|"]
    for rule, ops in sorted(names.items(), key=lambda item: item[1]):
        lines.append("| " + " | ".join(cell.replace("|", "\\|") for cell in (", ".join(ops), *rule)) + " |")
    lines += [
        "",
        "## Reason codes",
        "",
        "Run files store one for each element.",
        "",
        "| Code | Reason |",
        "|---|---|",
    ]
    lines += [f"| {reason.value} | {reason.text} |" for reason in Reason]
    return "\n".join(lines) + "\n"


def updated_page() -> str:
    return PAGE.read_text(encoding="utf-8").partition(MARK)[0] + MARK + tables()


if __name__ == "__main__":
    PAGE.write_text(updated_page(), encoding="utf-8", newline="\n")
