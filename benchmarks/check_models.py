"""Wall time, CPU time and peak memory of `check` and `inspect`, each with its workers."""

import argparse
import contextlib
import logging
import re
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import psutil
from sample_models import MODELS, path_of


def measure(command):
    """Returns wall time, CPU time, two peaks of memory, and what was printed.

    The first peak is that of the sum over all its processes, sampled; on Linux, shared pages count once. The
    second is the resident size of the judging process alone, with the pages that it has mapped.
    """
    peak, judge, seconds, start = 0, 0, {}, time.perf_counter()
    with tempfile.TemporaryFile("w+", encoding="utf-8", errors="replace") as output:
        process = psutil.Popen(command, stdout=output, stderr=subprocess.STDOUT)
        while process.poll() is None:
            total = 0
            with contextlib.suppress(psutil.Error, OSError):
                for one in (process, *process.children(recursive=True)):
                    memory = one.memory_full_info()
                    total += getattr(memory, "pss", memory.rss)
                    seconds[one.pid] = sum(one.cpu_times()[:2])
                judge = max(judge, resident_peak(process))
            peak = max(peak, total)
            time.sleep(0.1)
        output.seek(0)
        return time.perf_counter() - start, sum(seconds.values()), peak, judge, output.read()


def resident_peak(process):
    """Linux and Windows keep the peak themselves, so no sample can miss it."""
    if sys.platform == "linux":
        found = re.search(r"VmHWM:\s*(\d+)", Path(f"/proc/{process.pid}/status").read_text(encoding="utf-8"))
        return int(found[1]) * 1024 if found else 0
    memory = process.memory_info()
    return getattr(memory, "peak_wset", memory.rss)


def main():
    parser = argparse.ArgumentParser(description=__doc__, epilog="Other options go to the commands.")
    parser.add_argument(
        "--model", action="append", help=f"a file, or one of {', '.join(MODELS)}; default: those"
    )
    parser.add_argument("--command", action="append", choices=("check", "inspect"), help="default: both")
    parser.add_argument("--show", action="store_true", help="print what the commands print")
    arguments, options = parser.parse_known_args()
    logging.disable(logging.WARNING)  # of onnxruntime's tools
    print(f"{'model':<18} {'command':<8} {'wall':>7} {'CPU':>7} {'memory':>8} {'judge':>8}  last line")
    for name in arguments.model or MODELS:
        with tempfile.TemporaryDirectory() as folder:  # One of the models takes 5 GB.
            path = path_of(name, folder)
            for command in arguments.command or ("check", "inspect"):
                words = [sys.executable, "-m", "dtypecheck", command, path, *options]
                wall, cpu, peak, judge, text = measure(words)
                print(text if arguments.show else "", end="")
                figures = f"{wall:5.0f} s {cpu:5.0f} s {peak / 1e9:5.2f} GB {judge / 1e9:5.2f} GB"
                print(f"{path.stem:<18} {command:<8} {figures}  {text.splitlines()[-1]}", flush=True)


if __name__ == "__main__":
    main()
