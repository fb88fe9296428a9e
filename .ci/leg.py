"""Fails unless this Python is what its names claim: `python .ci/leg.py NAME...`.

A name is a tox environment, such as py312-np1, or a leg, such as windows-x86_64-py3.12-numpy1.26.
"""

from __future__ import annotations

import re
import sys

import numpy

from dtypecheck.support.machine import platform_name


def claims(name: str) -> dict[str, str]:
    patterns = {
        "platform": r"^((?:linux|windows|macos)-(?:x86_64|aarch64))",
        "Python": r"\bpy(3\.\d+)",
        "numpy": r"\bnumpy([\d.]+)",
    }
    name = re.sub(r"\bpy3(\d+)", r"py3.\1", name).replace("np1", "numpy1.26")
    return {what: found[1] for what, pattern in patterns.items() if (found := re.search(pattern, name))}


def main(names: list[str]) -> str | None:
    facts = {"platform": platform_name(), "Python": sys.version.split()[0], "numpy": numpy.__version__}
    for name in names:
        for what, claimed in claims(name).items():
            if not f"{facts[what]}.".startswith(f"{claimed}."):
                return f"{name} claims {what} {claimed}, but has {facts[what]}."
    print(", ".join(f"{what} {fact}" for what, fact in facts.items()))
    return None


if __name__ == "__main__":
    sys.exit(main(sys.argv[1:]))
