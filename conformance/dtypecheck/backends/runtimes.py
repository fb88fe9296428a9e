"""Lists the runtimes that have a name: the built-in ones, and those that other packages add."""

from __future__ import annotations

import functools
import sys
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any

ENTRY_POINT_GROUP = "dtypecheck.backends"
VENV_PYTHON = "Scripts/python.exe" if sys.platform == "win32" else "bin/python"
COUNT, THREADS = "[1-9][0-9]{0,8}", "[1-9][0-9]{0,2}"
PATTERN_WORDS = {COUNT: "a positive whole number of up to 9 digits", THREADS: "a whole number from 1 to 999"}
ANYTHING = ".+"

# Any backend takes these options. Each has a pattern for its value.
COMMON_OPTIONS = {
    "python": ANYTHING,
    "memory": COUNT,
    "float32": "float32|tf32|float16|bfloat16",
    "declared-accuracy": "wgsl",
}
# A runtime takes this option if its own defaults are not the most exact that it can be.
SETTINGS = {"settings": "default|exact"}
PROVIDER_PREFIX = "provider."  # of the options that go to an execution provider as they are


@dataclass(frozen=True)
class Runtime:
    name: str
    adapter: str  # a file in worker/adapters; none for a worker in another language
    module: str = ""  # what the standard adapter imports
    options: Mapping[str, str] | None = field(default_factory=dict)  # None: whatever `prepare` takes
    packages: tuple[str, ...] = ()  # what @VERSION installs at that version; the first names the release
    also_needs: tuple[str, ...] = ()
    oldest: str = ""  # the first release that the adapter runs, which a weekly test confirms
    numpy_2_since: str = "0"  # only for an index that does not say when a release came out
    newest_python: tuple[int, int] | None = None  # where the package's own metadata does not say
    node_script: str = ""  # a file in worker/; the packages are then npm's
    built_on_onnx: bool = False  # a release may not import with an onnx that came after it
    java_release: str = ""  # what a bare name runs, by worker/NAME/Worker.java; the packages are then Maven's
    writes_files: bool = False  # its worker makes temporary files, which it cannot delete when it dies
    needs_option: str = ""  # one that has no default, with an example of its value


_ML_DTYPES = "ml_dtypes!=0.7.0"  # that release takes a second to import
_ONNX = ("onnx", _ML_DTYPES)
REWRITERS_PACKAGE = "dtypecheck_worker.rewriters"
_SKIP = {"skip": ANYTHING}


def _rewriter(name: str, package: str, oldest: str, **facts: Any) -> Runtime:
    """Describes a rewriter whose code is the file of that name in worker/rewriters."""
    module = f"{REWRITERS_PACKAGE}.{name.replace('-', '_')}"
    defaults: dict[str, Any] = {"also_needs": _ONNX, "built_on_onnx": package == name}
    return Runtime(name, "standard", module, packages=(package,), oldest=oldest, **(defaults | facts))


