"""Runs `compare` and `mend` on real models, and times the first answer against Polygraphy's.

python benchmarks/compare_models.py FOLDER [--polygraphy PYTHON]

PYTHON has the package polygraphy. It compares every tensor that the two models share, in one process.
"""

import argparse
import json
import sys
import tempfile
from pathlib import Path

import numpy as np
import onnx
from check_models import measure
from sample_models import path_of

from dtypecheck.models.loading.inputs import data_sets
from dtypecheck.models.structure.foreign import load_any_model

PAIRS = [
    ("flan-t5", "flan-t5-float16"),
    ("resnet", "resnet-qdq-dim"),
    ("minilm", "minilm-float16"),
    ("minilm", "minilm-optimised"),
]
POLYGRAPHY = """
import sys, numpy
from polygraphy import constants
from polygraphy.backend.onnx import BytesFromOnnx, ModifyOutputs, OnnxFromPath
from polygraphy.backend.onnxrt import OnnxrtRunner, SessionFromOnnx
from polygraphy.comparator import Comparator

marked = [ModifyOutputs(OnnxFromPath(path), outputs=constants.MARK_ALL) for path in sys.argv[1:3]]
runners = [OnnxrtRunner(SessionFromOnnx(BytesFromOnnx(model))) for model in marked]
Comparator.compare_accuracy(Comparator.run(runners, data_loader=[dict(numpy.load(sys.argv[3]))]))
"""


def seconds(*command):
    """Returns the least CPU time of three runs."""
    return min(measure(list(map(str, command)))[1] for _ in range(3))


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder")
    parser.add_argument("--polygraphy", metavar="PYTHON")
    options = parser.parse_args()
    ours = sys.executable, "-m", "dtypecheck"
    with tempfile.TemporaryDirectory() as scratch:
        inputs, result = Path(scratch, "inputs.npz"), Path(scratch, "result.json")
        for pair in PAIRS:
            paths = [path_of(name, options.folder) for name in pair]
            np.savez(inputs, **next(data_sets(load_any_model(onnx.load(paths[0])), [], {}, {}, 0)).inputs)
            command = *ours, "compare", *paths, "--input", inputs, "--json", result
            times = [f"first answer {seconds(*command, '--no-verify'):.1f} s"]
            times.append(f"verified {measure(list(map(str, command)))[1]:.1f} s")
            if options.polygraphy:
                times.append(
                    f"Polygraphy {seconds(options.polygraphy, '-c', POLYGRAPHY, *paths, inputs):.1f} s"
                )
            report = json.loads(result.read_text(encoding="utf-8"))
            print(f"{pair[1]}: error {report['outputs'][0]['relative_error']:.2g}; {', '.join(times)}")
            for one in report["suspects"][:1]:
                print(f"  {one['node']}, {one['kind']}; {one['error_after']:.2g} is left", flush=True)
        mend = "mend", path_of("flan-t5", options.folder), "--float16", "--tolerance", "0.001"
        _, spent, *_, printed = measure(list(map(str, [*ours, *mend, "-o", Path(scratch, "mended.onnx")])))
        lines = [line for line in printed.splitlines() if "products" in line or "relative error" in line]
        print(f"mend flan-t5: {spent:.1f} s", *lines, sep="\n")


if __name__ == "__main__":
    main()
