"""Wall time, CPU time and peak memory of `check` and `inspect`, each with its workers."""

import argparse
import contextlib
import logging
import subprocess
import sys
import tempfile
import time

import psutil
from sample_models import MODELS, path_of


def measure(command):
    """The peak is that of the sum over all its processes, sampled; on Linux, shared pages count once."""
    peak, seconds, start = 0, {}, time.perf_counter()
    with tempfile.TemporaryFile("w+", encoding="utf-8", errors="replace") as output:
        process = psutil.Popen(command, stdout=output, stderr=subprocess.STDOUT)
        while process.poll() is None:
            total = 0
            with contextlib.suppress(psutil.Error):
                for one in (process, *process.children(recursive=True)):
                    memory = one.memory_full_info()
                    total += getattr(memory, "pss", memory.rss)
                    seconds[one.pid] = sum(one.cpu_times()[:2])
            peak = max(peak, total)
            time.sleep(0.1)
        output.seek(0)
        return time.perf_counter() - start, sum(seconds.values()), peak, output.read()


def main():
    parser = argparse.ArgumentParser(description=__doc__, epilog="Other options go to the commands.")
    parser.add_argument(
        "--model", action="append", help=f"a file, or one of {', '.join(MODELS)}; default: those"
    )
    parser.add_argument("--command", action="append", choices=("check", "inspect"), help="default: both")
    parser.add_argument("--show", action="store_true", help="print what the commands print")
    arguments, options = parser.parse_known_args()
    logging.disable(logging.WARNING)  # of onnxruntime's tools
    print(f"{'model':<18} {'command':<8} {'wall':>7} {'CPU':>7} {'memory':>8}  last line")
    with tempfile.TemporaryDirectory() as folder:
        for name in arguments.model or MODELS:
            path = path_of(name, folder)
            for command in arguments.command or ("check", "inspect"):
                wall, cpu, peak, text = measure([sys.executable, "-m", "dtypecheck", command, path, *options])
                print(text * arguments.show, end="")
                figures = f"{wall:5.0f} s {cpu:5.0f} s {peak / 1e9:5.2f} GB"
                print(f"{path.stem:<18} {command:<8} {figures}  {text.splitlines()[-1]}", flush=True)


if __name__ == "__main__":
    main()
