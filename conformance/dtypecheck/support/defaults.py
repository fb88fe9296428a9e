"""What the commands and the Python API assume when they are not told."""

DEFAULT_BACKENDS = ("jit", "onnxruntime")
DEFAULT_TIMEOUT = 30.0
