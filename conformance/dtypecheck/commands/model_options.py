"""The commands that take a user's model share these options."""

from __future__ import annotations

import re
from collections.abc import Iterable
from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from ..support.errors import UsageError
from .options import number

Model = Annotated[
    Path, Argument(metavar="MODEL_OR_FOLDER", help="An .onnx file, ONNX text, or an ONNX test folder.")
]
Inputs = Annotated[
    list[str] | None,
    Option("--input", metavar="NAME=FILE", help="An input from .npy, .npz or .pb. The others are generated."),
]
InputSets = Annotated[
    list[str] | None,
    Option(
        "--input",
        metavar="NAME=FILE",
        help="An input from .npy, .npz or .pb. Several files, or a folder of them, are several sets.",
    ),
]
Tolerance = Annotated[
    float | None,
    number("tolerance", "--tolerance", help="The relative error allowed. Default: by the coarsest type."),
]
Dims = Annotated[
    list[str] | None,
    Option("--dim", metavar="NAME=N[,N]...", help="Sizes for a symbolic dimension. Default: sizes that fit."),
]


def dims(given: Iterable[str] | None) -> dict[str, list[int]]:
    found: dict[str, list[int]] = {}
    for text in given or ():
        match = re.fullmatch(r"(.+)=(\s*[0-9]{1,12}\s*(,\s*[0-9]{1,12}\s*)*)", text)
        if not match:
            raise UsageError(f"--dim takes NAME=N or NAME=N,N,..., not {text!r}.")
        sizes = [*found.get(match[1], []), *map(int, match[2].split(","))]
        found[match[1]] = list(dict.fromkeys(sizes))
    return found
