"""The models that the benchmarks of `check` and `compare` use. Each function writes one to a path.

The real ones come from huggingface.co. ResNet-18 also needs the package safetensors, the 4-bit quantiser
onnx-ir, and flan-t5 torch and transformers.
"""

import os
import subprocess
import sys
from functools import partial
from pathlib import Path

import numpy as np
import onnx.parser
from huggingface_hub import hf_hub_download

os.environ["ORT_DISABLE_TELEMETRY"] = "1"

BLOCK = """
    k{n} = Transpose<perm = [0, 2, 1]>(x{n})  s{n} = MatMul(x{n}, k{n})  t{n} = Mul(s{n}, scale)
    p{n} = Softmax(t{n})  x{next} = MatMul(p{n}, x{n})
"""
LAYER = """
    n{n} = LayerNormalization(x{n}, ones)  p{n} = MatMul(n{n}, w{n})  t{n} = Tanh(p{n})
    x{next} = Add(x{n}, t{n})
"""
TEN_MILLION = """g (float[1] x) => (float y) <int64[1] s = {10000000}>
    { a = ConstantOfShape(s) b = Add(a, x) y = ReduceSum<keepdims = 0>(b) }"""
SMOLLM2 = "HuggingFaceTB/SmolLM2-135M-Instruct"
MINILM = "Xenova/all-MiniLM-L6-v2", "onnx/model.onnx"


def attention(blocks):
    body = "".join(BLOCK.format(n=n, next=n + 1) for n in range(blocks))
    ports = f"(float[6, 1500, 64] x0) => (float[6, 1500, 64] x{blocks})"
    return f"g {ports} <float scale = {{0.125}}> {{ {body} }}"


def parsed(text, path):
    onnx.save(onnx.parser.parse_model(f'<ir_version: 8, opset_import: ["": 17]> {text}'), path)


def downloaded(repository, name, path):
    path.write_bytes(Path(hf_hub_download(repository, name)).read_bytes())


def optimised(path, to_float16=False):
    from onnxruntime.transformers.optimizer import optimize_model

    model = optimize_model(hf_hub_download(*MINILM), "bert", 12, 384, opt_level=0)
    if to_float16:
        model.convert_float_to_float16()
    model.save_model_to_file(str(path))


def optimised_in_int8(path):
    from onnxruntime.quantization import quantize_dynamic

    optimised(path)
    quantize_dynamic(path, path, extra_options={"DefaultTensorType": onnx.TensorProto.FLOAT})


def in_four_bits(path):
    from onnxruntime.quantization.matmul_nbits_quantizer import MatMulNBitsQuantizer

    quantiser = MatMulNBitsQuantizer(hf_hub_download(*MINILM), block_size=32, is_symmetric=True)
    quantiser.process()
    quantiser.model.save_model_to_file(str(path))


def in_float16(name, path):
    from dtypecheck.worker.rewriters.onnxruntime_float16 import rewrite

    onnx.save(rewrite(onnx.load(path_of(name, path.parent))), path)


