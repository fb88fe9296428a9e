"""Implements what the ONNX spec means.

Only `interpreter.prepare`, `jit.prepare` and the classes in `errors` are public.
"""
