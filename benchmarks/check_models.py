"""Wall time, CPU time and peak memory of `check` and `inspect`, each with its workers.

The real models come from huggingface.co. The 4-bit quantiser also needs the package onnx-ir.
"""

import argparse
import contextlib
import logging
import subprocess
import sys
import tempfile
import time
from functools import partial
from pathlib import Path

import onnx.parser
import psutil
from huggingface_hub import hf_hub_download

BLOCK = """
    k{n} = Transpose<perm = [0, 2, 1]>(x{n})  s{n} = MatMul(x{n}, k{n})  t{n} = Mul(s{n}, scale)
    p{n} = Softmax(t{n})  x{next} = MatMul(p{n}, x{n})
"""
TEN_MILLION = """g (float[1] x) => (float y) <int64[1] s = {10000000}>
    { a = ConstantOfShape(s) b = Add(a, x) y = ReduceSum<keepdims = 0>(b) }"""
MINILM = "Xenova/all-MiniLM-L6-v2", "onnx/model.onnx"


def attention(blocks):
    body = "".join(BLOCK.format(n=n, next=n + 1) for n in range(blocks))
    ports = f"(float[6, 1500, 64] x0) => (float[6, 1500, 64] x{blocks})"
    return f"g {ports} <float scale = {{0.125}}> {{ {body} }}"


def parsed(text, path):
    onnx.save(onnx.parser.parse_model(f'<ir_version: 8, opset_import: ["": 17]> {text}'), path)


def downloaded(repository, name, path):
    path.write_bytes(Path(hf_hub_download(repository, name)).read_bytes())


def optimised(path):
    from onnxruntime.transformers.optimizer import optimize_model

    optimize_model(hf_hub_download(*MINILM), "bert", 12, 384, opt_level=0).save_model_to_file(str(path))


def in_four_bits(path):
    from onnxruntime.quantization.matmul_nbits_quantizer import MatMulNBitsQuantizer

    quantiser = MatMulNBitsQuantizer(hf_hub_download(*MINILM), block_size=32, is_symmetric=True)
    quantiser.process()
    quantiser.model.save_model_to_file(str(path))


MODELS = {
    "kokoro": partial(downloaded, "onnx-community/Kokoro-82M-v1.0-ONNX", "onnx/model_quantized.onnx"),
    "piper": partial(
        downloaded, "rhasspy/piper-voices", "en/en_US/ljspeech/medium/en_US-ljspeech-medium.onnx"
    ),
    "minilm-optimised": optimised,
    "minilm-4-bit": in_four_bits,
    "ten-million": partial(parsed, TEN_MILLION),
    "attention-1": partial(parsed, attention(1)),
    "attention-12": partial(parsed, attention(12)),
}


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
            path = Path(folder, f"{name}.onnx") if name in MODELS else Path(name)
            if name in MODELS:
                MODELS[name](path)
            for command in arguments.command or ("check", "inspect"):
                wall, cpu, peak, text = measure([sys.executable, "-m", "dtypecheck", command, path, *options])
                print(text * arguments.show, end="")
                figures = f"{wall:5.0f} s {cpu:5.0f} s {peak / 1e9:5.2f} GB"
                print(f"{path.stem:<18} {command:<8} {figures}  {text.splitlines()[-1]}", flush=True)


if __name__ == "__main__":
    main()
