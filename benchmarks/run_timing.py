"""What the benchmarks of the commands share: running one and measuring all its processes."""

import subprocess
import sys
import time
from contextlib import suppress
from typing import NamedTuple

import psutil


class Cost(NamedTuple):
    seconds: float
    cpu_seconds: float  # a busy machine disturbs this less; sampled, so brief processes are missed
    megabytes: float  # the peak of the summed resident memory


def measure(*arguments, every=0.2):
    command = [sys.executable, "-m", "dtypecheck", *map(str, arguments), "--no-settings"]
    cpu, peak, start = {}, 0, time.perf_counter()
    with subprocess.Popen(command, stdout=subprocess.DEVNULL) as process:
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
    if process.returncode == 2:
        raise SystemExit(2)
    return Cost(time.perf_counter() - start, sum(cpu.values()), peak / 1e6)


def report(what, measured, limit, unit):
    print(f"{what}: {measured:,.2f} {unit}, {measured / limit:.2f} of the limit of {limit:,} {unit}")
