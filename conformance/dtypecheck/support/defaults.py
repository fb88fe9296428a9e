"""The commands and the Python API assume these values when they are not told."""

DEFAULT_BACKENDS = ("jit", "onnxruntime")
DEFAULT_TIMEOUT = 30.0
