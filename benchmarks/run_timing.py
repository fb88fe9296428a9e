"""What the benchmarks of the commands share: running one and measuring all its processes."""

import os
import subprocess
import sys
import tempfile
import time
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import NamedTuple
from unittest.mock import patch

import psutil


class Cost(NamedTuple):
    seconds: float
    cpu_seconds: float  # a busy machine disturbs this less; sampled, so brief processes are missed
    megabytes: float  # the peak of the summed resident memory

    def __str__(self):
        return f"{self.seconds:.1f} s ({self.cpu_seconds:.1f} s of CPU), {self.megabytes:,.0f} MB"


def measure(*arguments, every=0.2, python=sys.executable):
    return cost_of([python, "-m", "dtypecheck", *map(str, arguments), "--no-settings"], every)


def cost_of(command, every=0.2):
    cpu, peak, start = {}, 0, time.perf_counter()
    with own_last_findings(), subprocess.Popen(command, stdout=subprocess.DEVNULL) as process:
        while process.poll() is None:
            memory = 0
            with suppress(psutil.Error):
                root = psutil.Process(process.pid)
                for member in (root, *root.children(recursive=True)):
                    memory += member.memory_info().rss
                    cpu[member.pid] = sum(member.cpu_times()[:2])
            peak = max(peak, memory)
            with suppress(subprocess.TimeoutExpired):
                process.wait(every)
    if process.returncode >= 2:  # The command was refused or broke down, so its time says nothing.
        raise SystemExit(process.returncode)
    return Cost(time.perf_counter() - start, sum(cpu.values()), peak / 1e6)


@contextmanager
def own_last_findings():
    """A benchmark's failures must not replace those that the user is working on."""
    with (
        tempfile.TemporaryDirectory() as folder,
        patch.dict(os.environ, DTYPECHECK_LAST_FINDINGS=str(Path(folder, "last-findings.json"))),
    ):
        yield


@contextmanager
def empty_cache():
    with tempfile.TemporaryDirectory() as folder, patch.dict(os.environ, DTYPECHECK_CACHE=folder):
        yield Path(folder)