def resnet(path):
    """Writes timm's ResNet-18, with each normalisation folded into its convolution as exporters do."""
    from safetensors.numpy import load_file

    stored, weights = load_file(hf_hub_download("timm/resnet18.a1_in1k", "model.safetensors")), {}

    def conv(source, name, norm, stride):
        kernel = stored[f"{name}.weight"]
        factors = stored[f"{norm}.weight"] / np.sqrt(stored[f"{norm}.running_var"] + np.float32(1e-5))
        result, pads = name.replace(".", "_"), [kernel.shape[-1] // 2] * 4
        weights[f"{result}_w"] = kernel * factors[:, None, None, None]
        weights[f"{result}_b"] = stored[f"{norm}.bias"] - stored[f"{norm}.running_mean"] * factors
        lines.append(
            f"{result} = Conv<strides = {[stride] * 2}, pads = {pads}>({source}, {result}_w, {result}_b)"
        )
        return result

    def add(op, *operands):
        lines.append(f"t{len(lines)} = {op}({', '.join(operands)})")
        return f"t{len(lines) - 1}"

    lines = []
    x = add("Relu", conv("x", "conv1", "bn1", 2))
    x = add("MaxPool<kernel_shape = [3, 3], strides = [2, 2], pads = [1, 1, 1, 1]>", x)
    for block in (f"layer{layer}.{number}" for layer in range(1, 5) for number in range(2)):
        shrinks = f"{block}.downsample.0.weight" in stored
        y = add("Relu", conv(x, f"{block}.conv1", f"{block}.bn1", 2 if shrinks else 1))
        y = conv(y, f"{block}.conv2", f"{block}.bn2", 1)
        x = conv(x, f"{block}.downsample.0", f"{block}.downsample.1", 2) if shrinks else x
        x = add("Relu", add("Add", y, x))
    features = add("Flatten", add("GlobalAveragePool", x))
    lines.append(f"y = Gemm<transB = 1>({features}, fc_w, fc_b)")
    weights |= {"fc_w": stored["fc.weight"], "fc_b": stored["fc.bias"]}
    parsed(f"g (float[1, 3, 224, 224] x) => (float[1, 1000] y) {{ {' '.join(lines)} }}", path)
    model = onnx.load(path)
    model.graph.initializer.extend(onnx.numpy_helper.from_array(x, name) for name, x in weights.items())
    onnx.save(model, path)


def resnet_qdq(path, brightest=1.0):
    """Calibrates on noise of that size. The inputs that dtypecheck generates reach 1."""
    from onnxruntime.quantization import CalibrationDataReader, quantize_static

    left = list(np.random.default_rng(0).uniform(-brightest, brightest, (4, 1, 3, 224, 224)))

    class Images(CalibrationDataReader):
        def get_next(self):
            return {"x": left.pop().astype(np.float32)} if left else None

    resnet(path)
    quantize_static(path, path, Images())


def flan_t5_encoder(path):
    import torch
    from transformers import T5EncoderModel

    class Encoder(torch.nn.Module):
        def __init__(self):
            super().__init__()
            self.m = T5EncoderModel.from_pretrained("google/flan-t5-small", attn_implementation="eager")

        def forward(self, ids, mask):
            return self.m(input_ids=ids, attention_mask=mask).last_hidden_state

    ids, names = torch.ones((1, 40), dtype=torch.int64), ["input_ids", "attention_mask", "last_hidden_state"]
    ports = {"input_names": names[:2], "output_names": names[2:]}
    axes = {name: {0: "batch", 1: "sequence"} for name in names}
    torch.onnx.export(
        Encoder().eval(), (ids, ids), path, dynamic_axes=axes, opset_version=17, dynamo=False, **ports
    )


def five_gigabytes(path, words=147_456, width=4096, layers=40):
    """Writes an embedding table of 2.4 GB and over 2^29 elements, and 40 layers of 67 MB each."""
    body = "".join(LAYER.format(n=n, next=n + 1) for n in range(layers))
    ports = f"(int64[batch, length] ids) => (float[batch, length, {width}] x{layers})"
    parsed(f"g {ports} {{ x0 = Gather(table, ids) {body} }}", path)
    model, random = onnx.load(path), np.random.default_rng(0)
    ones = onnx.numpy_helper.from_array(np.ones(width, np.float32), "ones")
    model.graph.initializer.append(ones)
    with path.with_suffix(".data").open("wb") as file:
        for name, rows in {"table": words, **{f"w{n}": width for n in range(layers)}}.items():
            start = file.tell()
            for _ in range(rows // 1024):
                draws = np.frombuffer(random.bytes(1024 * width), np.int8)
                file.write((draws * np.float32(0.0123 / width**0.5)).data)
            tensor = model.graph.initializer.add(name=name, data_type=ones.data_type, dims=[rows, width])
            tensor.data_location = tensor.EXTERNAL
            entries = {"location": Path(file.name).name, "offset": start, "length": file.tell() - start}
            for key, value in entries.items():
                tensor.external_data.add(key=key, value=str(value))
    path.write_bytes(model.SerializeToString())


def smollm2(precision, provider, path):
    """It needs onnxruntime-genai, torch and transformers. For the CPU, float16 gets no fused attention."""
    folder, options = (
        path.with_suffix(""),
        ["-p", precision, "-e", provider, "--extra_options", "hf_token=false"],
    )
    builder = [sys.executable, "-m", "onnxruntime_genai.models.builder", "-m", SMOLLM2]
    subprocess.run(
        [*builder, "-o", folder, "-c", path.with_name("cache"), *options], check=True, capture_output=True
    )
    onnx.save(
        onnx.load(folder / "model.onnx"), path, save_as_external_data=True, location=f"{path.name}.data"
    )


MODELS = {
    "kokoro": partial(downloaded, "onnx-community/Kokoro-82M-v1.0-ONNX", "onnx/model_quantized.onnx"),
    "piper": partial(
        downloaded, "rhasspy/piper-voices", "en/en_US/ljspeech/medium/en_US-ljspeech-medium.onnx"
    ),
    "minilm": partial(downloaded, *MINILM),
    "minilm-float16": partial(in_float16, "minilm"),
    "minilm-quantised": partial(downloaded, MINILM[0], "onnx/model_quantized.onnx"),
    "minilm-optimised": optimised,
    "minilm-optimised-float16": partial(optimised, to_float16=True),
    "minilm-optimised-int8": optimised_in_int8,
    "minilm-4-bit": in_four_bits,
    "resnet": resnet,
    "resnet-qdq": resnet_qdq,
    "resnet-qdq-dim": partial(resnet_qdq, brightest=0.25),
    "flan-t5": flan_t5_encoder,
    "flan-t5-float16": partial(in_float16, "flan-t5"),
    "ten-million": partial(parsed, TEN_MILLION),
    "attention-1": partial(parsed, attention(1)),
    "attention-12": partial(parsed, attention(12)),
    "smollm2-float32": partial(smollm2, "fp32", "cpu"),
    "smollm2-float16": partial(smollm2, "fp16", "cuda"),
    "smollm2-int4": partial(smollm2, "int4", "cpu"),
    "five-gigabytes": five_gigabytes,
}


def path_of(name, folder):
    """Returns the file of a model of that name, written if the folder lacks it. Other names are files."""
    path = Path(folder, f"{name}.onnx") if name in MODELS else Path(name)
    if name in MODELS and not path.exists():
        MODELS[name](path)
    return path
