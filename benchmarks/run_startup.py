"""How soon the command answers: `--help`, and one case on the default backends. The best of five."""

import subprocess
import sys
import timeit
from functools import partial

from run_timing import own_last_findings

for arguments in "--help", "run --help", "run Concat-13/T=int64/edges":
    command = [sys.executable, "-m", "dtypecheck", *arguments.split()]
    call = partial(subprocess.run, command, stdout=subprocess.DEVNULL, check=True)
    with own_last_findings():
        print(f"{arguments}: {min(timeit.repeat(call, number=1, repeat=5)):.2f} s")
