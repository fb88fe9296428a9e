"""CPU time and peak memory of `check`, with its workers, on large tensors and on your own model files.

Targets: 1 GB for one attention block and for twelve; 2 minutes and 2 GB for a model of 100 MB.
"""

import argparse
import contextlib
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import psutil

HEADER = '<ir_version: 8, opset_import: ["": 17]>\n'
BLOCK = """
    k{n} = Transpose<perm = [0, 2, 1]>(x{n})  s{n} = MatMul(x{n}, k{n})  t{n} = Mul(s{n}, scale)
    p{n} = Softmax(t{n})  x{next} = MatMul(p{n}, x{n})
"""


def attention(blocks):
    body = "".join(BLOCK.format(n=n, next=n + 1) for n in range(blocks))
    ports = f"(float[6, 1500, 64] x0) => (float[6, 1500, 64] x{blocks})"
    return f"g {ports} <float scale = {{0.125}}> {{ {body} }}"


BUILT = {
    "ten-million": """g (float[1] x) => (float y) <int64[1] s = {10000000}>
        { a = ConstantOfShape(s) b = Add(a, x) y = ReduceSum<keepdims = 0>(b) }""",
    "attention-1": attention(1),
    "attention-12": attention(12),
}


def measure(command):
    """The peak is that of the sum over all its processes, sampled; shared pages count once."""
    process, peak, seconds = psutil.Popen(command, stderr=subprocess.STDOUT), 0, {}
    while process.poll() is None:
        total = 0
        with contextlib.suppress(psutil.Error):
            for one in (process, *process.children(recursive=True)):
                memory = one.memory_full_info()
                total += getattr(memory, "pss", memory.rss)
                seconds[one.pid] = sum(one.cpu_times()[:2])
        peak = max(peak, total)
        time.sleep(0.1)
    return sum(seconds.values()), peak


parser = argparse.ArgumentParser(description=__doc__, epilog="Other options go to `check`.")
parser.add_argument("--model", action="append", help=f"a file, or one of {', '.join(BUILT)}; default: those")
arguments, options = parser.parse_known_args()
with tempfile.TemporaryDirectory() as folder:
    for name in arguments.model or BUILT:
        path = Path(folder, f"{name}.onnxtxt") if name in BUILT else Path(name)
        if name in BUILT:
            path.write_text(HEADER + BUILT[name], encoding="utf-8")
        seconds, peak = measure([sys.executable, "-m", "dtypecheck", "check", str(path), *options])
        print(f"{path.stem}: {seconds:.0f} s of CPU, {peak / 1e9:.2f} GB at the peak\n", flush=True)
