"""Runs models through IREE's ONNX importer and compiler, for a generic CPU."""

from __future__ import annotations

from typing import Any

import iree.compiler
import iree.runtime
import numpy as np
import onnx
from iree.compiler.extras import onnx_importer

from ..adapter import LACKS, Adapter, Run, is_exact
from ..arrays import Uncarried, from_numpy
from ..feeding import numpy_inputs
from ..wire import ports_of

_FLAGS = ["--iree-llvmcpu-target-cpu=generic", "--mlir-disable-threading"]
_KEEP_FLOAT64 = "--iree-input-demote-f64-to-f32=false"
_CARRIED = ("bfloat16", "float8_e4m3fn")


def load(model: bytes, exact: bool, whole: bool = False) -> tuple[Any, list[int]]:
    """By default float64 is demoted, which garbles it at inputs and outputs.

    A piece of a model is not held to that, since its inputs and outputs may be inner values of the whole.
    """
    proto = onnx.shape_inference.infer_shapes(onnx.ModelProto.FromString(model), data_prop=True)
    info = onnx_importer.ModelInfo(proto)
    module = info.create_module(context=iree.compiler.ir.Context()).operation
    onnx_importer.NodeImporter.define_function(info.main_graph, module).import_all()
    text = module.get_asm()
    # Without the flag float64 becomes float32; with it, some models without float64 do not compile.
    types = [port.type.tensor_type.elem_type for port in (*proto.graph.input, *proto.graph.output)]
    keeps_float64 = "f64" in text if exact else onnx.TensorProto.DOUBLE in types and not whole
    flags = [*_FLAGS, _KEEP_FLOAT64] if keeps_float64 else _FLAGS
    blob = iree.compiler.compile_str(text, input_type="onnx", target_backends=["llvm-cpu"], extra_args=flags)
    context = iree.runtime.SystemContext(config=iree.runtime.Config("local-sync"))
    compiled = iree.runtime.VmModule.copy_buffer(context.instance, blob)
    context.add_vm_module(compiled)
    main = context.modules[compiled.name][compiled.function_names[0].partition("$")[0]]
    return main, [port.type.tensor_type.elem_type for port in proto.graph.output]


def infer(session: tuple[Any, list[int]], feeds: dict[str, Any]) -> list[Any]:
    main, codes = session
    result = main(*feeds.values())
    return list(map(_array, result if len(codes) > 1 else [result], codes))


def _array(result: Any, code: int) -> Any:
    """IREE's integers have no sign. The binding calls them signed, unless an unsigned input is passed on."""
    if code > onnx.TensorProto.BFLOAT16:
        raise Uncarried(f"The binding gives no {onnx.helper.tensor_dtype_to_np_dtype(code)} tensors.")
    array, declared = np.array(result.to_host()), onnx.TensorProto.DataType.Name(code).lower()
    return array.view(declared) if declared.lstrip("u") == array.dtype.name.lstrip("u") else array


class RuntimeAdapter(Adapter):
    packages = ("iree-base-compiler", "iree-base-runtime", "onnx")
    refusals = (
        LACKS,
        r"failed to legalize operation '(torch\.operator|math\.\w+)'",
        "unhandled torch type",
        "Unhandled type",
        "Unknown ONNX tensor element type",
        "integral number of total bytes",
    )
    noise = (
        r"Error invoking IREE compiler tool \S+|Error code: 1\b|Diagnostics:",
        r"<\w+>[:\d]* error: ",
        r"\n\s*(%|func\.func|module \{|Invoked with:).*",
    )

    def __init__(self, options: dict[str, str]) -> None:
        self.is_exact = is_exact(options)
        self.setup = f"float32 in float32, float64 in {'float64' if self.is_exact else 'float32'}"

    def settings(self) -> dict[str, Any]:
        return {"exact": self.is_exact}

    def load(self, model: bytes, optimize: bool) -> Run:
        session, ports = load(model, self.is_exact, whole=bool(self.path)), ports_of(model)
        return lambda feeds: list(
            map(from_numpy, infer(session, numpy_inputs(feeds, ports.required, ports, _CARRIED)))
        )
