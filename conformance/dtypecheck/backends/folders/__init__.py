"""Backends that are asked through ONNX test folders, with no worker."""
