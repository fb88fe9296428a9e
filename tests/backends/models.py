import onnx.parser


def model(text, opset=21):
    """`text` is a graph in ONNX's syntax."""
    return onnx.parser.parse_model(
        f'<ir_version: 10, opset_import: ["": {opset}]> {text}'
    ).SerializeToString()


def identity(name="g"):
    return model(f"{name} (float[N] x) => (float[N] y) {{y = Identity(x)}}")