RUNTIMES = {
    runtime.name: runtime
    for runtime in (
        Runtime(
            "jit",
            "standard",
            module="dtypecheck_reference.jit",
            options={"tier": "auto|quick|fast", "cpu": "host|generic", "threads": THREADS},
        ),
        Runtime("interpreter", "standard", module="dtypecheck_reference.interpreter"),
        Runtime(
            "onnxruntime",
            "onnxruntime",
            options={
                "optimize": "off|basic|extended|all",
                "provider": ANYTHING,
                "plugin": ANYTHING,
                "device": "cpu|gpu|npu|0|1|2|3|4|5|6|7",
                "threads": THREADS,
                **SETTINGS,
            },
            packages=("onnxruntime",),
            oldest="1.3",
            numpy_2_since="1.19",
        ),
        Runtime(
            "onnxruntime-web",
            "",
            options={"optimize": "off|basic|extended|all"},
            packages=("onnxruntime-web",),
            oldest="1.16",
            node_script="onnxruntime-web.js",
        ),
        Runtime(
            "onnx-reference",
            "onnx_reference",
            packages=("onnx",),
            oldest="1.13.0",
            also_needs=(_ML_DTYPES,),
            numpy_2_since="1.17",
        ),
        Runtime(
            "openvino",
            "openvino",
            options={"device": ANYTHING, **SETTINGS},
            packages=("openvino",),
            oldest="2023.1.0",
            numpy_2_since="2024.5",
        ),
        Runtime("tract", "tract", writes_files=True, packages=("tract",), oldest="0.19.2"),
        Runtime(
            "opencv",
            "opencv",
            options=SETTINGS,
            packages=("opencv-python-headless",),
            oldest="4.2",
            also_needs=(_ML_DTYPES,),
            numpy_2_since="4.10.0.84",
        ),
        Runtime("tvm", "tvm", packages=("apache-tvm",), oldest="0.25.0", also_needs=_ONNX),
        Runtime(
            "iree",
            "iree",
            options=SETTINGS,
            packages=("iree-base-compiler", "iree-base-runtime"),
            oldest="3.0.0",
            also_needs=_ONNX,
        ),
        Runtime(
            "mxnet",
            "mxnet",
            packages=("mxnet",),
            oldest="1.5",
            also_needs=("numpy<1.24", "onnx>=1.13,<1.17", "protobuf<4"),
            newest_python=(3, 9),
            writes_files=True,
        ),
        Runtime("mnn", "mnn", writes_files=True, packages=("MNN",), oldest="3.0.0"),
        Runtime("litert", "litert", writes_files=True, packages=("onnx2tf",), oldest="2.4.3"),
        Runtime("tinygrad", "tinygrad", packages=("tinygrad",), also_needs=(_ML_DTYPES,), oldest="0.12.0"),
        Runtime(
            "samediff",
            "",
            options={"names": "add|keep"},
            packages=("org.nd4j:samediff-import-onnx",),
            java_release="1.0.0-M2.1",
            writes_files=True,
        ),
        _rewriter("onnxscript", "onnxscript", "0.1.0", options={"inline": "on|off", **_SKIP}),
        _rewriter("onnxslim", "onnxslim", "0.1.20", options=_SKIP, also_needs=(*_ONNX, "onnxruntime")),
        _rewriter("onnxoptimizer", "onnxoptimizer", "0.1", options=_SKIP),
        _rewriter("onnxsim", "onnxsim", "0.4.1", options=_SKIP, also_needs=(*_ONNX, "onnxruntime")),
        _rewriter(
            "onnx-converter",
            "onnx",
            "1.11",
            options={"opset": COUNT},
            needs_option="opset=21",
            numpy_2_since="1.17",
        ),
        _rewriter("onnx-inference", "onnx", "1.10", numpy_2_since="1.17"),
        _rewriter(
            "onnxruntime-offline",
            "onnxruntime",
            "1.5",
            options={"optimize": "basic|extended|all", **_SKIP},
            writes_files=True,
            numpy_2_since="1.19",
        ),
        _rewriter("onnxruntime-float16", "onnxruntime", "1.17", numpy_2_since="1.19"),
        _rewriter(
            "onnxruntime-transformers",
            "onnxruntime",
            "1.22",
            options={"model_type": ANYTHING},
            also_needs=(*_ONNX, "sympy", "onnx-ir"),  # It imports the last only for bfloat16.
            writes_files=True,
            numpy_2_since="1.19",
        ),
        Runtime("worker", "", options=None),
        Runtime(
            "program",
            "",
            options={"command": ANYTHING, "version": ANYTHING, "platform": ANYTHING},
            needs_option="command=./run-model",
        ),
        Runtime(
            "outputs",
            "",
            options={"folder": ANYTHING, "version": ANYTHING, "platform": ANYTHING},
            needs_option="folder=cases",
        ),
    )
}


@functools.cache
def added_runtimes() -> dict[str, Runtime]:
    """An entry point names a module or an object with `prepare`. Only the worker imports it."""
    from importlib.metadata import entry_points

    return {
        point.name: Runtime(
            point.name,
            "standard",
            module=point.value,
            options=None,
            packages=(point.dist.name,) if point.dist else (),
            also_needs=_ONNX,
        )
        for point in entry_points(group=ENTRY_POINT_GROUP)
        if point.name not in RUNTIMES
    }
