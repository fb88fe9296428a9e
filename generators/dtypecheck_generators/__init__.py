"""What to ask: cases built from the ONNX schemas."""
