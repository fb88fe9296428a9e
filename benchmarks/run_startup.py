"""How soon the command answers: `--help`, and one case on the default backends. The best of five."""

import subprocess
import sys
import timeit
from functools import partial

from run_timing import report

for arguments, limit in (("--help", 0.3), ("run --help", 0.3), ("run Concat-13/T=int64/edges", 2)):
    command = [sys.executable, "-m", "dtypecheck", *arguments.split()]
    call = partial(subprocess.run, command, stdout=subprocess.DEVNULL, check=True)
    report(arguments, min(timeit.repeat(call, number=1, repeat=5)), limit, "s")
