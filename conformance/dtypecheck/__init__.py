"""A cross-platform dtype conformance suite for ONNX runtimes."""
