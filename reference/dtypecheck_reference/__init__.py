"""What the ONNX spec means. Public: `interpreter.prepare`, `jit.prepare` and the classes in `errors`."""
